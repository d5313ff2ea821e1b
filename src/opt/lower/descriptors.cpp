// Tiles, groups, tensors and pointers, as the words of their cells (machine/cells.h).
#include <algorithm>

#include "machine/launch.h"
#include "ops/memory/tile_type.h"
#include "opt/lower/lowering.h"

namespace pypto::opt {
namespace {

// Each use of a slot costs an instruction for every slot.
constexpr int64_t kMaxSlots = 64;

// In the order of `TileWords`. Lowered code has no use for a descriptor's slot, so a slice's offset goes
// there.
constexpr size_t kTileFields[] = {offsetof(Tile, address), offsetof(Tile, slot), offsetof(Tile, rows),
                                  offsetof(Tile, cols), offsetof(Tile, mutexes)};
constexpr size_t kOwn = offsetof(TileCell, own);
// Of a tile that names a slot of a group: the distance that its cell holds.
constexpr size_t kDistance = offsetof(TileCell, distance);
constexpr size_t kCursor = offsetof(GroupCell, own_cursor);

constexpr size_t slot_start(int64_t slot) { return sizeof(GroupCell) + slot * sizeof(Tile); }
constexpr size_t shape_word(size_t axis) { return offsetof(Tensor, shape) + 8 * axis; }
constexpr size_t stride_word(size_t axis) { return offsetof(Tensor, stride) + 8 * axis; }

// The group of which a tile is a slot; null if it has a descriptor of its own.
Value* group_of(const Value* tile) {
  const Instr* maker = tile->producer;
  const bool is_slot =
      maker != nullptr && tile->is(Kind::Tile) && !maker->args.empty() && maker->args[0]->is(Kind::Group);
  return is_slot ? maker->args[0] : nullptr;
}

// A reinterpreted group shares the cursor of the original.
Value* cursor_owner(Value* group) {
  static const OpDef& reinterpret = required_op("reinterpret");
  while (is_made_by(group, reinterpret)) group = field(group, 0);
  return group;
}

// What a tile's cell holds if it names slot 0.
int64_t first_distance(const Lowering& l, const Value* tile) {
  const Code& code = *l.unit.subject.code;
  return static_cast<int64_t>(code.cell(*group_of(tile)) + slot_start(0)) -
         static_cast<int64_t>(code.cell(*tile) + kOwn);
}

// The word of a tile that holds its slot's number, once the subject has chosen or looked up one.
Value* slot_variable(Lowering& l, Value* tile) {
  return l.core_variable((int64_t{1} << 32) + tile->id, [&]() -> Value* {
    if (l.unit.subject.starts_program) return l.w(0);
    const Term distance =
        l.w(l.w.pure(kReadConstant, {l.cell_address(*tile) + kDistance}, Type::scalar(DType::Int64)));
    return (distance - first_distance(l, tile)) / sizeof(Tile);
  });
}

Term tile_field(Lowering& l, Value* tile, size_t field) {
  Value* group = group_of(tile);
  if (group == nullptr) return l.word(tile, kOwn + field);
  if (group->type.count > kMaxSlots) {
    l.require(l.w.boolean(false));
    return l.w(0);
  }
  Args choices{l.w.read(slot_variable(l, tile))};
  for (int64_t slot = 0; slot < group->type.count; ++slot)
    choices.push_back(l.word(group, slot_start(slot) + field));
  return l.w(l.w.pure(kPick, choices, Type::scalar(DType::Int64)));
}

// Of a tile, or of every slot of a group.
bool change_field(Lowering& l, Value* target, size_t field, Term word) {
  static const OpDef& keep = required_op("pipeline.keep");
  if (l.mentions(keep)) return l.refuse({"a pipeline's stages share this descriptor"});
  Value* group = target->is(Kind::Group) ? target : group_of(target);
  if (group == nullptr) {
    l.set_word(target, kOwn + field, word);
    return true;
  }
  if (group->type.count > kMaxSlots) return l.refuse({"its group has more than ", kMaxSlots, " slots"});
  for (int64_t slot = 0; slot < group->type.count; ++slot) {
    const size_t offset = slot_start(slot) + field;
    const Term is_meant =
        group == target ? l.w.boolean(true) : l.w.read(slot_variable(l, target)).equals(slot);
    l.set_word(group, offset, group->type.count == 1 ? word : is_meant.choose(word, l.word(group, offset)));
  }
  return true;
}

bool set_valid_shape(Lowering& l, const Instr& instr) {
  if (!instr.args[0]->type.is_matrix()) return l.refuse({"it is the tile of a convolution"});
  const auto extent = [&](size_t axis) { return l.item(instr.args[1], axis); };
  // Otherwise it would be clamped.
  l.require(extent(0).is_near() & extent(1).is_near());
  return change_field(l, instr.args[0], offsetof(Tile, rows), extent(0)) &&
         change_field(l, instr.args[0], offsetof(Tile, cols), extent(1));
}

bool reshape(Lowering& l, const Instr& instr) {
  const TileWords source = l.tile(instr.args[1]);
  return change_field(l, instr.args[0], kTileFields[0], source.base) &&
         change_field(l, instr.args[0], kTileFields[1], source.offset);
}

bool is_small(Lowering& l, const Value* group) {
  return group->type.count <= kMaxSlots || l.refuse({"its group has more than ", kMaxSlots, " slots"});
}

bool reset_group(Lowering& l, const Instr& instr) {
  static const OpDef& keep = required_op("pipeline.keep");
  Value* group = instr.args[0];
  if (l.mentions(keep)) return l.refuse({"a pipeline's stages share this descriptor"});
  if (!is_small(l, group)) return false;
  const Code& code = *l.unit.subject.code;
  const auto reset = [&](size_t offset) {
    const auto declared = load<int64_t>(code.image.data() + code.cell(*group) + offset);
    l.set_word(group, offset, l.w(is_slice_offset(*group, offset) ? 0 : declared));
  };
  reset(kCursor);
  for (int64_t slot = 0; slot < group->type.count; ++slot) {
    for (const size_t field : kTileFields) reset(slot_start(slot) + field);
  }
  return true;
}

bool follow_cursor(Lowering& l, const Instr& instr) {
  if (!is_small(l, instr.args[0])) return false;
  Value* owner = cursor_owner(instr.args[0]);
  const int64_t last = owner->type.count - 1;
  Term slot = last == 0 ? l.w(0) : l.word(owner, kCursor);
  if (instr.op->variant > 0) l.set_word(owner, kCursor, slot = slot.equals(last).choose(0, slot + 1));
  if (instr.op->variant < 0) slot = slot.equals(0).choose(last, slot - 1);
  l.w.assign(slot_variable(l, instr.results[0]), slot);
  return true;
}

bool index_group(Lowering& l, const Instr& instr) {
  if (!is_small(l, instr.args[0])) return false;
  const Term slot = l.get(instr.args[1]);
  l.require(slot.is_between(0, instr.args[0]->type.count - 1));
  l.w.assign(slot_variable(l, instr.results[0]), slot);
  return true;
}

void set_descriptor(Lowering& l, Value* holder, size_t start, const Args& words) {
  for (size_t i = 0; i < words.size(); ++i) l.set_word(holder, start + kTileFields[i], words[i]);
}

bool group_from_tiles(Lowering& l, const Instr& instr) {
  if (!is_small(l, instr.results[0])) return false;
  for (int64_t slot = 0; slot < std::ssize(instr.args); ++slot)
    set_descriptor(l, instr.results[0], slot_start(slot), l.contents(instr.args[slot]));
  return true;
}

bool slice(Lowering& l, const Instr& instr) {
  const Type& type = instr.args[0]->type;
  const TileWords whole = l.tile(instr.args[0]);
  const Term row = l.get(instr.args[1]);
  const Term rows = l.get(instr.args[2]);
  const Term col = l.get(instr.args[3]);
  const Term cols = l.get(instr.args[4]);
  const int64_t row_bytes = slice_offset(type, 1, 0);
  const int64_t col_bytes = slice_offset(type, 0, 1);
  const Term offset = whole.offset + row * row_bytes + col * col_bytes;
  l.require(row.is_near(row_bytes) & col.is_near(col_bytes) & offset.is_near() & rows.is_near() &
            cols.is_near());
  set_descriptor(l, instr.results[0], kOwn, {whole.base, offset, rows, cols, whole.mutexes});
  return true;
}

bool reinterpret(Lowering& l, const Instr& instr) {
  Value* source = instr.args[0];
  Value* view = instr.results[0];
  const auto declare = [&](size_t start, const auto& field_of) {
    set_descriptor(l, view, start,
                   {field_of(kTileFields[0]), field_of(kTileFields[1]), l.w(view->type.rows()),
                    l.w(view->type.cols()), field_of(kTileFields[4])});
  };
  if (view->is(Kind::Tile)) declare(kOwn, [&](size_t field) { return tile_field(l, source, field); });
  else if (!is_small(l, view)) return false;
  for (int64_t slot = 0; view->is(Kind::Group) && slot < view->type.count; ++slot)
    declare(slot_start(slot), [&](size_t field) { return l.word(source, slot_start(slot) + field); });
  return true;
}

void point(Lowering& l, Value* result, Value* source, Term offset) {
  l.set_word(result, offsetof(Pointer, argument), l.word(source, offsetof(Pointer, argument)));
  l.set_word(result, offsetof(Pointer, offset), offset);
}

Term offset_of(Lowering& l, Value* pointer) { return l.word(pointer, offsetof(Pointer, offset)); }

bool make_tensor(Lowering& l, const Instr& instr) {
  Value* view = instr.results[0];
  point(l, view, instr.args[0], offset_of(l, instr.args[0]));
  Term dense = l.w(1);
  for (size_t axis = view->type.shape.size(); axis-- > 0;) {
    const Term size = l.item(instr.args[1], axis);
    l.set_word(view, shape_word(axis), size);
    l.set_word(view, stride_word(axis), instr.args[2] != nullptr ? l.item(instr.args[2], axis) : dense);
    if (axis > 0 && instr.args[2] == nullptr) l.require(dense.is_near(size));
    dense = dense * size;
  }
  l.set_word(view, offsetof(Tensor, has_steps), l.w.boolean(false));
  return true;
}

bool make_pointer(Lowering& l, const Instr& instr) {
  point(l, instr.results[0], instr.args[0], offset_of(l, instr.args[0]));
  return true;
}

bool move_pointer(Lowering& l, const Instr& instr) {
  const int64_t size = width(instr.args[0]->dtype());
  const Term count = l.get(instr.args[1]);
  const Term offset = offset_of(l, instr.args[0]) + count * size;
  l.require(count.is_near(size) & offset.is_near());
  point(l, instr.results[0], instr.args[0], offset);
  return true;
}

bool is_null(Lowering& l, const Instr& instr) {
  const Term size = l.w.field(l.storage_of(instr.args[0]), StorageArg::Bytes);
  l.set(instr.results[0], size.equals(0) & offset_of(l, instr.args[0]).equals(0));
  return true;
}

bool set_stride(Lowering& l, const Instr& instr) {
  l.set_word(instr.args[0], offsetof(Tensor, has_steps), l.w.boolean(true));
  for (size_t i = 0; i < 2; ++i)
    l.set_word(instr.args[0], offsetof(Tensor, steps) + 8 * i, l.item(instr.args[1], i));
  return true;
}

bool dim(Lowering& l, const Instr& instr) {
  l.set(instr.results[0], l.word(instr.args[0], shape_word(instr.args[1]->integer)));
  return true;
}

bool valid_extent(Lowering& l, const Instr& instr) {
  if (!instr.args[0]->type.is_matrix()) return l.refuse({"it is the tile of a convolution"});
  const size_t field = instr.args[1]->integer == 0 ? offsetof(Tile, rows) : offsetof(Tile, cols);
  l.set(instr.results[0], tile_field(l, instr.args[0], field));
  return true;
}

Value* known_of_parameter(Lowering& l, const Value& parameter, size_t offset) {
  const std::vector<Value*>& parameters = parameter.owner->parameters;
  if (offset == offsetof(Pointer, argument))
    return l.w(std::ranges::find(parameters, &parameter) - parameters.begin());
  static const OpDef& set_stride = required_op("set_stride");
  if (offset == offsetof(Tensor, has_steps))
    return l.unit.subject.starts_program || !l.mentions(set_stride) ? l.unit.boolean(false) : nullptr;
  const std::vector<int64_t>& shape = parameter.type.shape;
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (offset == stride_word(axis) && stride != kDynamic) return l.w(stride);
    if (offset == shape_word(axis) && shape[axis] != kDynamic) return l.w(shape[axis]);
    stride = stride == kDynamic || shape[axis] == kDynamic ? kDynamic : far_mul(stride, shape[axis]);
  }
  return nullptr;
}

const Rules kRules{
    {"set_validshape", set_valid_shape},
    {"reshape", reshape},
    {"group.reset", reset_group},
    {"group.next", follow_cursor},
    {"group.current", follow_cursor},
    {"group.previous", follow_cursor},
    {"group.index", index_group},
    {"group.from_tiles", group_from_tiles},
    {"slice", slice},
    {"reinterpret", reinterpret},
    {"make_tensor", make_tensor},
    {"make_ptr", make_pointer},
    {"addptr", move_pointer},
    {"pointer.add", move_pointer},
    {"pointer.is_null", is_null},
    {"set_stride", set_stride},
    {"dim", dim},
    {"valid_extent", valid_extent},
};

}  // namespace

