#include "ops/cube/convolution.h"

namespace pypto::cube {
namespace {

// No axis that is longer fits L1, and a product of three of these cannot overflow.
int64_t size_of(const Tile& tile, size_t axis) {
  return std::clamp<int64_t>(tile.extent(axis), 0, INT16_MAX);
}

// FRACTAL_Z may be spelt [C1, Kh, Kw, N, C0].
bool lists_taps(const Type& filter) { return filter.rank() == 5; }

}  // namespace

std::vector<int64_t> packed_shape(const Type& type, const Tile& tile) {
  std::vector<int64_t> shape = type.shape;
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) shape[axis] = size_of(tile, axis);
  if (is_filter(type.layout)) shape.end()[-2] = lists_taps(type) ? whole_boxes(shape[3]) : kBoxLines;
  return shape;
}

FeatureMap::FeatureMap(const Exec& x, size_t arg) {
  const Tile& tile = x.tile(arg);
  const size_t rank = x.type(arg).shape.size();
  images = size_of(tile, 0);
  depth = x.type(arg).layout == TensorLayout::NDC1HWC0 ? size_of(tile, 1) : 1;
  blocks = size_of(tile, rank - 4);
  height = size_of(tile, rank - 3);
  width = size_of(tile, rank - 2);
}

Strips filter_strips(const Exec& x, size_t arg) {
  const Tile& tile = x.tile(arg);
  const StripSize size =
      lists_taps(x.type(arg))
          ? StripSize(size_of(tile, 3), size_of(tile, 0) * size_of(tile, 1) * size_of(tile, 2))
          : StripSize(size_of(tile, 1) * kBoxLines, size_of(tile, 0));
  return {size.lines, size.depth, whole_boxes(size.lines)};
}

}  // namespace pypto::cube
