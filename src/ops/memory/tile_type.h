// `pl.TileType`: its defaults and its rules.
#pragma once

#include "ops/prelude.h"

namespace pypto {

// The type of a tile, from the fields of a TileType in the order of `kTileTypeFields`.
Type tile_type_from(const Args& fields);
inline constexpr std::array<std::string_view, 8> kTileTypeFields{
    "shape", "dtype", "target_memory", "valid_shape", "layout", "fractal", "pad", "compact"};

// The rules that the vendor checks only when a tile of the type is built. Holds its rejections.
void check_buildable(Builder& builder, const Type& tile);

// What a slot reserves, with a 4-bit element counted as a byte.
inline int64_t reserved_bytes(const Type& tile) { return far_mul(tile.elements(), width(tile.dtype)); }

// Bytes from the start of an ND or DN tile to a slice's, counted in the same way.
inline int64_t slice_offset(const Type& tile, int64_t row, int64_t col) {
  const int64_t first = tile.layout == TensorLayout::ND ? far_add(far_mul(row, tile.cols()), col)
                                                        : far_add(far_mul(col, tile.rows()), row);
  return far_mul(first, width(tile.dtype));
}

// Elements in a 32-byte block.
constexpr int64_t block_elements(DType dtype) { return kBlockBytes * 8 / bits(dtype); }

// The bits of one element of padding.
uint64_t pad_bits(TilePad pad, DType dtype);

}  // namespace pypto
