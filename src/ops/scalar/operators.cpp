// Python's operators on run-time scalars, and conversions.
#include <cmath>

#include <algorithm>
#include "machine/attention.h"
#include "ops/scalar/lanes.h"
#include "ops/scalar/literals.h"

namespace pypto {
namespace {

enum Rule : uint8_t { kPlain, kTrueDivision, kDivision, kBitwise, kShift };

// 8- and 16-bit integers are computed in 32 bits, as in C.
DType carrier(DType nominal) { return is_integer(nominal) && bits(nominal) < 32 ? DType::Int32 : nominal; }

// Threads can load an 8-bit float, but only to store it again.
void require_number(const Value& scalar) {
  if (!is_storage_only(scalar.dtype())) return;
  reject(Older::Type, Newer::NotSupported, {"an element of ", scalar.dtype(), " can only be copied"},
         {"convert the data with pl.cast or vf.astype first"});
}

void require_operands(Call& call, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (call[i]->is(Kind::Scalar)) {
      require_number(*call[i]);
      continue;
    }
    const bool on_registers = call[i]->is(Kind::Register) || call[i]->is(Kind::Mask);
    reject(Older::Syntax, Newer::InvalidType, {"an operator needs scalars, not ", describe(*call[i])},
           {on_registers ? "use a vf.* operation"
                         : "use an operation such as pl.add, or index an element first"});
  }
}

// Whether it is an integer element of kernel code, or plain arithmetic on one.
bool comes_from_an_element(const Value* value, int depth = 4) {
  static const OpDef& read = required_op("element.read");
  const Instr* maker = value->producer;
  if (maker == nullptr || maker->op == &read) return maker != nullptr;
  return depth > 0 && maker->lanes != nullptr && maker->args.size() == 2 &&
         maker->args[1]->is(Kind::Scalar) &&
         (comes_from_an_element(maker->args[0], depth - 1) ||
          comes_from_an_element(maker->args[1], depth - 1));
}

// The latest toolchain reads such elements as INT64.
void watch_for_wrapping(Call& call) {
  constexpr std::string_view kGrowing[] = {"add", "sub", "mul", "shl_wrapping"};
  if (!kInt32s.contains(call.dtype(0)) || std::ranges::count(kGrowing, call.op.lanes) == 0 ||
      (!comes_from_an_element(call[0]) && !comes_from_an_element(call[1])))
    return;
  call.builder.call("check.wrapping", {call[0], call[1], call.builder.text(std::string(call.op.lanes))});
}

void check_wrapping(Exec& x) {
  if (!x.checking() || may_be_garbage(x)) return;
  const bool has_sign = is_signed(x.dtype(0));
  const auto widened = [&](int64_t bits) {
    return has_sign ? int64_t{static_cast<int32_t>(bits)} : bits & UINT32_MAX;
  };
  const int64_t left = widened(x.integer(0));
  const int64_t right = widened(x.integer(1));
  int64_t exact = 0;
  x.plan<const LaneKernel*>()->single(&exact, &left, &right, &right, 1);
  if (exact == widened(exact)) return;
  x.report(
      Severity::Warning, "portability",
      {"this wraps to ", widened(exact), " in ", x.dtype(0),
       "; the latest toolchain reads elements as INT64, and gives ", exact},
      {"say which is meant with pl.astype: of the operands to DT_INT64, or of the result to ", x.dtype(0)});
}

void bind_operator(Call& call, size_t arity) {
  require_operands(call, arity);
  DType nominal = promote(call.type(0).nominal, call.type(arity - 1).nominal);
  if (call.op.variant == kTrueDivision && is_integer(nominal)) nominal = DType::Fp32;
  if ((call.op.variant == kBitwise || call.op.variant == kShift) && is_float(nominal)) {
    reject(Older::Syntax, Newer::InvalidType, {"a bitwise operator needs integers, not ", nominal});
  }
  for (size_t i = 0; i < arity; ++i) {
    if (call.type(i).nominal != nominal) call.convert(i, nominal);
    call.convert(i, carrier(nominal));
  }
  if (arity == 2) watch_for_wrapping(call);
  const bool can_go_wrong =
      call.op.variant == kShift || (call.op.variant == kDivision && is_integer(nominal));
  const bool surely_fine = call[arity - 1]->is_constant() && call.constant(arity - 1) > 0 &&
                           (call.op.variant == kDivision || call.constant(1) < bits(carrier(nominal)));
  if (can_go_wrong && !surely_fine) {
    call.builder.call(call.op.variant == kShift ? "check.shift" : "check.divisor",
                      {call[1], call.builder.guard});
  }
  bind_scalar_lanes(call, lane_kernel(call.op.lanes, carrier(nominal)));
  Type& result = call.instr.results[0]->type;
  if (result.dtype != DType::Bool) result.nominal = nominal;
}

void bind_binary(Call& call) { bind_operator(call, 2); }
void bind_unary(Call& call) { bind_operator(call, 1); }

void bind_logical(Call& call) {
  require_operands(call, call.args.size());
  for (size_t i = 0; i < call.args.size(); ++i) call.convert(i, DType::Bool);
  bind_scalar_lanes(call, lane_kernel(call.op.lanes, DType::Bool));
}

void bind_convert(Call& call) {
  if (call.type(0) == Type::scalar(call.dtype(1))) return call.yield({call[0]});
  require_number(*call[0]);
  call.require_dtype(call.dtype(1), kScalars);
  bind_scalar_lanes(call, conversion_kernel(call.dtype(0), call.dtype(1)));
}

void bind_const(Call& call) {
  const Value& value = *call[0];
  const DType dtype = call.dtype(1);
  if (!value.is_constant() || !value.is_literal) {
    reject(Older::Syntax, Newer::InvalidType,
           {call, " needs a number written in the call, not ", describe(value)},
           {"for any other scalar use pl.astype(value, dtype)"});
  }
  if (is_storage_only(dtype)) reject(Older::Syntax, Newer::InvalidType, {"no scalar can have ", dtype});
  const bool is_wide_float = is_float(value.dtype()) && is_integer(dtype) && std::fabs(value.real) < 0x1p63;
  Value* whole = is_wide_float ? call.builder.integer(static_cast<int64_t>(value.real)) : call[0];
  Value* typed = call.builder.convert(whole, dtype);
  const bool fits = is_float(dtype)
                        ? !std::isfinite(exact_value(value)) || std::isfinite(static_cast<float>(typed->real))
                        : dtype == DType::Bool || exact_value(*typed) == exact_value(*whole);
  if (!fits) {
    call.note_portability({describe(value), " is outside the range of ", dtype},
                          {"here it is converted as by pl.astype; the newer toolchain refuses it"});
  }
  call.yield({typed});
}

// Reports the first active lane whose operand is `wrong`.
template <class Wrong>
void check_operand(Exec& x, const Wrong& wrong, std::string_view code, const char* what,
                   const char* outcome) {
  if (!x.checking()) return;
  std::array<int64_t, kWarpSize> values{};
  conversion_kernel(x.dtype(0), DType::Int64)(values.data(), x.cell(0), nullptr, nullptr, x.lanes);
  for (int lane = 0; lane < x.lanes; ++lane) {
    if (((x.active >> lane) & 1U) == 0 || !is_evaluated(x, 1, lane) || !wrong(values[lane])) continue;
    if (may_be_garbage(x)) return;
    x.report(Severity::Error, code, {what, values[lane], " is undefined on the device"}, {outcome}, lane);
    return;
  }
}

void check_divisor(Exec& x) {
  check_operand(
      x, [](int64_t divisor) { return divisor == 0; }, "division-by-zero", "an integer division by ",
      "test the divisor first; here the result is 0");
}

void check_shift(Exec& x) {
  check_operand(
      x, [&](int64_t count) { return count < 0 || count >= bits(x.dtype(0)); }, "undefined-operation",
      "a shift by ", "keep the count within the type's width; here it is taken modulo the width");
}

constexpr OpDef binary(std::string_view name, std::string_view lanes, Rule rule = kPlain) {
  return {.name = name,
          .domain = Domain::Anywhere,
          .params = {anything("lhs"), anything("rhs")},
          .traits = kInternalValue,
          .flow = Flow::Lanewise,
          .lanes = lanes,
          .variant = rule,
          .bind = bind_binary,
          .run = run_scalar_lanes};
}

constexpr OpDef unary(std::string_view name, std::string_view lanes, Rule rule = kPlain) {
  OpDef op = binary(name, lanes, rule);
  op.params = {anything("value")};
  op.bind = bind_unary;
  return op;
}

constexpr OpDef logical(OpDef op) {
  op.bind = bind_logical;
  return op;
}

constexpr OpDef extreme(std::string_view name, std::string_view summary, void (*bind)(Call&)) {
  return {.name = name,
          .summary = summary,
          .domain = Domain::Kernel | Domain::Registers,
          .params = {scalar("lhs").positional(), scalar("rhs").positional()},
          .traits = kValue,
          .bind = bind};
}

constexpr OpDef observed_check(std::string_view name, void (*run)(Exec&)) {
  return {.name = name,
          .domain = Domain::Anywhere,
          .params = {scalar("operand"), scalar("guard").optional()},
          .traits = Trait::Internal | Trait::OnlyObserved,
          .run = run};
}

constexpr OpDef kOps[] = {
    binary("scalar.add", "add"),
    binary("scalar.sub", "sub"),
    binary("scalar.mul", "mul"),
    binary("scalar.div", "divide", kTrueDivision),
    binary("scalar.floor_div", "floor_div", kDivision),
    binary("scalar.mod", "mod", kDivision),
    binary("scalar.and", "and", kBitwise),
    binary("scalar.or", "or", kBitwise),
    binary("scalar.xor", "xor", kBitwise),
    binary("scalar.shl", "shl_wrapping", kShift),
    binary("scalar.shr", "shr_wrapping", kShift),
    binary("scalar.min", "min_number"),
    binary("scalar.max", "max_number"),
    binary("scalar.eq", "eq"),
    binary("scalar.ne", "ne"),
    binary("scalar.lt", "lt"),
    binary("scalar.le", "le"),
    binary("scalar.gt", "gt"),
    binary("scalar.ge", "ge"),
    unary("scalar.neg", "neg"),
    unary("scalar.abs", "abs"),
    unary("scalar.invert", "not", kBitwise),
    logical(binary("logical.and", "and")),
    logical(binary("logical.or", "or")),
    logical(unary("logical.not", "logical_not")),
    observed_check("check.divisor", check_divisor),
    observed_check("check.shift", check_shift),
    {.name = "check.wrapping",
     .params = {scalar("lhs"), scalar("rhs"), text("function")},
     .traits = Trait::Internal | Trait::OnlyObserved,
     .bind = [](Call& call) { call.plan(&lane_kernel(call[2]->text, DType::Int64)); },
     .run = check_wrapping},
    {.name = "convert",
     .domain = Domain::Anywhere,
     .params = {scalar("value"), dtype()},
     .traits = kInternalValue,
     .flow = Flow::Lanewise,
     .bind = bind_convert,
     .run = run_scalar_lanes},
    extreme("min", "The smaller of two scalars, after promotion. A NaN operand is ignored.",
            [](Call& call) { call.forward("scalar.min", call.args); }),
    extreme("max", "The larger of two scalars, after promotion. A NaN operand is ignored.",
            [](Call& call) { call.forward("scalar.max", call.args); }),
    {.name = "const",
     .summary = "A compile-time scalar of the given dtype, from a number written in the call.",
     .domain = Domain::Kernel | Domain::Registers,
     .params = {scalar("value").positional(), dtype().positional()},
     .traits = kValue,
     .bind = bind_const},
    {.name = "astype",
     .summary = "Converts a scalar as C does. A float saturates on its way to an integer, and NaN gives 0.",
     .params = {scalar("x").positional(), dtype().positional()},
     .traits = kValue,
     .bind = [](Call& call) { call.forward("convert", call.args); }},
};

const OpFamily kFamily{"scalar", "Scalars", kOps};

}  // namespace
}  // namespace pypto
