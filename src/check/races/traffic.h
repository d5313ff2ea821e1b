// The bytes of GM that a launch has touched, line by line, to be compared with launches on other streams.
#pragma once

#include <mutex>
#include <unordered_map>

#include "check/races/stamp.h"
#include "machine/exec.h"

namespace pypto::check {

class GlobalMemory;

// What one line did to one argument.
struct Passage {
  void add(Range range);
  void merge();

  LocationId location{};
  int64_t argument = 0;
  Touch touch = Touch::Read;
  bool is_whole = false;  // it stands for all of the argument, so further accesses add nothing
  size_t parameter = 0;
  std::string name;
  std::vector<Range> ranges;  // host addresses
  size_t merged = 0;          // how many of them are sorted and disjoint
};

class Traffic {
 public:
  // Unless it `is_exact`, a line with a scattered footprint counts as touching its whole argument.
  explicit Traffic(bool is_exact) : is_exact_(is_exact) {}

  void add(const Exec& x, const Access& access, Touch touch, const GlobalMemory& gm);
  // Whether further such accesses add nothing.
  bool covers_argument(const Exec& x, int64_t argument, Touch touch);
  // Thread-safe.
  void absorb(Traffic& core);
  void finish();

  bool is_exact() const { return is_exact_; }
  // For each pair of lines that touch a byte, not both to read or both atomically: this one's and the
  // other's.
  std::vector<std::pair<const Passage*, const Passage*>> clashes(const Traffic& other) const;

 private:
  using Key = std::tuple<LocationId, int64_t, Touch>;
  struct Hash {
    size_t operator()(const Key& key) const {
      return (static_cast<size_t>(std::get<0>(key)) * 64 + std::get<1>(key)) * 4 +
             static_cast<size_t>(std::get<2>(key));
    }
  };

  Passage& passage_of(const Exec& x, int64_t argument, Touch touch);

  const bool is_exact_;
  std::mutex mutex_;
  std::unordered_map<Key, Passage, Hash> passages_;
  std::array<Passage*, 32> recent_{};  // by line
};

}  // namespace pypto::check
