// Functions of scalars.
#include "numeric/cast.h"
#include "ops/scalar/lanes.h"
#include "ops/scalar/literals.h"

namespace pypto {
namespace {

void require_among(Call& call, size_t arg, DTypeSet allowed) {
  if (allowed.contains(call.type(arg).nominal)) return;
  reject(Older::Syntax, Newer::InvalidType, {call, " does not take ", describe(*call[arg])},
         {"it takes ", allowed});
}

void bind_abs(Call& call) {
  require_among(call, 0, kSignedInts | kFloats);
  call.forward("scalar.abs", call.args);
}

void bind_rounding(Call& call) {
  require_among(call, 0, kNumbers);
  if (!is_float(call.dtype(0))) return call.yield({call[0]});
  bind_scalar_lanes(call, lane_kernel(call.op.lanes, call.dtype(0)));
}

void bind_ceildiv(Call& call) {
  Builder& builder = call.builder;
  for (size_t arg = 0; arg < 2; ++arg)
    require_among(call, arg, builder.domain() == Domain::Registers ? kIntegers : kNumbers);
  if (call[1]->is_constant() && exact_value(*call[1]) == 0)
    reject(Older::Syntax, Newer::InvalidVal, {"the divisor of ", call, " is 0"});
  const DType dtype = promote(call.type(0).nominal, call.type(1).nominal);
  if (is_float(dtype)) {
    Value* negated = builder.call("scalar.neg", {builder.convert(call[0], dtype)});
    return call.forward("scalar.neg", {builder.call("scalar.floor_div", {negated, call[1]})});
  }
  if (is_signed(dtype) && call[0]->is_constant() && call[1]->is_constant() && exact_value(*call[1]) == -1 &&
      exact_value(*call[0]) == -std::ldexp(1.0L, bits(dtype) - 1)) {
    reject(Older::Syntax, Newer::OutOfRange, {"the result of ", call, " is outside the range of ", dtype});
  }
  // Adding the divisor first could overflow.
  Value* is_inexact = builder.convert(builder.call("scalar.mod", call.args), DType::Bool);
  call.forward("scalar.add",
               {builder.call("scalar.floor_div", call.args), builder.convert(is_inexact, dtype)});
}

constexpr OpDef function(std::string_view name, std::string_view summary, void (*bind)(Call&),
                         Params params = {scalar("x").positional()}) {
  return {.name = name,
          .summary = summary,
          .domain = Domain::Anywhere,
          .params = params,
          .traits = kValue,
          .bind = bind};
}

constexpr OpDef integral(std::string_view name, Rounding rounding, std::string_view summary) {
  OpDef op = function(name, summary, bind_rounding);
  op.flow = Flow::Lanewise;
  op.lanes = kIntegralNames[static_cast<size_t>(rounding)];
  op.run = run_scalar_lanes;
  return op;
}

constexpr OpDef kOps[] = {
    function("scalar_abs", "The magnitude of a signed integer or a float, as the builtin `abs` gives it.",
             bind_abs),
    integral("ceil", Rounding::Up, "A float rounded up, which stays a float. An integer is unchanged."),
    integral("floor", Rounding::Down, "A float rounded down, which stays a float. An integer is unchanged."),
    function(
        "ceildiv",
        "The least integer that is not below `a / b`, in the dtype of `a // b`. A vector function can divide "
        "only integers.",
        bind_ceildiv, {scalar("a").positional(), scalar("b").positional()}),
};

const OpFamily kFamily{"scalar", "Functions", kOps};

}  // namespace
}  // namespace pypto
