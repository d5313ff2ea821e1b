// Blocks that cannot wait for each other, shared out without a lock.
//
// Each thread has a run of neighbours, the same in every launch, so their data may still be in its CPU's
// caches. Then it helps the others.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

namespace pypto {

class Shares {
 public:
  // Those that a thread has taken and not yet started.
  struct Batch {
    int64_t next = 0;
    int64_t end = 0;
  };

  Shares(int64_t blocks, int64_t threads)
      : shares_(threads), batch_size_(blocks / (kBatchesPerShare * threads) + 1) {
    for (int64_t thread = 0; thread < threads; ++thread) {
      shares_[thread].next = blocks * thread / threads;
      shares_[thread].end = blocks * (thread + 1) / threads;
    }
  }

  std::optional<int64_t> take_for(size_t thread, Batch& batch) {
    if (batch.next < batch.end) return batch.next++;
    for (size_t ahead = 0; ahead < shares_.size(); ++ahead) {
      Share& share = shares_[(thread + ahead) % shares_.size()];
      if (share.next.load(std::memory_order_relaxed) >= share.end) continue;
      batch.next = share.next.fetch_add(batch_size_, std::memory_order_relaxed);
      batch.end = std::min(batch.next + batch_size_, share.end);
      if (batch.next < batch.end) return batch.next++;
    }
    return std::nullopt;
  }

 private:
  // Taking one waits for all the stores of the block before, which may cost more than a small block does.
  static constexpr int64_t kBatchesPerShare = 64;

  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  std::vector<Share> shares_;
  const int64_t batch_size_;
};

}  // namespace pypto