std::vector<size_t> pointer_words(const Value& value) {
  std::vector<size_t> words{offsetof(Pointer, argument), offsetof(Pointer, offset)};
  if (value.is(Kind::Pointer)) return words;
  for (size_t axis = 0; axis < value.type.shape.size(); ++axis)
    words.insert(words.end(), {shape_word(axis), stride_word(axis)});
  words.insert(words.end(),
               {offsetof(Tensor, has_steps), offsetof(Tensor, steps), offsetof(Tensor, steps) + 8});
  return words;
}

bool is_slice_offset(const Value& value, size_t offset) {
  if (value.is(Kind::Tile)) return offset == kOwn + kTileFields[1];
  return value.is(Kind::Group) && offset >= slot_start(0) &&
         (offset - slot_start(0)) % sizeof(Tile) == kTileFields[1];
}

Value* known_word(Lowering& l, Value* value, size_t offset) {
  static const OpDef& reshape = required_op("reshape");
  static const OpDef& resize = required_op("set_validshape");
  if (!l.unit.is_program()) return nullptr;
  if (value->role == Role::Parameter && (value->is(Kind::Tensor) || value->is(Kind::Pointer)))
    return known_of_parameter(l, *value, offset);
  if (!value->is(Kind::Tile) && (!value->is(Kind::Group) || offset < slot_start(0))) return nullptr;
  const size_t field = value->is(Kind::Tile) ? offset - kOwn : (offset - slot_start(0)) % sizeof(Tile);
  const bool is_extent = field == offsetof(Tile, rows) || field == offsetof(Tile, cols);
  const Code& code = *l.unit.subject.code;
  if (value->role == Role::Variable && value->invariant && !l.mentions(is_extent ? resize : reshape))
    return l.w(load<int64_t>(code.image.data() + code.cell(*value) + offset));
  if (!value->is(Kind::Tile)) return nullptr;
  // A pipeline makes variables refer to slots.
  const auto read = [&](Term address) {
    return l.w(l.w.pure(kReadConstant, {address}, Type::scalar(DType::Int64)));
  };
  return read(l.cell_address(*value) + read(l.cell_address(*value) + kDistance) + offset);
}

