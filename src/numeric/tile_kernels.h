// Kernels over the rows of a tile that are not lane functions: reductions and rearrangements.
#pragma once

#include "numeric/dtype.h"
#include "numeric/isa.h"
#include "support/bytes.h"

namespace pypto {

// Row-major elements. Kernels may read, but never use, a register's worth of bytes past a row.
struct TileView {
  Byte* data = nullptr;
  DType dtype = DType::UInt8;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t pitch = 0;  // in bytes

  Byte* at(int64_t row, int64_t col = 0) const { return data + row * pitch + col * bits(dtype) / 8; }
  int64_t row_bytes() const { return packed_bytes(dtype, cols); }
  bool is_dense() const { return pitch * 8 == cols * bits(dtype); }
  TileView part(int64_t row, int64_t col, int64_t height, int64_t length) const {
    return {at(row, col), dtype, height, length, pitch};
  }
};

enum class Extreme : uint8_t { Largest, Smallest };

struct IndexRange {
  int64_t lowest;
  int64_t highest;
};

// `in` is never empty. A result for each row goes to column 0 of `out`, one for each column to row 0.
struct TileReductions {
  // Each register's worth is summed as a tree of adjacent pairs, and those sums in order.
  void (*row_sums)(const TileView& out, const TileView& in);
  // A NaN wins, and -0 is below +0.
  void (*row_extremes)(Extreme which, const TileView& out, const TileView& in);
  // The first position of the extreme, in 32 bits. A NaN never wins.
  void (*row_positions)(Extreme which, const TileView& out, const TileView& in);
  void (*column_positions)(Extreme which, const TileView& out, const TileView& in);
  IndexRange (*index_range)(const TileView& indices);
};

// Records that `pl.sort32` sorts together.
constexpr int64_t kSortRun = 32;

// Indices of 16 bits are unsigned and those of 32 bits signed, whatever their dtype says.
struct TileShuffles {
  // Row i becomes copies of the `unit` bytes (1, 2, 4, 8 or 32) at `values + i * step`.
  void (*fill)(const TileView& out, const Byte* values, int64_t unit, int64_t step);
  // Row 0 counts up from `start`.
  void (*count_up)(const TileView& out, int64_t start);
  // One row: out[j] = bit j of `mask` ? on[j] : off[j].
  void (*select)(Byte* out, const Byte* mask, const Byte* on, const Byte* off, int64_t count, int64_t width);
  void (*transpose)(const TileView& out, const TileView& in);
  // out[i, j] = in[i, j * step], for a step of 2 or 4.
  void (*thin_out)(const TileView& out, const TileView& in, int64_t step);
  void (*gather)(const TileView& out, const Byte* table, const TileView& indices);
  void (*scatter)(Byte* table, const TileView& in, const TileView& indices);
  // ranks[i] = how many of the kSortRun keys exceed keys[i].
  void (*rank)(int32_t* ranks, const int32_t* keys);
};

inline const TileReductions& tile_reductions() { return PerIsa<TileReductions>::active(); }
inline const TileShuffles& tile_shuffles() { return PerIsa<TileShuffles>::active(); }

}  // namespace pypto
