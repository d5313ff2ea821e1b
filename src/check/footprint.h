// The bytes that accesses touch, and the tiles that they are meant for.
#pragma once

#include "check/races/stamp.h"
#include "machine/exec.h"
#include "machine/spaces.h"

namespace pypto::check {

// Calls `visit(range, row)` for the touched bytes in the order of the access, as addresses in the
// buffer or storage. Rows that follow each other in memory come as one range, with its first row.
template <class Visit>
void for_each_range(const Access& access, const Visit& visit) {
  const Span& span = access.span;
  const bool regular = span.row_offsets == nullptr && span.row_active == nullptr;
  if (regular && span.planes == 1 && (span.rows == 1 || span.pitch == span.bytes)) {
    const int64_t first = access.start + span.offset;
    visit(Range{first, first + span.rows * span.bytes}, int64_t{0});
    return;
  }
  Range open;
  int64_t first_row = 0;
  int64_t last_row = 0;
  span.for_each_run([&](int64_t offset, int64_t row) {
    const int64_t first = access.start + offset;
    if (open.empty() || first != open.end || row != last_row + 1) {
      if (!open.empty()) visit(open, first_row);
      open.first = first;
      first_row = row;
    }
    open.end = first + span.bytes;
    last_row = row;
  });
  if (!open.empty()) visit(open, first_row);
}

// From the first touched byte to the last.
Range hull_of_any(const Access& access);
inline Range hull_of(const Access& access) {
  const Span& span = access.span;
  if (span.row_offsets != nullptr || span.row_active != nullptr || span.planes != 1 || span.pitch < 0)
    return hull_of_any(access);
  const int64_t first = access.start + span.offset;
  return {first, first + (span.rows - 1) * span.pitch + span.bytes};
}

// The bytes of one slot of a declaration; for a slice, those of its parent.
Range slot_range(const TileDeclaration& declared, int64_t slot);

// Vector loads and moves out of L1 fetch more than they are asked for, by design. What they find
// beyond their tile is undefined data, not a race. Tiles in L0 bound nothing.
constexpr bool has_bounded_tiles(MemorySpace space) {
  return space == MemorySpace::Vec || space == MemorySpace::Mat;
}

// "tile `rows` (slot 1)"
std::string tile_name(const TileDeclaration& declared, int64_t slot);
// "elements [0, 0] to [3, 63]"; bytes where the layout is fractal or the range leaves the tile.
std::string tile_elements(const TileDeclaration& declared, int64_t slot, Range range);
// The same for an array of any shape, from flat indices.
std::string array_elements(std::span<const int64_t> shape, int64_t first, int64_t last);

}  // namespace pypto::check
