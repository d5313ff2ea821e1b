// The geometry that NZ, ZN and the accumulator's layout share.
//
// A tile in any of them is a sequence of strips, each with one block for every line. The lines of NZ
// are its rows and those of ZN its columns; the other axis, which is cut into blocks, is the depth.
#pragma once

#include <algorithm>

#include "numeric/blocks.h"
#include "numeric/product.h"
#include "ops/memory/tile_type.h"

namespace pypto::cube {

// A pair of sizes or offsets. Wild ones are cut to a value that is still outside every buffer, but
// small enough to multiply.
struct StripSize {
  static constexpr int64_t kWild = int64_t{1} << 24;

  StripSize(int64_t lines, int64_t depth)
      : lines(std::clamp(lines, -kWild, kWild)), depth(std::clamp(depth, -kWild, kWild)) {}

  bool empty() const { return lines <= 0 || depth <= 0; }

  int64_t lines;
  int64_t depth;
};

// Rows and columns as the lines and depth of a tile's layout.
inline StripSize oriented(const Type& tile, int64_t rows, int64_t cols) {
  const bool by_columns =
      tile.layout == TensorLayout::ZN || tile.layout == TensorLayout::NN || is_filter(tile.layout);
  return by_columns ? StripSize(cols, rows) : StripSize(rows, cols);
}
inline StripSize declared(const Type& tile) { return oriented(tile, tile.rows(), tile.cols()); }
inline StripSize valid(const Exec& x, size_t arg) {
  return oriented(x.type(arg), x.tile(arg).rows, x.tile(arg).cols);
}

inline bool is_compact(const Type& tile) { return tile.compact == 1; }
constexpr int64_t whole_boxes(int64_t lines) { return round_up(lines, kBoxLines); }

struct Strips {
  int64_t lines;
  int64_t count;
  int64_t pitch;  // in lines
  int64_t first_line = 0;
  int64_t first_strip = 0;
  int64_t block = kBlockBytes;

  Span span() const {
    return {(first_strip * pitch + first_line) * block, lines * block, count, pitch * block};
  }
  Pitches pitches() const { return {block, pitch * block}; }
  int64_t bytes() const { return lines * count * block; }
};

// As `Exec::touch`. It also faults if the strips overlap and hold more than their buffer.
Byte* touch_strips(Exec& x, Use use, size_t arg, const Strips& strips, int subblock = 0);

// Copies as many strips of as many lines as `from` has, in ascending order.
void copy_strips(Byte* out, int64_t out_pitch, const Byte* in, const Strips& from);

// Makes `to` from strips of the other orientation, whose lines are `in_pitch` apart. It works in squares
// of a block's elements, so the lines of `to` are a multiple of those.
void transpose_strips(DType dtype, Byte* out, const Strips& to, const Byte* in, int64_t in_pitch);

// Puts each box of 16-bit elements where `transpose_strips` would, but as it is.
void copy_boxes(Byte* out, const Strips& to, const Byte* in, int64_t in_pitch);

// An offset that the hardware rounds down to a multiple of `unit`.
int64_t rounded_offset(const Exec& x, int64_t offset, int64_t unit);

// Memory of this host thread, valid until the next call for the same stage.
enum class Stage : uint8_t { First, Second, Third };
Byte* staging(Stage stage, int64_t bytes);

}  // namespace pypto::cube
