// Most VF calls repeat the counts of an earlier one, because no data reaches a mask or an address. Such a
// call is counted once, and the others run as fast as in a plain launch.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "machine/exec.h"
#include "profile/counters.h"
#include "profile/sites.h"

namespace pypto::profile {

// The counts of one call.
struct CallCounts {
  std::vector<Tally> steps;
  double cycles = 0;
  double port_cycles = 0;
};

// The calls of one launch. Thread-safe.
class Repeats {
 public:
  // The call's site, and all that its counts depend on.
  using Key = std::vector<int64_t>;

  explicit Repeats(const Sites& sites) : sites_(sites) {}

  // Leaves `key` empty if data decides the counts.
  void make_key(SiteId site, const Exec& call, Key& key) const;
  // Counts one more call like an earlier one and gives its cycles, if there was one.
  std::optional<double> repeat(const Key& key);
  bool has_room() const { return steps_.load(std::memory_order_relaxed) < kMostSteps; }
  void remember(const Key& key, const CallCounts& counts);

  void add_to(std::vector<Tally>& tallies) const;

 private:
  static constexpr size_t kMostSteps = 1 << 16;

  struct Known {
    CallCounts counts;
    int64_t repeats = 0;
  };

  const Sites& sites_;
  std::mutex mutex_;
  std::map<Key, Known> known_;
  std::atomic<size_t> steps_ = 0;
};

}  // namespace pypto::profile
