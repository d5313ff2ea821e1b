// Where the elements of an ND, DN, NZ or ZN tile lie, and copies and fills of rectangles of them.
//
// All four layouts are made of lines: rows in ND and NZ, columns in DN and ZN. The boxed two cut every
// line into pieces, and keep the k-th pieces of all lines together, as strip k.
#pragma once

#include "ops/memory/tile_operands.h"

namespace pypto::tiles {

struct Placement {
  DType dtype;
  bool by_columns;
  int64_t line_pitch;
  int64_t piece;  // bytes of a line in one strip; 0 if lines are not cut
  int64_t strip_pitch;

  // With the default pitch, which is the declared number of lines.
  static Placement of(const Type& tile);
  Placement with_pitch(int64_t lines) const;

  int64_t offset(int64_t line, int64_t position) const;
};

constexpr bool is_boxed(TensorLayout layout) {
  return layout == TensorLayout::NZ || layout == TensorLayout::ZN;
}
// Whether a matrix in one has the bytes of its transpose in the other.
bool are_transposed(TensorLayout a, TensorLayout b);
// Refuses the layouts that a Placement cannot describe.
void require_strips(Call& call, size_t arg);

// In a boxed layout, patches and corners start on a piece.
struct Patch {
  int64_t row;
  int64_t col;
  Extent extent;
};

struct Corner {
  size_t arg;
  Placement placement;
  int64_t row = 0;
  int64_t col = 0;
};

// Copies a rectangle between two tile arguments, keeping logical indices.
void copy_patch(Exec& x, const Corner& to, const Corner& from, Extent extent);
// The same for spans of equal counts.
void copy_runs(Exec& x, size_t to, const Span& written, size_t from, const Span& read);

// With the element in the low bytes of `pattern`.
void fill_patch(Exec& x, size_t arg, const Patch& patch, uint64_t pattern);

}  // namespace pypto::tiles