TileWords Lowering::tile(Value* value) {
  const auto field = [&](size_t index) { return tile_field(*this, value, kTileFields[index]); };
  return {field(0), field(1), field(2), field(3), field(4)};
}

Value* Lowering::place_of(Value* tile) {
  // These are only a guess, which `guard_accesses` tests.
  int64_t bytes = reserved_bytes(tile->type);
  Args args{tile_field(*this, tile, kTileFields[0]), nullptr};
  const std::vector<TileDeclaration>& declared = unit.source().tiles;
  for (int i = 0; i < std::ssize(declared); ++i) {
    const Type& type = declared[i].type;
    const bool is_alike =
        type.space == tile->type.space && type.shape == tile->type.shape && type.dtype == tile->dtype();
    if (tile->declaration >= 0 ? i != tile->declaration : !is_alike) continue;
    bytes = reserved_bytes(type);
    for (const int64_t address : declared[i].addresses) {
      if (args.size() < TileArg::Candidates + 2 * kMaxSlots) args.push_back(w(address));
    }
  }
  args[TileArg::Bytes] = w(bytes);
  return w.place(kTile, std::move(args));
}

Args Lowering::contents(Value* value) {
  Args words;
  switch (value->type.kind) {
    case Kind::Scalar:
    case Kind::Register:
    case Kind::Mask: return {get(value)};
    case Kind::Record: return record_contents(*this, value);
    case Kind::Tile:
      for (const size_t field : kTileFields) words.push_back(tile_field(*this, value, field));
      return words;
    case Kind::Pointer:
    case Kind::Tensor:
      for (const size_t offset : pointer_words(*value))
        words.push_back(
            word(value, offset, offset == offsetof(Tensor, has_steps) ? DType::Bool : DType::Int64));
      return words;
    default: return words;
  }
}

void Lowering::set_contents(Value* value, const Args& words) {
  if (value->is(Kind::Record)) return set_record_contents(*this, value, words);
  if (value->is(Kind::Tile)) return set_descriptor(*this, value, kOwn, words);
  if (!value->is(Kind::Pointer) && !value->is(Kind::Tensor)) return set(value, words[0]);
  const std::vector<size_t> offsets = pointer_words(*value);
  for (size_t i = 0; i < offsets.size(); ++i) set_word(value, offsets[i], words[i]);
}

}  // namespace pypto::opt
