// Element-wise operations on Vec tiles.
#include "ops/tile/dtypes.h"
#include "ops/tile/formula.h"

namespace pypto::tiles {
namespace {

// Checks the first `count` sources, and makes them the inputs of the same positions.
Formula with_sources(Call& call, size_t count) {
  Formula formula;
  require_data(call, 0);
  for (size_t arg = 1; arg <= count; ++arg) {
    require_operand(call, arg, 0);
    formula.input(call, arg);
  }
  return formula;
}

template <size_t Sources>
void bind_lanes(Call& call) {
  Formula formula = with_sources(call, Sources);
  if (call.op.params.size() > Sources + 1 && call.op.params[Sources + 1].use == Use::Ignores)
    require_vec(call, Sources + 1);
  formula.apply(call.op.lanes, call.dtype(0), {0, 1});
  formula.attach(call);
}

void bind_extreme(Call& call) {
  if (call.named("dim") != nullptr) forward_by_dim(call, call.op.lanes);
  else bind_lanes<2>(call);
}

void bind_negate(Call& call) {
  Formula formula = with_sources(call, 1);
  formula.apply("mul", call.dtype(0), {0, formula.constant(call, -1, call.dtype(0))});
  formula.attach(call);
}

// The lane function, if there is one, gives the divisor.
void bind_reciprocal(Call& call) {
  Formula formula = with_sources(call, 1);
  const DType dtype = call.dtype(0);
  const Formula::Term divisor = call.op.lanes.empty() ? 0 : formula.apply(call.op.lanes, dtype, {0});
  formula.apply(kDivide, dtype, {formula.constant(call, 1, dtype), divisor});
  formula.attach(call);
}

void bind_then_add(Call& call) {
  Formula formula = with_sources(call, 3);
  formula.apply("add", call.dtype(0), {formula.apply(call.op.lanes, call.dtype(0), {0, 1}), 2});
  formula.attach(call);
  call.builder.remark(Severity::Warning, "portability",
                      {"no toolchain is known to implement ", call, " for this device"},
                      {"write its two steps"});
}

void bind_axpy(Call& call) {
  enum : uint8_t { kOut, kSource, kAlpha };
  const DType dtype = call.dtype(kOut);
  const bool widens = dtype == DType::Fp32 && call.dtype(kSource) == DType::Fp16;
  require_data(call, kOut);
  require_data(call, kSource);
  if (!widens) call.require_same_dtype(kOut, kSource);
  convert_scalar(call, kAlpha, call.dtype(kSource));
  call.convert(kAlpha, dtype);
  Formula formula;
  Formula::Term source = formula.input(call, kSource);
  if (widens) source = formula.convert({DType::Fp16, DType::Fp32}, source);
  formula.apply("fma", dtype, {source, formula.input(call, kAlpha), formula.input(call, kOut)});
  formula.attach(call);
}

constexpr Param kOut = writes("out").typed();

constexpr OpDef lanewise(std::string_view name, std::string_view summary, DTypeSet dtypes,
                         std::string_view lanes, Params params, void (*bind)(Call&),
                         Trait traits = Trait::None) {
  return on_vector_pipe({.name = name,
                         .summary = summary,
                         .params = params,
                         .dtypes = dtypes,
                         .traits = traits,
                         .flow = Flow::Lanewise,
                         .lanes = lanes,
                         .bind = bind,
                         .run = run_formula});
}

constexpr OpDef unary(std::string_view name, std::string_view summary, DTypeSet dtypes,
                      std::string_view lanes, void (*bind)(Call&) = bind_lanes<1>) {
  return lanewise(name, summary, dtypes, lanes, {kOut, reads("src")}, bind);
}

constexpr OpDef binary(std::string_view name, std::string_view summary, DTypeSet dtypes,
                       std::string_view lanes, Trait traits = Trait::None) {
  return lanewise(name, summary, dtypes, lanes, {kOut, reads("lhs"), operand("rhs")}, bind_lanes<2>, traits);
}

constexpr OpDef extreme(std::string_view name, std::string_view summary, std::string_view lanes) {
  return lanewise(name, summary, kNumbers, lanes, {kOut, reads("lhs"), operand("rhs"), kDim.optional()},
                  bind_extreme);
}

constexpr Params kThreeSources{kOut, reads("a"), operand("b"), reads("c")};

constexpr OpDef kOps[] = {
    binary("add", "`out = lhs + rhs`, over the valid shape of `out`. `rhs` may be a scalar.", kNumbers,
           "add"),
    binary("sub", "`out = lhs - rhs`. `rhs` may be a scalar.", kNumbers, "sub"),
    binary("mul", "`out = lhs * rhs`. `rhs` may be a scalar.", kMultipliable, "mul"),
    binary("div",
           "`out = lhs / rhs`. Integers truncate toward zero; subnormal floats count as zero. `rhs` may be a "
           "scalar.",
           kDivisible, kDivide),
    binary("rem", "`out = lhs % rhs`, with the sign of `rhs`. `rhs` may be a scalar.", kDivisible - kInt64s,
           "remainder"),
    extreme("maximum",
            "The larger of `lhs` and `rhs`, or NaN if either is. `rhs` may be a scalar. With `dim` it "
            "reduces `lhs` as `sum` does, and "
            "`rhs` is the workspace.",
            "max"),
    extreme("minimum",
            "The smaller of `lhs` and `rhs`, or NaN if either is. `rhs` may be a scalar. With `dim` it "
            "reduces `lhs` as `sum` does, and "
            "`rhs` is the workspace.",
            "min"),
    binary("and_", "`out = lhs & rhs`. `rhs` may be a scalar.", kIntegers, "and"),
    binary("or_", "`out = lhs | rhs`. `rhs` may be a scalar.", kIntegers, "or"),
    lanewise("xor", "`out = lhs ^ rhs`. `rhs` may be a scalar. `tmp` is not touched.", kIntegers, "xor",
             {kOut, reads("lhs"), operand("rhs"), kWorkspace}, bind_lanes<2>),
    unary("not_", "`out = ~src`.", kIntegers, "not"),
    binary("shl", "`out = lhs << rhs`. `rhs` may be a scalar.", kIntegers, "shift_left"),
    binary("shr", "`out = lhs >> rhs`, arithmetic for signed dtypes. `rhs` may be a scalar.", kIntegers,
           "shift_right"),
    unary("neg", "`out = src * -1`.", kMultipliable, "mul", bind_negate),
    unary("abs", "`out = |src|`.", (kSignedInts - kInt64s) | kFp16Fp32, "abs"),
    unary("relu", "`out = max(src, 0)`.", kRectifiable, "relu"),
    unary("exp", "`out = e ** src`. Subnormal results become zero.", kFp16Fp32, kExp),
    unary("log", "The natural logarithm.", kFp16Fp32, "log_flushed"),
    unary("sqrt", "The square root.", kFp16Fp32, "sqrt_flushed"),
    unary("rsqrt", "`out = 1 / sqrt(src)`, rounded twice.", kFp16Fp32, "sqrt_flushed", bind_reciprocal),
    unary("recip", "`out = 1 / src`.", kFp16Fp32, "", bind_reciprocal),
    lanewise("axpy", "`out = out + alpha * src`, rounded once. `src` may be FP16 where `out` is FP32.",
             kFp16Fp32, "fma", {updates("out").typed(), reads("src"), scalar("alpha")}, bind_axpy),
    lanewise("addc", "`out = (a + b) + c`.", kFp16Fp32, "add", kThreeSources, bind_then_add),
    lanewise("subc", "`out = (a - b) + c`.", kFp16Fp32, "sub", kThreeSources, bind_then_add, Trait::Unlisted),
};

const OpFamily kFamily{"tile", "Element-wise", kOps};

}  // namespace
}  // namespace pypto::tiles
