// Atomics on GM queue by sector, across the whole grid.
#pragma once

#include <algorithm>
#include <cmath>

#include "profile/part.h"

namespace pypto::profile {

// The cycles for which each sector is held. Sectors that lie far apart may share a queue.
class AtomicQueues {
 public:
  static constexpr size_t kQueues = 4096;
  static size_t queue_of(int64_t argument, int64_t sector) {
    return (sector + 1031 * argument) & (kQueues - 1);
  }

  void hold(size_t queue, int64_t cycles, bool returns) {
    if (held_.empty()) held_.resize(kQueues);
    held_[queue] += cycles;
    total_ += cycles;
    if (returns) returning_ += cycles;
  }

  void add(const AtomicQueues& other) {
    if (other.total_ == 0) return;
    held_.resize(kQueues);
    std::ranges::transform(held_, other.held_, held_.begin(), std::plus<>());
    total_ += other.total_;
    returning_ += other.returning_;
  }

  int64_t sectors() const { return std::ssize(held_) - std::ranges::count(held_, 0); }

  // The share of all those cycles that the launch must wait for: the busiest sector's. Sectors that answer
  // each thread also hinder each other, the more the more of them are busy.
  double serial_share(const Part& part) const {
    if (total_ == 0) return 0;
    const double share = static_cast<double>(std::ranges::max(held_)) / static_cast<double>(total_);
    const double crowding =
        part.atomic_crowding_fraction * static_cast<double>(returning_) / static_cast<double>(total_);
    return std::pow(share, 1 - crowding);
  }

 private:
  std::vector<int64_t> held_;
  int64_t total_ = 0;
  int64_t returning_ = 0;
};

}  // namespace pypto::profile
