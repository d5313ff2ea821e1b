// How many turns an access needs at UB's banks and at GM's cache lines.
//
// UB has 16 banks with rows of 32 bytes. Banks b and b + 8 form a group, which serves two reads or
// one write in a cycle. For single elements, a row is four sub-banks of 8 bytes.
#pragma once

#include "machine/exec.h"

namespace pypto::profile {

constexpr int64_t kBanks = 16;
constexpr int64_t kCacheLineBytes = 128;

// The places that one register's or one warp's access touches.
class Addresses {
 public:
  explicit Addresses(const Access& access);

  int64_t count() const { return count_; }
  std::span<const int64_t> all() const { return std::span(addresses_).first(count_); }
  // The different units of `1 << shift` bytes among them.
  std::span<const int64_t> distinct(int shift);
  // For UB: the turns that the access needs beyond those of a contiguous one.
  int64_t bank_conflicts(const Access& access);

 private:
  static constexpr size_t kMost = kRegisterBytes;

  std::array<int64_t, kMost> addresses_;
  std::array<int64_t, kMost> units_;
  int64_t count_ = 0;
};

// Whether two contiguous streams that advance together meet in some bank.
constexpr bool streams_conflict(int64_t first, int64_t second) {
  return first != second && ((first - second) / kBlockBytes & (kBanks - 1)) != kBanks / 2;
}

}  // namespace pypto::profile
