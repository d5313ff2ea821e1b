#include "check/footprint.h"

#include <algorithm>

namespace pypto::check {
namespace {

std::string position(std::span<const int64_t> shape, int64_t flat) {
  if (shape.size() < 2 || flat < 0 || std::ranges::min(shape) <= 0) return cat({flat});
  std::vector<int64_t> indices(shape.size());
  for (size_t axis = shape.size(); axis-- > 1; flat /= shape[axis]) indices[axis] = flat % shape[axis];
  indices[0] = flat;
  return cat({indices});
}

}  // namespace

Range hull_of_any(const Access& access) {
  const Span& span = access.span;
  if (span.row_offsets == nullptr && span.row_active == nullptr) {
    const int64_t first = access.start + span.offset;
    const int64_t rows = (span.rows - 1) * span.pitch;
    const int64_t planes = (span.planes - 1) * span.plane_pitch;
    return {first + std::min<int64_t>(rows, 0) + std::min<int64_t>(planes, 0),
            first + std::max<int64_t>(rows, 0) + std::max<int64_t>(planes, 0) + span.bytes};
  }
  Range hull{kFarAway, -kFarAway};
  span.for_each_run([&](int64_t offset, int64_t /*row*/) {
    hull = hull.hull({access.start + offset, access.start + offset + span.bytes});
  });
  return hull.empty() ? Range{} : hull;
}

Range slot_range(const TileDeclaration& declared, int64_t slot) {
  // A 4-bit element counts as a byte, as it does when slots are laid out.
  int64_t bytes = width(declared.type.dtype);
  for (const int64_t extent : declared.type.shape) bytes = far_mul(bytes, extent);
  // With compact=2 each strip has a spare row, whether or not the shape counts it.
  const Type& type = declared.type;
  if (type.compact == 2 && type.space == MemorySpace::Vec && type.layout == TensorLayout::NZ &&
      type.rows() % 16 == 0)
    bytes = far_add(bytes, far_mul(type.cols(), width(type.dtype)));
  const int64_t address = declared.addresses[static_cast<size_t>(slot)];
  return {address, far_add(address, bytes)};
}

std::string tile_name(const TileDeclaration& declared, int64_t slot) {
  const std::string name = declared.name.empty()
                               ? cat({"the ", declared.type.space, " tile at ", declared.addresses[slot]})
                               : cat({"tile `", declared.name, "`"});
  return declared.addresses.size() > 1 ? cat({name, " (slot ", slot, ")"}) : name;
}

std::string tile_elements(const TileDeclaration& declared, int64_t slot, Range range) {
  const Type& type = declared.type;
  const Range whole = slot_range(declared, slot);
  const Range inside{range.first - whole.first, range.end - whole.first};
  if (!whole.contains(range) || (type.layout != TensorLayout::ND && type.cols() != 1))
    return cat({"bytes ", inside.first, " to ", inside.end - 1});
  return array_elements(type.shape, inside.first * 8 / bits(type.dtype),
                        (inside.end * 8 - 1) / bits(type.dtype));
}

std::string array_elements(std::span<const int64_t> shape, int64_t first, int64_t last) {
  if (first == last) return cat({"element ", position(shape, first)});
  return cat({"elements ", position(shape, first), " to ", position(shape, last)});
}

}  // namespace pypto::check
