// Declaring tiles and groups, choosing slots, and valid shapes.
#include <algorithm>
#include <bit>
#include <unordered_map>

#include "machine/spaces.h"
#include "ops/memory/tile_type.h"
#include "ops/sync/cross_core.h"

namespace pypto {
namespace {

constexpr int64_t kMaxSlots = 65536;

const Args& fields_of(Call& call, size_t index) {
  if (!call.has(index) || call.type(index).tag != "TileType") {
    reject(Older::Type, Newer::InvalidType,
           {call, " needs a pl.TileType, not ", call.has(index) ? describe(*call[index]) : "None"});
  }
  return call[index]->elements;
}

int64_t constant_integer(Call& call, const Value* value, const char* what) {
  if (value == nullptr || !value->is_integer() || !value->is_constant()) {
    reject(Older::Type, Newer::InvalidType,
           {"'", what, "' of ", call, " needs a compile-time integer, not ",
            value != nullptr ? describe(*value) : "None"});
  }
  return value->integer;
}

std::vector<int64_t> id_list(Call& call, const Value* list, const char* what, int64_t limit) {
  if (list == nullptr) return {};
  if (!list->is(Kind::Tuple))
    reject(Older::Type, Newer::InvalidType, {"'", what, "' must be a list, not ", describe(*list)});
  std::vector<int64_t> ids;
  for (const Value* item : list->elements) {
    ids.push_back(constant_integer(call, item, what));
    if (ids.back() < 0 || ids.back() >= limit) {
      reject(Older::Type, Newer::OutOfRange,
             {"'", what, "' holds ", ids.back(), ", but ids are 0 to ", limit - 1});
    }
  }
  return ids;
}

void read_mutexes(Call& call, const Value& slots, TileDeclaration& declared) {
  if (!slots.is(Kind::Tuple)) {
    reject(Older::Type, Newer::InvalidType,
           {"'mutex_ids' must be a list with an entry for each slot, not ", describe(slots)},
           {"for one slot write mutex_ids=[id]"});
  }
  for (Value* slot : slots.elements) {
    const bool several = slot != nullptr && slot->is(Kind::Tuple);
    const std::vector<int64_t> ids =
        id_list(call, several ? slot : call.builder.tuple({slot}), "mutex_ids", kMutexCount);
    uint32_t set = 0;
    for (const int64_t id : ids) set |= 1U << id;
    if (ids.empty() || std::popcount(set) != std::ssize(ids)) {
      reject(Older::Type, Newer::InvalidVal, {"a slot needs one or more distinct mutex ids, not ", ids});
    }
    if (!declared.mutexes.empty() && declared.type.mutex_count != std::ssize(ids)) {
      reject(Older::Type, Newer::InvalidVal, {"every slot needs the same number of mutex ids"});
    }
    declared.type.mutex_count = std::ssize(ids);
    declared.mutexes.push_back(set);
  }
}

// Returns a tile, or a group of the declaration's slots.
Value* declare(Call& call, TileDeclaration declared) {
  const SpaceInfo& space = info(declared.type.space);
  for (const int64_t address : declared.addresses) {
    if (address < 0)
      reject(Older::Type, Newer::OutOfRange, {"a tile cannot lie at the negative address ", address});
    if (address % space.alignment != 0) {
      reject(Older::Syntax, Newer::InvalidVal,
             {"the address ", address, " of a ", declared.type.space, " tile is not aligned to ",
              space.alignment, " bytes"},
             {"the next aligned address is ", round_up(clamp_far(address), space.alignment)});
    }
  }
  check_buildable(call.builder, declared.type);
  if (reserved_bytes(declared.type) / (bits(declared.type.dtype) == 4 ? 2 : 1) > space.bytes) {
    call.builder.hold(
        {Older::Build,
         Newer::OutOfRange,
         {describe(declared.type), " is larger than the ", space.usable, " bytes of ", space.buffer},
         {"work through the data in smaller tiles"}});
  }
  declared.location = call.builder.location;
  declared.side = call.builder.function().side;
  Type type = declared.type;
  if (declared.is_group) {
    type.kind = Kind::Group;
    type.count = std::ssize(declared.addresses);
  }
  Value* value = call.builder.variable(type);
  value->invariant = true;
  value->declaration = static_cast<int>(call.builder.module().tiles.size());
  value->slot = declared.is_group ? -1 : 0;
  call.builder.module().tiles.push_back(std::move(declared));
  return value;
}

void bind_make_tile(Call& call) {
  enum : uint8_t { kType, kExtra, kAddress, kSize, kOverrides };
  if (call.has(kExtra))
    reject(Older::Type, Newer::InvalidArgument, {call, " takes its address by keyword: addr=..."});
  Args fields = fields_of(call, kType);
  for (size_t i = 0; i < fields.size(); ++i) {
    if (call.has(kOverrides + i)) fields[i] = call[kOverrides + i];
  }
  if (call.has(kSize) && constant_integer(call, call[kSize], "size") <= 0) {
    reject(Older::Type, Newer::InvalidVal, {"'size' of ", call, " must be positive"});
  }
  call.yield({declare(call, {.type = tile_type_from(fields),
                             .addresses = {constant_integer(call, call[kAddress], "addr")},
                             .states_compact = fields.back() != nullptr})});
}

int64_t slot_count(Call& call, const Value* depth, const TileDeclaration& declared) {
  if (depth == nullptr && declared.mutexes.empty()) {
    reject(Older::Type, Newer::InvalidArgument, {call, " needs 'depth' unless 'mutex_ids' lists the slots"});
  }
  const int64_t count =
      depth != nullptr ? constant_integer(call, depth, "depth") : std::ssize(declared.mutexes);
  if (count <= 0 || count > kMaxSlots)
    reject(Older::Type, Newer::InvalidVal, {"'depth' must be in 1..", kMaxSlots, ", not ", count});
  if (!declared.mutexes.empty() && count != std::ssize(declared.mutexes)) {
    reject(Older::Type, Newer::InvalidVal,
           {"'depth' is ", count, ", but 'mutex_ids' lists ", declared.mutexes.size(), " slots"});
  }
  return count;
}

void bind_make_group(Call& call) {
  enum : uint8_t { kType, kAddresses, kMutexes, kDepth, kForward, kBackward };
  TileDeclaration declared{.type = tile_type_from(fields_of(call, kType)), .is_group = true};
  declared.states_compact = fields_of(call, kType).back() != nullptr;
  declared.automatic_mutexes = call.has(kMutexes) && call[kMutexes]->text == "auto";
  if (declared.automatic_mutexes) {
    if (!call.builder.module().auto_mutex)
      reject(Older::Type, Newer::InvalidArgument, {"mutex_ids=\"auto\" needs auto_mutex=True"});
    declared.type.mutex_count = 1;
  } else if (call.has(kMutexes)) {
    read_mutexes(call, *call[kMutexes], declared);
  }
  const int64_t count = slot_count(call, call[kDepth], declared);
  if (call.has(kAddresses) && call[kAddresses]->is(Kind::Tuple)) {
    for (const Value* address : call[kAddresses]->elements)
      declared.addresses.push_back(constant_integer(call, address, "addrs"));
    if (std::ssize(declared.addresses) != count) {
      reject(Older::Type, Newer::InvalidVal,
             {"'addrs' lists ", declared.addresses.size(), " addresses for ", count, " slots"});
    }
  } else {
    const int64_t first = constant_integer(call, call[kAddresses], "addrs");
    for (int64_t slot = 0; slot < count; ++slot)
      declared.addresses.push_back(far_add(first, far_mul(slot, reserved_bytes(declared.type))));
  }
  declared.forward_ids = id_list(call, call[kForward], "fwd_ids", cross_core::kEventIds);
  declared.backward_ids = id_list(call, call[kBackward], "bwd_ids", cross_core::kEventIds);
  Value* group = declare(call, std::move(declared));
  call.builder.call("group.reset", {group});
  call.yield({group});
}

void bind_slot(Call& call) {
  if (call.builder.domain() == Domain::Registers || call.builder.domain() == Domain::Threads) {
    reject(Older::Syntax, Newer::NotSupported,
           {"a slot of a tile group cannot be chosen inside a vector function"},
           {"choose it in the kernel, and pass the tile as an argument"});
  }
  Type type = call.type(0);
  type.kind = Kind::Tile;
  type.count = 0;
  Value* tile = call.result(type);
  tile->declaration = call[0]->declaration;
  if (call.type(0).count == 1) tile->slot = 0;
}

void bind_index(Call& call) {
  bind_slot(call);
  if (!call[1]->is_integer())
    reject(Older::Type, Newer::InvalidType, {"a slot's index must be an integer, not ", describe(*call[1])});
  call.convert(1, DType::Int64);
  if (!call[1]->is_constant()) return;
  if (call.constant(1) < 0 || call.constant(1) >= call.type(0).count) {
    reject(Older::Type, Newer::OutOfRange,
           {"slot ", call.constant(1), " is outside a group of ", call.type(0).count});
  }
  call.instr.results[0]->slot = static_cast<int>(call.constant(1));
  call.hoist_if_invariant();
}

void run_index(Exec& x) {
  const int64_t slot = x.integer(1);
  if (slot < 0 || slot >= x.type(0).count) {
    x.fault(kTileOutOfBounds, {"slot ", slot, " is outside a group or tuple of ", x.type(0).count, " tiles"},
            {"an index does not wrap round: write i % ", x.type(0).count});
  }
  x.result_as<TileCell>().refer_to(x.as<GroupCell>(0).slots()[slot]);
}

// The variant is the distance from the cursor.
void run_cursor(Exec& x) {
  auto& group = x.as<GroupCell>(0);
  const int64_t count = x.type(0).count;
  int64_t slot = group.cursor() + x.op().variant;
  slot = slot < 0 ? count - 1 : (slot == count ? 0 : slot);
  if (x.op().variant > 0) group.cursor() = slot;
  x.result_as<TileCell>().refer_to(group.slots()[slot]);
}

void bind_table(Call& call) {
  Type type = call.type(0);
  type.kind = Kind::Group;
  type.count = std::ssize(call.args);
  call.result(type);
}

void run_table(Exec& x) {
  for (size_t i = 0; i < x.step->arg_count; ++i) x.result_as<GroupCell>().slots()[i] = x.tile(i);
}

// For each variable, the operands of the latest `set_validshape` in the text.
struct LatestValidShapes {
  std::unordered_map<const Value*, Args> shapes;
};

// A convolution's tiles are packed by their valid shape, so it must fit.
void check_valid_axes(Call& call) {
  const Type& tile = call.type(0);
  const Args& sizes = call[1]->elements;
  if (sizes.size() != tile.shape.size()) {
    reject(Older::Syntax, Newer::InvalidShape,
           {call, " needs a size for each axis of ", describe(tile), ", not ", describe(*call[1])});
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Value& size = *sizes[axis];
    if (!size.is_constant() || (size.integer >= 1 && size.integer <= tile.shape[axis])) continue;
    reject(Older::Syntax, Newer::InvalidShape,
           {"the valid size of axis ", axis, " must be in 1..", tile.shape[axis], ", not ", size.integer});
  }
}

void bind_set_validshape(Call& call) {
  if (!call.type(0).is_matrix()) return check_valid_axes(call);
  if (call[1]->elements.size() != 2) {
    reject(Older::Syntax, Newer::InvalidShape, {call, " needs [rows, columns], not ", describe(*call[1])});
  }
  if (call.type(0).fixed_valid != std::array{kDynamic, kDynamic}) {
    reject(Older::Build, Newer::InvalidOperation, {"the type of this tile fixes its valid shape"},
           {"declare it with valid_shape=[-1, -1]"});
  }
  call.builder.state<LatestValidShapes>().shapes[call[0]] = call[1]->elements;
}

void run_set_validshape(Exec& x) {
  const bool is_group = x.value(0).is(Kind::Group);
  Tile* tiles = is_group ? x.as<GroupCell>(0).slots() : &x.tile(0);
  for (Tile& tile : std::span(tiles, is_group ? x.type(0).count : 1))
    tile.set_valid_shape({x.integers(1), x.type(0).shape.size()});
}

// Turns the start and stop of one axis into a start and an extent.
void resolve_slice_axis(Call& call, size_t axis) {
  Builder& builder = call.builder;
  Value*& start = call[1 + 2 * axis];
  Value*& stop = call[2 + 2 * axis];
  const int64_t declared = call.type(0).shape[axis];
  if (start == nullptr) start = builder.integer(0);
  if (stop == nullptr || (stop->is_constant() && stop->integer > declared)) stop = builder.integer(declared);
  if (start->is_constant()) {
    const auto& latest = builder.state<LatestValidShapes>().shapes;
    const int64_t fixed = call.type(0).fixed_valid[axis];
    Value* valid = latest.contains(call[0]) ? latest.at(call[0])[axis]
                                            : builder.integer(fixed != kDynamic ? fixed : declared);
    const int64_t limit = valid->is_constant() ? std::min(valid->integer, declared) : declared;
    if (start->integer < 0 || start->integer >= limit) {
      reject(Older::Syntax, Newer::OutOfRange,
             {"the slice starts at ", start->integer, ", outside the ", limit,
              axis == 0 ? " rows" : " columns"});
    }
    if (fixed != kDynamic || latest.contains(call[0])) stop = builder.call("scalar.min", {stop, valid});
  }
  stop = builder.call("scalar.sub", {stop, start});
}

void bind_slice(Call& call) {
  if (call.builder.domain() == Domain::Threads)
    reject(Older::Unsupported, Newer::InvalidOperation, {"a tile cannot be sliced in a SIMT function"});
  if (call.builder.domain() == Domain::Registers) {
    reject(Older::Syntax, Newer::NotSupported, {"a tile cannot be sliced inside a vector function"},
           {"slice it in the kernel and pass the slice, or write `tile + offset`"});
  }
  Type type = call.type(0);
  if (type.space != MemorySpace::Vec ||
      (type.layout != TensorLayout::ND && type.layout != TensorLayout::DN)) {
    reject(Older::Syntax, Newer::InvalidFormat,
           {"only Vec tiles in ND or DN layout can be sliced, not ", describe(type), " in ", type.layout});
  }
  resolve_slice_axis(call, 0);
  resolve_slice_axis(call, 1);
  type.fixed_valid = {kDynamic, kDynamic};
  Value* slice = call.result(type);
  slice->source = call[0];
  slice->declaration = call[0]->declaration;
}

void run_slice(Exec& x) {
  Tile slice = x.tile(0);
  slice.address = far_add(slice.address, slice_offset(x.type(0), x.integer(1), x.integer(3)));
  slice.rows = clamp_far(x.integer(2));
  slice.cols = clamp_far(x.integer(4));
  x.result_as<TileCell>() = {0, slice};
}

constexpr Param field(std::string_view name) { return anything(name).optional().keyword(); }
constexpr Param kGroup = ignores("group", Takes::Group);

constexpr OpDef cursor(std::string_view name, int distance) {
  return {.name = name,
          .domain = Domain::Anywhere,
          .params = {kGroup},
          .traits = distance > 0 ? Trait::Internal | Trait::Yields : kInternalValue,
          .variant = distance,
          .bind = bind_slot,
          .run = run_cursor};
}

constexpr OpDef kOps[] = {
    {.name = "make_tile",
     .summary = "Declares a tile at a byte address. It has no mutex: the kernel synchronises it by hand. "
                "Fields of the type may be overridden by keyword.",
     .params = {anything("tile_type"), anything("_").optional().positional(), field("addr"), field("size"),
                field("shape"), field("dtype"), field("target_memory"), field("valid_shape"), field("layout"),
                field("fractal"), field("pad"), field("compact")},
     .traits = kValue,
     .bind = bind_make_tile},
    {.name = "make_tile_group",
     .summary =
         "Declares slots of one type. `next()`, `current()`, `previous()` and `[i]` choose one; the cursor "
         "starts on the last. `auto_mutex` locks a slot's `mutex_ids` round each operation on it.",
     .params = {field("type"), field("addrs"), field("mutex_ids"), field("depth"), field("fwd_ids"),
                field("bwd_ids")},
     .traits = Trait::Yields | Trait::IgnoresUnknownKeywords,
     .bind = bind_make_group},
    {.name = "set_validshape",
     .summary = "Sets the valid shape of a tile, or of every slot of a group. It moves no data and stays "
                "until it is set again.",
     .params = {ignores("tile", Takes::Tile | Takes::Group), integers("shape")},
     .bind = bind_set_validshape,
     .run = run_set_validshape},
    {.name = "group.reset",
     .params = {kGroup},
     .traits = Trait::Internal,
     .run = [](Exec& x) { reset_declared(x.module(), x.value(0), x.cell(0)); }},
    cursor("group.next", 1),
    cursor("group.current", 0),
    cursor("group.previous", -1),
    {.name = "group.index",
     .domain = Domain::Anywhere,
     .params = {kGroup, anything("index")},
     .traits = kInternalValue,
     .bind = bind_index,
     .run = run_index},
    // Copies of the descriptors in a tuple, for a run-time index.
    {.name = "group.from_tiles",
     .params = {ignores("tiles").variadic()},
     .traits = kInternalValue,
     .bind = bind_table,
     .run = run_table},
    // Once bound, each stop is an extent.
    {.name = "slice",
     .domain = Domain::Anywhere,
     .params = {ignores("tile"), integer("row").optional(), integer("rows").optional(),
                integer("col").optional(), integer("cols").optional()},
     .traits = kInternalValue,
     .bind = bind_slice,
     .run = run_slice},
};

const OpFamily kFamily{"memory", "Tiles and tile groups", kOps};

}  // namespace
}  // namespace pypto
