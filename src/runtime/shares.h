// Blocks that cannot wait for each other, shared out without a lock.
//
// Each thread has a run of neighbours, the same in every launch, so their data may still be in its CPU's
// caches. Then it helps the others.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

namespace pypto {

class Shares {
 public:
  Shares(int64_t blocks, int64_t threads) : shares_(threads) {
    for (int64_t thread = 0; thread < threads; ++thread) {
      shares_[thread].next = blocks * thread / threads;
      shares_[thread].end = blocks * (thread + 1) / threads;
    }
  }

  std::optional<int64_t> take_for(size_t thread) {
    for (size_t ahead = 0; ahead < shares_.size(); ++ahead) {
      Share& share = shares_[(thread + ahead) % shares_.size()];
      if (share.next.load(std::memory_order_relaxed) >= share.end) continue;
      const int64_t block = share.next.fetch_add(1, std::memory_order_relaxed);
      if (block < share.end) return block;
    }
    return std::nullopt;
  }

 private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  std::vector<Share> shares_;
};

}  // namespace pypto
