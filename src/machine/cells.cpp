#include "machine/cells.h"

namespace pypto {

int64_t cell_bytes(const Type& type, int lanes) {
  switch (type.kind) {
    case Kind::Scalar: return round_up(width(type.dtype) * lanes, 8);
    case Kind::Integers: return 8 * type.count;
    case Kind::Pointer: return sizeof(Pointer);
    case Kind::Tensor: return sizeof(Tensor);
    case Kind::Tile: return sizeof(TileCell);
    case Kind::Group: return int64_t{sizeof(GroupCell)} + type.count * int64_t{sizeof(Tile)};
    case Kind::Record: return int64_t{sizeof(RecordCell)} + round_up(type.bytes, 8);
    case Kind::Register: return kRegisterBytes;
    case Kind::Mask: return kMaskBytes;
    case Kind::State: return round_up(type.bytes, 8);
    default: return 0;
  }
}

void copy_cell(const Type& type, Byte* to, Byte* from, int lanes) {
  if (type.kind == Kind::Scalar && lanes > 1) {
    const int64_t size = width(type.dtype);
    for (int lane = 0; lane < lanes; ++lane) std::memcpy(to + lane * size, from, size);
  } else if (type.kind == Kind::Tile) {
    reinterpret_cast<TileCell*>(to)->take(*reinterpret_cast<TileCell*>(from));
  } else if (type.kind == Kind::Record) {
    auto* record = reinterpret_cast<RecordCell*>(to);
    std::memmove(record->own(), reinterpret_cast<RecordCell*>(from)->get(), type.bytes);
    record->distance = 0;
  } else {
    std::memmove(to, from, cell_bytes(type, 1));
  }
}

void reset_declared(const Module& module, const Value& value, Byte* cell) {
  const TileDeclaration& declared = module.tiles[value.declaration];
  const Type& type = declared.type;
  const auto extent = [&](size_t axis) {
    return type.fixed_valid[axis] == kDynamic ? type.shape[axis] : type.fixed_valid[axis];
  };
  const auto descriptor = [&](int64_t slot) {
    const uint32_t mutexes = declared.mutexes.empty() ? 0 : declared.mutexes[slot];
    Tile tile{declared.addresses[slot], extent(0), extent(1), mutexes, value.declaration, slot};
    if (!type.is_matrix()) tile.set_valid_shape(type.shape);
    return tile;
  };
  if (value.is(Kind::Tile)) {
    *reinterpret_cast<TileCell*>(cell) = {0, descriptor(0)};
    return;
  }
  auto* group = reinterpret_cast<GroupCell*>(cell);
  *group = {0, value.type.count - 1};
  for (int64_t slot = 0; slot < value.type.count; ++slot) group->slots()[slot] = descriptor(slot);
}

}  // namespace pypto
