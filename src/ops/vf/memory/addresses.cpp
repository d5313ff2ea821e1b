#include "ops/vf/memory/addresses.h"

#include <algorithm>
#include <map>
#include <utility>

#include "machine/core.h"

namespace pypto::vf {
namespace {

constexpr std::string_view kAddressRegister = "AddrReg";

bool is_the_constant(const Value* value, int64_t number) {
  return value->is_constant() && value->integer == number;
}

// Whether the value is the same throughout a call.
bool is_fixed(const Value* value, int depth = 0) {
  if (value == nullptr || value->role == Role::Constant || value->role == Role::Parameter) return true;
  return depth < 16 && value->role == Role::Result && value->producer->op->has(Trait::Pure) &&
         std::ranges::all_of(
             value->producer->args, [&](const Value* arg) { return is_fixed(arg, depth + 1); });
}

// For fixed values.
bool is_same_expression(const Value* a, const Value* b) {
  if (a == b) return true;
  if (a == nullptr || b == nullptr || a->role != b->role || a->type != b->type) return false;
  if (a->role == Role::Constant) return a->integer == b->integer && a->real == b->real;
  return a->role == Role::Result && a->producer->op == b->producer->op &&
         std::ranges::equal(a->producer->args, b->producer->args, is_same_expression);
}

// Variables that count bytes from a pointer. Like all variables they start each call at zero.
struct Displacements {
  struct Cursor {
    const Value* tile;
    const Value* offset;
    Value* moved;
  };
  struct PlainAddress {
    Value* moved = nullptr;
    int uses = 0;
    int moves = 0;
  };
  std::vector<Cursor> cursors;
  std::map<const Value*, PlainAddress> plain;
};

Value* new_displacement(Builder& builder) { return builder.variable(Type::scalar(DType::Int64)); }

// The cursors of pointers whose offset changes during a call: one for each value that it takes.
struct VaryingCursors {
  uint64_t call = 0;
  std::map<std::pair<uint32_t, int64_t>, uint64_t> moved;
};

void run_varying_cursor(Exec& x) {
  auto& cursors = x.core->attachments.get<VaryingCursors>();
  if (std::exchange(cursors.call, x.serial) != x.serial) cursors.moved.clear();
  uint64_t& moved = cursors.moved[{x.value(0).id, x.integer(1)}];
  x.result_as<uint64_t>() = std::exchange(moved, moved + x.as<uint64_t>(2));
}

// The older spelling puts a loop's variable before each stride.
bool is_given_in_pairs(const Args& given, const std::vector<Instr*>& loops) {
  const auto is_counter = [&](const Value* value) {
    return std::ranges::any_of(loops, [&](const Instr* loop) { return loop->results.front() == value; });
  };
  if (given.size() % 2 != 0) return false;
  return given.size() > 4 || (is_counter(given.front()) && is_counter(given[given.size() - 2]));
}

void bind_address_register(Call& call) {
  Builder& builder = call.builder;
  const Args given(call.args.begin() + 1, call.args.end());
  const std::vector<Instr*> loops = builder.enclosing_loops();
  if (given.empty() || given.size() > 8 || (given.size() > 4 && given.size() % 2 != 0)) {
    refuse({call, " takes 1 to 4 strides, or as many pairs of an index and a stride, not ", given.size(),
            " arguments"});
  }
  const bool paired = is_given_in_pairs(given, loops);
  const size_t levels = paired ? given.size() / 2 : given.size();
  if (levels > loops.size()) {
    refuse({call, " has strides for ", levels, " loops, but stands inside ", loops.size()},
           {"create it inside the pl.range loops that it steps with"});
  }
  const int64_t unit = width(call.has(0) ? call.dtype(0) : DType::Fp32);
  Value* bytes = builder.integer(0);
  for (size_t level = 0; level < levels; ++level) {
    const Instr& loop = *loops[loops.size() - levels + level];
    Value* trips = loop.results.front();
    if (!is_the_constant(loop.args[0], 0)) trips = builder.call("scalar.sub", {trips, loop.args[0]});
    if (!is_the_constant(loop.args[2], 1)) trips = builder.call("scalar.floor_div", {trips, loop.args[2]});
    if (paired && given[2 * level] != trips) {
      builder.remark(
          Severity::Warning, "ignored-argument",
          {call, " ignores its indices: it counts the trips of the innermost loops, from 0"},
          {"loop over pl.range(count), and put the start and the step into the pointer and the stride"});
    }
    Value* stride = given[paired ? 2 * level + 1 : level];
    bytes = sum(builder, bytes, product(builder, trips, scaled(builder, stride, unit)));
  }
  // A variable, because an unaligned store may advance it.
  Value* variable = new_displacement(builder);
  builder.assign(variable, bytes);
  call.yield({builder.config(std::string(kAddressRegister), {variable})});
}

constexpr OpDef kOps[] = {
    {.name = "vf.create_addr_reg",
     .summary = "An offset for aligned loads and stores that follows the enclosing loops: the sum of each "
                "loop's trip number times its stride, in elements of `dtype` (FP32 if omitted).",
     .domain = Domain::Registers,
     .params = {dtype().keyword().optional(), integer("strides").variadic()},
     .traits = Trait::Yields,
     .bind = bind_address_register},
    {.name = "vf.mem_bar",
     .summary = "Orders this call's earlier UB accesses of one class before its later ones of another. "
                "It changes no value on a CPU; the checker reports where one is missing.",
     .domain = Domain::Registers,
     .params = {option("mode", MemBarMode::VST_VLD)},
     .traits = Trait::OnlyObserved | Trait::IgnoresUnknownKeywords,
     .run = [](Exec&) {}},
    lowered("vf.cursor.advance", {ignores("tile"), kElementsParam, integer("step")}, Flow::Opaque,
            run_varying_cursor, [](Call& call) { call.result(Type::scalar(DType::Int64)); }),
};

const OpFamily kFamily{"vf", "Addresses and barriers", kOps};

}  // namespace

Args Address::with(const Args& rest) const {
  Args args{tile, elements, bytes};
  args.insert(args.end(), rest.begin(), rest.end());
  return args;
}

TilePointer::TilePointer(Call& call) : call_(call), tile_(call[0]), offset_(call.builder.integer(0)) {
  if (tile_->is(Kind::Config) && tile_->type.tag == "TilePointer") {
    offset_ = call.builder.convert(tile_->elements[1], DType::Int64);
    tile_ = tile_->elements[0];
  }
  if (!tile_->is(Kind::Tile) || tile_->type.space != MemorySpace::Vec) {
    reject(Older::Syntax, Newer::InvalidType,
           {call, " needs a Vec tile or `tile + offset`, not ", describe(*tile_)});
  }
}

Address TilePointer::plain() {
  auto& address = call_.builder.state<Displacements>().plain[tile_];
  if (address.moved == nullptr) address.moved = new_displacement(call_.builder);
  if (++address.uses > address.moves && address.moves > 0) {
    call_.builder.remark(
        Severity::Warning, "suspicious",
        {"a two-register load with post_update=True moves this tile's address for the rest of the "
         "call, and so for its other accesses too"},
        {"give that load a running offset in place of post_update"});
  }
  return {tile_, offset_, address.moved};
}

Value* TilePointer::linear(Value* offset) {
  Builder& builder = call_.builder;
  const auto is_index = [](const Value* value) {
    return value != nullptr && value->is(Kind::Scalar) && !is_float(value->dtype());
  };
  if (is_index(offset)) return builder.convert(offset, DType::Int64);
  if (!offset->is(Kind::Tuple) || offset->elements.size() != 2 ||
      !std::ranges::all_of(offset->elements, is_index)) {
    refuse({"the offset of ", call_, " cannot be ", describe(*offset)}, {"give an integer or [row, col]"});
  }
  if (call_[0] != tile_)
    call_.note_portability({"a [row, col] offset on `tile + k`"}, {"add row * cols + col to k"});
  return sum(builder, scaled(builder, linear(offset->elements[0]), tile_->type.cols()),
             linear(offset->elements[1]));
}

Address TilePointer::plus(Value* offset, int64_t unit) {
  Builder& builder = call_.builder;
  Address address = plain();
  if (offset == nullptr) return address;
  if (is_address_register(offset)) {
    address.bytes = sum(builder, address.bytes, bytes_of(offset));
  } else if (unit == width(dtype()) || offset->is(Kind::Tuple)) {
    address.elements = sum(builder, address.elements, linear(offset));
  } else {
    address.bytes = sum(builder, address.bytes, scaled(builder, linear(offset), unit));
  }
  return address;
}

// Returns the variable's value from before.
Value* TilePointer::advance(Value* variable, Value* bytes) {
  if (is_the_constant(bytes, 0)) return variable;
  Value* before = call_.builder.call("copy", {variable});
  call_.builder.assign(variable, sum(call_.builder, before, bytes));
  return before;
}

Address TilePointer::at_cursor(Value* count, int64_t unit) {
  Builder& builder = call_.builder;
  Value* step = count != nullptr ? scaled(builder, linear(count), unit) : builder.integer(0);
  if (!is_fixed(offset_)) {
    call_.note_portability(
        {"a cursor on `tile + k` where k changes inside the vector function"},
        {"pass k as the offset of a plain access, or advance the cursor of `tile` itself"});
    return {tile_, offset_, builder.call("vf.cursor.advance", {tile_, offset_, step})};
  }
  auto& cursors = builder.state<Displacements>().cursors;
  auto found = std::ranges::find_if(cursors, [&](const Displacements::Cursor& cursor) {
    return cursor.tile == tile_ && is_same_expression(cursor.offset, offset_);
  });
  if (found == cursors.end()) found = cursors.insert(found, {tile_, offset_, new_displacement(builder)});
  return {tile_, offset_, advance(found->moved, step)};
}

Address TilePointer::moving_tile(Value* count, int64_t unit) {
  ++call_.builder.state<Displacements>().plain[tile_].moves;
  Address address = plain();
  address.bytes = advance(address.bytes, scaled(call_.builder, linear(count), unit));
  return address;
}

bool is_address_register(const Value* value) {
  return value != nullptr && value->is(Kind::Config) && value->type.tag == kAddressRegister;
}

Value* sum(Builder& builder, Value* a, Value* b) {
  if (is_the_constant(a, 0)) return b;
  return is_the_constant(b, 0) ? a : builder.call("scalar.add", {a, b});
}

Value* product(Builder& builder, Value* a, Value* b) {
  if (is_the_constant(b, 0)) return b;
  return is_the_constant(b, 1) ? a : builder.call("scalar.mul", {a, b});
}

DType loaded_dtype(const Call& call, const Value* requested, DType tile) {
  if (requested != nullptr) {
    call.require_dtype(requested->dtype(), kTransferTypes);
    return requested->dtype();
  }
  return call.target() != nullptr && call.target()->is(Kind::Register) ? call.target()->dtype() : tile;
}

void refuse(Text message, Text hint) { reject(Older::Build, Newer::InvalidArgument, message, hint); }

void fault_misaligned(const Exec& x, int64_t address, int64_t alignment) {
  x.fault("misaligned",
          {"this access through ", x.name_of(kTile), " needs a multiple of ", alignment,
           " bytes as its address, but is at byte ", address, " of UB (", address - x.tile(kTile).address,
           " into the tile)"},
          {"pad each row to a multiple of 32 bytes, or use an unaligned access such as vf.load or vf.store"});
}

}  // namespace pypto::vf
