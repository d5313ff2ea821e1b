// The blocks of a launch that no thread has taken yet.
//
// A thread prefers the blocks that it took in earlier launches, whose data may still be in its CPU's caches.
// Blocks may wait for lower ones, so it never strays far from the lowest.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace pypto {

class Unstarted {
 public:
  explicit Unstarted(int64_t count) : count_(count) {}

  bool empty() const { return lowest_ == count_; }
  int64_t take_lowest() { return take(0); }

  // Each thread prefers a run of neighbours, whose data are neighbours too. It helps the others from the end.
  int64_t take_for(int64_t thread, int64_t threads) {
    const int64_t run = (std::min(count_, kReach) + threads - 1) / threads;
    int64_t last = 0;
    for (int64_t ahead = 0; ahead < kReach && lowest_ + ahead < count_; ++ahead) {
      if (((taken_ >> ahead) & 1) != 0) continue;
      if ((lowest_ + ahead) / run % threads == thread) return take(ahead);
      last = ahead;
    }
    return take(count_ <= kReach ? last : 0);
  }

 private:
  static constexpr int64_t kReach = 63;

  int64_t take(int64_t ahead) {
    const int64_t block = lowest_ + ahead;
    taken_ |= uint64_t{1} << ahead;
    const int passed = std::countr_one(taken_);
    lowest_ += passed;
    taken_ >>= passed;
    return block;
  }

  int64_t count_;
  int64_t lowest_ = 0;
  uint64_t taken_ = 0;  // bit i stands for block `lowest_ + i`
};

}  // namespace pypto
