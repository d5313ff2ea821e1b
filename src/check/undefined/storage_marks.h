// Which bytes of a storage in GM are undefined. This outlives a launch, and costs what launches touch.
#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <unordered_map>

#include "check/races/stamp.h"
#include "support/bytes.h"

namespace pypto::check {

// Says why bytes are undefined.
enum class Tag : uint16_t {
  Defined,
  Empty,  // as `torch.empty` left them
  CarriedStale,
  CarriedTail,
  CarriedFault,
  FirstStore,  // from here on, the running launch numbers its stores of garbage
};

// Thread-safe within one launch.
class StorageMarks {
 public:
  StorageMarks(const Byte* bytes, int64_t size, Tag all);

  int64_t size() const { return size_; }
  // During a launch it can only become true.
  bool may_have_garbage() const { return may_have_garbage_.load(std::memory_order_relaxed); }
  // Whether nothing has been written since the allocation.
  bool is_blank() const { return is_blank_.load(std::memory_order_relaxed); }

  // A launch calls one of these before it first changes those bytes, unless they cannot have garbage.
  void assign(Range range, Tag tag);
  // Calls `visit(part, tag)` for each undefined part. `consumes` notes that the kernel has loaded them.
  template <class Visit>
  void read(Range range, bool consumes, const Visit& visit) {
    for_each_page(range, [&](Page& page, Range part) {
      const int64_t start = part.first & -kPageBytes;
      for (auto run = page.first_after(part.first - start); run != page.runs.end(); ++run) {
        if (start + run->first >= part.end) break;
        run->was_read |= consumes;
        visit(Range{start + run->first, start + run->end} & part, run->tag);
      }
    });
  }

  // Ends a launch. Each undefined range that it has touched gets the tag that `retag(range, tag, was_read)`
  // returns. They come in the order of their addresses.
  void settle(const std::function<Tag(Range, Tag, bool)>& retag);

 private:
  static constexpr int64_t kPageBytes = 4 * kKiB;

  struct Run {
    uint16_t first;
    uint16_t end;
    Tag tag;
    bool was_read = false;
  };
  struct Page {
    std::vector<Run>::iterator first_after(int64_t offset) {
      return std::ranges::upper_bound(runs, offset, {}, &Run::end);
    }
    void assign(Run run);
    int64_t undefined_bytes() const;

    std::vector<Run> runs;
    size_t digest = 0;  // of its bytes when a launch last left garbage in it
    bool is_touched = false;
  };
  struct alignas(64) Shard {
    std::mutex mutex;
    std::unordered_map<int64_t, Page> pages;
    std::vector<int64_t> touched;
    int64_t undefined_when_touched = 0;
  };

  // Neighbouring pages share a shard, since one core tends to work through them.
  Shard& shard_of(int64_t page) {
    return shards_[static_cast<uint64_t>(page >> 3) * 0x9E3779B97F4A7C15 >> 60];
  }
  Range range_of(int64_t page) const { return {page * kPageBytes, std::min((page + 1) * kPageBytes, size_)}; }
  size_t digest_of(int64_t page) const;
  Page& touch(Shard& shard, int64_t index);

  template <class Visit>
  void for_each_page(Range range, const Visit& visit) {
    for (int64_t index = range.first / kPageBytes; index * kPageBytes < range.end; ++index) {
      Shard& shard = shard_of(index);
      const std::lock_guard lock(shard.mutex);
      visit(touch(shard, index), range & range_of(index));
    }
  }

  const Byte* const bytes_;
  const int64_t size_;
  const Tag untouched_;  // of the pages that have no entry
  int64_t undefined_bytes_;
  std::atomic<bool> may_have_garbage_;
  std::atomic<bool> is_blank_;
  std::array<Shard, 16> shards_;
};

// The storages that hold garbage between the launches of one check, by their first address. Whoever owns
// this says when the host allocates, writes or frees them. Thread-safe.
class KnownGarbage {
 public:
  void allocated(const Byte* storage, int64_t size);
  void written(const Byte* storage, Range range);
  void forget(const Byte* storage);
  // Those that launches have left garbage in since the last call.
  std::vector<const Byte*> take_new();

  // A launch borrows a storage's marks, and gives them back once they are settled. Those that two launches
  // want at once are forgotten.
  std::shared_ptr<StorageMarks> borrow(const Byte* storage, int64_t size);
  void give_back(const Byte* storage, const std::shared_ptr<StorageMarks>& marks);

 private:
  struct Entry {
    std::shared_ptr<StorageMarks> marks;
    bool is_borrowed = false;
  };

  void forget_overlapping(const Byte* storage, int64_t size);

  std::mutex mutex_;
  std::vector<const Byte*> new_;
  std::map<const Byte*, Entry> entries_;  // which do not overlap
};

}  // namespace pypto::check
