// An on-chip buffer. The device leaves garbage in it; zeros make even a kernel that reads that repeatable,
// and keep one launch's data from the next. They are written late, since most bytes are overwritten first or
// never used.
#pragma once

#include "machine/spaces.h"

namespace pypto {

class Buffer {
 public:
  // A set of pages has a bit for each 64th of the buffer.
  static constexpr uint64_t kAllPages = ~uint64_t{0};
  // Those that a range of bytes touches, and those that it covers.
  static uint64_t pages(MemorySpace space, int64_t first, int64_t end);
  static uint64_t whole_pages(MemorySpace space, int64_t first, int64_t end);

  // For a new block. From then on, it owes zeros for all that earlier ones wrote.
  void open(MemorySpace space);
  bool is_open() const { return bytes_.data() != nullptr; }

  // Whoever takes this first has the pages zeroed that it will use, and says which it will write.
  Byte* data() const { return bytes_.data(); }
  bool owes_zeros() const { return stale_ != 0; }
  void zero(uint64_t pages) {
    if ((stale_ & pages) != 0) write_zeros(stale_ & pages);
  }
  // For pages whose every byte is about to be written.
  void forgo_zeros(uint64_t pages) { stale_ &= ~pages; }
  void note_written(uint64_t pages) { written_ |= pages; }

 private:
  void write_zeros(uint64_t pages);

  AlignedBytes bytes_;
  int64_t page_bytes_ = 0;
  uint64_t stale_ = 0;    // by earlier blocks
  uint64_t written_ = 0;  // by this one
};

}  // namespace pypto
