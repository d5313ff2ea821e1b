// What L2 holds, from one launch to the next. Whether a line is still there depends on how many other
// bytes were used since it was: certainly below a fraction of the capacity, and never above it. Lines that
// a hint retains stay, and take their room from the others.
#pragma once

#include <map>

#include "profile/command_log.h"

namespace pypto::profile {

constexpr int64_t kL2LineBytes = 512;

class L2Cache {
 public:
  // For each line of an array's storage, the period in which it was last used; 0 for never.
  using Stamps = std::vector<uint32_t>;

  explicit L2Cache(const Part& part);

  // Valid until `forget_stale` is called.
  Stamps& storage(const void* address, int64_t size);
  // Returns the bytes that were not there.
  double touch(Stamps& stamps, const L2Access& footprint);
  void forget_stale();
  void clear();

 private:
  // Periods are as long as it takes to use 1/128 of the capacity. Older ones than these have left.
  static constexpr uint32_t kPeriods = 1024;

  static constexpr uint32_t kRetained = UINT32_MAX;  // as a stamp

  double touch_run(Stamps& stamps, int64_t first, int64_t last);
  double touch_hinted(uint32_t& stamp, L2Policy policy);
  void begin_period();

  double capacity_;  // in lines
  double sure_;
  int64_t period_lines_;
  int64_t retained_ = 0;
  uint32_t period_ = kPeriods;
  std::array<int64_t, kPeriods> lines_{};  // last used in each period
  std::array<float, kPeriods> miss_rates_{};
  std::map<std::pair<const void*, int64_t>, std::pair<Stamps, uint32_t>> storages_;  // and its latest period
};

}  // namespace pypto::profile
