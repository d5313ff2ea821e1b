// The tiles of a convolution. Their last axis is a block of channels, and they are packed by their valid
// shape.
#pragma once

#include "ops/cube/strips.h"

namespace pypto::cube {

// The shape over which the tile's elements lie row-major: the valid one, with whole blocks and boxes.
std::vector<int64_t> packed_shape(const Type& type, const Tile& tile);

// An NC1HWC0 or NDC1HWC0 tile.
struct FeatureMap {
  FeatureMap(const Exec& x, size_t arg);

  int64_t plane_bytes() const { return far_mul(height * width, kBlockBytes); }
  bool empty() const { return std::min({images, depth, blocks, height, width}) <= 0; }

  int64_t images;
  int64_t depth;
  int64_t blocks;  // C1
  int64_t height;
  int64_t width;
};

// A FRACTAL_Z or FRACTAL_Z_3D tile is a ZN matrix: a strip for each block of input channels and tap, with a
// line for each output channel.
Strips filter_strips(const Exec& x, size_t arg);

}  // namespace pypto::cube
