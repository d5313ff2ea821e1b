// What all ways out of the accumulator share: their options, and reading it through the fixpipe.
#pragma once

#include "numeric/fixpipe.h"
#include "ops/cube/unit_flags.h"

namespace pypto::cube {

// Where an operation has its arguments.
struct DrainArgs {
  size_t acc;
  size_t destination;
  size_t relu;
  size_t scale;
  size_t phase;
};

// Checks the scale, and makes a constant one FP32.
void bind_scale(Call& call, const DrainArgs& args);
// Checks that the fixpipe converts to the destination's dtype.
void bind_conversion(Call& call, const DrainArgs& args);

// A rectangle of the accumulator. Its first column is a multiple of 16.
struct AccRegion {
  int64_t rows;
  int64_t cols;
  int64_t pitch;
  int64_t first_row = 0;
  int64_t first_col = 0;
  int64_t first_word = 0;  // of a Scaling tile

  bool empty() const { return rows <= 0 || cols <= 0; }
  Strips strips() const {
    return {rows, ceil_div(cols, kBoxLines), pitch, first_row, first_col / kBoxLines, kAccLineBytes};
  }
};

// The pitch that a store assumes.
int64_t stored_pitch(const Exec& x, size_t acc);

// A region's values in the destination's dtype, to be laid out in one of three ways.
class Converted {
 public:
  // Uses the first staging buffer.
  Converted(Exec& x, const DrainArgs& args, const AccRegion& region);

  int64_t row_bytes() const { return cols_ * width(dtype_); }

  void to_rows(Byte* out, int64_t pitch) const;
  void to_columns(Byte* out, int64_t pitch) const;
  // `to.line` is the size of a block, of which a row has a whole number.
  void to_strips(Byte* out, Pitches to) const;

 private:
  DType dtype_;
  int64_t rows_;
  int64_t cols_;
  const Byte* bytes_;
  Pitches pitches_;  // of strips of 16 columns
};

// Waits for the unit flags of a region, calls `transfer` and passes them on.
template <class Transfer>
void drain(Exec& x, const DrainArgs& args, const AccRegion& region, const Transfer& transfer) {
  if (region.empty()) return;
  const UnitFlags flags(x, args.acc, region.strips(), args.phase);
  if (!flags.acquire()) return;
  transfer();
  flags.release();
}

}  // namespace pypto::cube
