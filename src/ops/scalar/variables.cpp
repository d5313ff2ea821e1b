// What the frontend builds variables, run-time indexing, structs and loop bounds from.
#include <algorithm>

#include "numeric/warps.h"
#include "ops/scalar/arrays.h"
#include "ops/scalar/lanes.h"

namespace pypto {
namespace {

void bind_assign(Call& call) {
  if (call[0]->is(Kind::Scalar)) call.convert(1, call.dtype(0));
}

void run_assign(Exec& x) {
  const Type& type = x.type(0);
  if (x.lanes == 1 || type.kind != Kind::Scalar) return copy_cell(type, x.cell(0), x.cell(1));
  const int64_t size = width(type.dtype);
  if (x.active == ~0U) {
    std::memmove(x.cell(0), x.cell(1), size * kWarpSize);
    return;
  }
  warp_kernels().assign(x.cell(0), x.cell(1), size, x.active);
}

void run_copy(Exec& x) {
  if (x.type(0).kind != Kind::Scalar) return copy_cell(x.type(0), x.result(), x.cell(0));
  if (x.lanes == 1) x.result_as<uint64_t>() = x.as<uint64_t>(0);
  else std::memcpy(x.result(), x.cell(0), width(x.dtype(0)) * kWarpSize);
}

void bind_list(Call& call) {
  Type type = Type::of(Kind::Integers);
  type.count = std::ssize(call.args);
  Value* list = call.result(type);
  list->elements = call.args;
  if (std::ranges::all_of(call.args, &Value::is_constant)) {
    list->role = Role::Constant;
    list->owner = nullptr;
    list->invariant = true;
    call.yield({list});
  }
}

void run_list(Exec& x) {
  for (int64_t i = 0; i < x.step->arg_count; ++i) store(x.result(), i, x.integer(i));
}

// The index in argument 0, or 0 if it is wrong where the guard in argument 1 says that it does not count.
int64_t checked_index(const Exec& x, int64_t length, int lane) {
  const int64_t index = x.integers(0)[lane];
  if (index >= 0 && index < length) return index;
  if (!is_evaluated(x, 1, lane)) return 0;
  x.fault("out-of-bounds", {"index ", index, " is outside a sequence of ", length},
          {"a run-time index does not wrap round: keep it in 0..", length - 1}, lane);
}

void bind_pick(Call& call) {
  call[1] = call.builder.guard;
  call.result(call.type(2));
}

void run_pick(Exec& x) {
  const int64_t length = x.step->arg_count - 2;
  const Type& type = x.result_type();
  if (type.kind == Kind::Scalar) {
    const int64_t size = width(type.dtype);
    for_each_lane(x.active, [&](int lane) {
      std::memcpy(x.result() + lane * size, x.cell(2 + checked_index(x, length, lane)) + lane * size, size);
    });
    return;
  }
  const size_t chosen = 2 + checked_index(x, length, 0);
  if (type.kind != Kind::Record) return copy_cell(type, x.result(), x.cell(chosen));
  auto& reference = x.result_as<RecordCell>();
  reference.distance = x.as<RecordCell>(chosen).get() - reference.own();
}

Type record_of(int64_t bytes) {
  Type type = Type::of(Kind::Record);
  type.bytes = bytes;
  return type;
}

void bind_array(Call& call) { call.result(record_of(call.constant(0)))->type.tag = kArrayTag; }

void run_new(Exec& x) { std::memset(x.result(), 0, cell_bytes(x.result_type(), 1)); }

Byte* field(const Exec& x) { return x.as<RecordCell>(0).get() + x.integer(1); }

constexpr int64_t kRegisterLoopLimit = 65535;

void limit_register_loop(Call& call) {
  for (size_t i = 0; i < 2; ++i) {
    if (!call[i]->is_constant() || (call.constant(i) >= 0 && call.constant(i) <= kRegisterLoopLimit))
      continue;
    reject(Older::Type, Newer::OutOfRange,
           {"the bound ", call.constant(i), " does not fit a vector function's counter"},
           {"the counter has 16 bits: keep bounds in 0..65535, with two nested loops if need be"});
  }
  if (!call[2]->is_constant()) call.note_portability({"a run-time loop step in a vector function"});
  if (!call[1]->is_constant()) {
    call.builder.call("check.loop_stop", {call[1]});
    call[1] = call.builder.call("scalar.and", {call[1], call.builder.integer(kRegisterLoopLimit)});
  } else if (call[0]->is_constant() && call[2]->is_constant() && call.constant(2) > 0 &&
             call.constant(1) > call.constant(0)) {
    const int64_t step = std::min(call.constant(2), kRegisterLoopLimit + 1);
    if (call.constant(0) + round_up(call.constant(1) - call.constant(0), step) > kRegisterLoopLimit) {
      reject(Older::Type, Newer::OutOfRange, {"the last step takes a vector function's counter past 65535"});
    }
  }
}

void bind_bounds(Call& call) {
  for (size_t i = 0; i < 3; ++i) {
    const Value& bound = *call[i];
    const bool whole_float = i == 1 && bound.is(Kind::Scalar) && is_float(bound.dtype()) &&
                             (!bound.is_constant() || bound.real == __builtin_trunc(bound.real));
    if (!bound.is_integer() && !whole_float) {
      reject(Older::Type, Newer::InvalidType, {"pl.range needs integers, not ", describe(bound)},
             {"`/` always gives a float; divide with `//`"});
    }
    if (whole_float) call.note_portability({"a float as the stop of pl.range"}, {"divide with `//`"});
    call.convert(i, DType::Int64);
  }
  if (call[2]->is_constant() && call.constant(2) == 0) {
    reject(Older::Type, Newer::OutOfRange, {"the step of pl.range must not be 0"});
  }
  if (call[2]->is_constant() && call.constant(2) < 0) call.note_portability({"a negative step in pl.range"});
  if (call.builder.domain() == Domain::Registers) limit_register_loop(call);
  call.yield(call.args);
}

void check_loop_stop(Exec& x) {
  if (x.integer(0) >= 0 && x.integer(0) <= kRegisterLoopLimit) return;
  x.report(
      Severity::Error, "undefined-operation",
      {"the stop ", x.integer(0), " does not fit a vector function's 16-bit counter, so the loop runs up to ",
       x.integer(0) & kRegisterLoopLimit},
      {"clamp it, as in pl.max(count, 0)"});
}

constexpr OpDef internal(std::string_view name, Params params, Trait traits, void (*bind)(Call&),
                         void (*run)(Exec&)) {
  return {.name = name,
          .domain = Domain::Anywhere,
          .params = params,
          .traits = traits | Trait::Internal,
          .flow = Flow::Rearrange,
          .bind = bind,
          .run = run};
}

constexpr Param kRecord = reads("record", Takes::Record);
constexpr Param kGuard = steers("guard", Takes::Scalar).optional();

constexpr OpDef kOps[] = {
    internal("assign", {writes("variable", Takes::Anything), anything("value")}, Trait::Copies, bind_assign,
             run_assign),
    internal(
        "copy", {anything("variable")}, kValue | Trait::Copies, [](Call& call) { call.result(call.type(0)); },
        run_copy),
    internal("list", {integer("items").variadic()}, kValue, bind_list, run_list),
    internal("pick", {integer("index"), kGuard, anything("choices").variadic()}, kValue, bind_pick, run_pick),
    internal(
        "index.check", {integer("index"), kGuard, integer("length")}, Trait::Yields,
        [](Call& call) {
          call[1] = call.builder.guard;
          call.result(call.type(0));
        },
        [](Exec& x) { x.result_as<int64_t>() = checked_index(x, x.integer(2), 0); }),

    // The frontend lays records out, and checks indices into them with `index.check`.
    internal(
        "record.new", {integer("bytes").constant()}, Trait::Yields,
        [](Call& call) { call.result(record_of(call.constant(0))); }, run_new),
    internal("array.new", {integer("bytes").constant()}, Trait::Yields, bind_array, run_new),
    internal(
        "record.at", {kRecord, integer("offset"), integer("bytes").constant()}, kValue,
        [](Call& call) { call.result(record_of(call.constant(2))); },
        [](Exec& x) { x.result_as<RecordCell>().distance = field(x) - x.result_as<RecordCell>().own(); }),
    internal(
        "record.get", {kRecord, integer("offset"), dtype()}, kValue,
        [](Call& call) { call.result(Type::scalar(call.dtype(2))); },
        [](Exec& x) {
          std::memcpy(x.result(), field(x), width(x.dtype(2)));
          if (x.dtype(2) == DType::Bool) *x.result() = *x.result() != 0 ? 1 : 0;
        }),
    internal(
        "record.set", {updates("record", Takes::Record), integer("offset"), dtype(), scalar("value")},
        Trait::None, [](Call& call) { call.convert(3, call.dtype(2)); },
        [](Exec& x) { std::memcpy(field(x), x.cell(3), width(x.dtype(2))); }),

    internal("range.bounds", {anything("start"), anything("stop"), anything("step")}, kValue, bind_bounds,
             nullptr),
    internal("check.loop_stop", {integer("stop")}, Trait::OnlyObserved, nullptr, check_loop_stop),
};

const OpFamily kFamily{"scalar", "Variables", kOps};

}  // namespace
}  // namespace pypto
