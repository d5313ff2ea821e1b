// An on-chip buffer. The device leaves garbage in it; zeros make even a kernel that reads that repeatable.
// They can be written late, since most bytes are overwritten first or never used.
#pragma once

#include <utility>

#include "support/bytes.h"

namespace pypto {

class Buffer {
 public:
  // `recycled` has an earlier block's bytes, or none. Those below `declared` will read as zeros.
  void open(AlignedBytes recycled, int64_t capacity, int64_t declared);
  AlignedBytes close() { return std::move(bytes_); }
  bool is_open() const { return bytes_.data() != nullptr; }

  Byte* zeroed() {
    if (owes_zeros()) zero_between(0, kPages * page_bytes_);
    return data();
  }

  // Whoever takes this calls one of the two below before each access.
  Byte* data() const { return bytes_.data(); }
  bool owes_zeros() const { return stale_pages_ != 0; }
  void before_using(int64_t first, int64_t end) {
    if (owes_zeros()) zero_between(first, end);
  }
  void before_overwriting(int64_t first, int64_t end);

 private:
  static constexpr int64_t kPages = 64;

  uint64_t pages_touched(int64_t first, int64_t end) const;
  void zero_between(int64_t first, int64_t end);

  AlignedBytes bytes_;
  int64_t page_bytes_ = 1;
  uint64_t stale_pages_ = 0;
};

}  // namespace pypto
