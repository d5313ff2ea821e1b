// What an instruction touched through one operand.
#pragma once

#include "check/undefined/marks.h"

namespace pypto::check {

struct Touched {
  bool in_gm() const { return access.space == MemorySpace::DDR; }
  int64_t size() const {
    int64_t bytes = 0;
    for (const Range range : ranges) bytes += range.size();
    return bytes;
  }

  Access access;  // whose span has no lists of rows
  const Byte* buffer = nullptr;
  std::vector<Range> ranges;  // those of a regular access to a tile are listed only once they are needed
  bool is_regular = true;     // the span had none
  bool has_garbage = false;
  Range bounds;  // what it reads beyond these is garbage

  // These cover the ranges end to end, and are empty until they are needed.
  std::vector<Spot> spots;   // of GM
  std::vector<Byte> before;  // the bytes that the instruction was about to overwrite
};

// The bytes of a value's cell that mean something.
inline int64_t value_bytes(const Type& type, int lanes) {
  return type.kind == Kind::Scalar ? width(type.dtype) * lanes : cell_bytes(type, lanes);
}

// Whether all its elements of that size are the same.
inline bool is_uniform(std::span<const Byte> bytes, int64_t size) {
  return std::ssize(bytes) <= size ||
         std::memcmp(bytes.data(), bytes.data() + size, bytes.size() - size) == 0;
}

}  // namespace pypto::check
