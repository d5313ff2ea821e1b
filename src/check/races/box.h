// Rows of bytes at a constant distance: what most accesses to a tile touch.
#pragma once

#include <optional>

#include "check/races/stamp.h"
#include "machine/exec.h"

namespace pypto::check {

struct Box {
  // Nothing unless the bytes have that form.
  static std::optional<Box> of(const Access& access) {
    const Span& span = access.span;
    if (span.row_offsets != nullptr || span.row_active != nullptr || span.planes != 1) return std::nullopt;
    const int64_t first = access.start + span.offset;
    if (span.rows == 1 || span.pitch == span.bytes) return Box{first, span.rows * span.bytes};
    if (span.pitch < span.bytes) return std::nullopt;
    return Box{first, span.bytes, span.rows, span.pitch};
  }
  static std::optional<Box> of(std::span<const Range> ranges);

  Range row(int64_t index) const { return {first + index * pitch, first + index * pitch + bytes}; }
  Range hull() const { return {first, row(rows - 1).end}; }
  // These two may be wrong, in the way that their names allow, about boxes of different pitches.
  bool may_meet(const Box& other) const;
  bool surely_contains(const Box& other) const;
  bool operator==(const Box&) const = default;

  int64_t first = 0;
  int64_t bytes = 0;  // of a row
  int64_t rows = 1;
  int64_t pitch = 0;  // 0 for one row, and else more than `bytes`
};

}  // namespace pypto::check
