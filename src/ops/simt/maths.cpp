// The functions of `pl.simt` that are lane functions, or a few of them together.
#include <limits>

#include "numeric/cast.h"
#include "ops/simt/lowering.h"

namespace pypto {
namespace {

// A lane function with the operation's own name goes before the one that the record names.
void bind_function(Call& call) {
  require_one_dtype(call, call.args.size());
  const LaneKernel* own = find_lane_kernel(call.op.spelling(), call.dtype(0));
  bind_scalar_lanes(call, own != nullptr ? *own : lane_kernel(call.op.lanes, call.dtype(0)));
}

void bind_rounding(Call& call) {
  const DType dtype = call.has(1) ? call.dtype(1) : call.dtype(0);
  if (dtype != call.dtype(0) && (dtype != DType::Int64 || call.dtype(0) != DType::Fp32)) {
    reject(Older::Syntax, Newer::NotSupported, {call, " cannot give ", dtype, " for ", call.dtype(0)},
           {"'dtype' is the value's own, or DT_INT64 for DT_FP32; otherwise use pl.simt.cast"});
  }
  if (dtype != call.dtype(0))
    return call.forward("convert", {call.builder.call(call.op.name, {call[0]}), call[1]});
  call.args.resize(1);
  bind_function(call);
}

// For a function that `Compose` writes in terms of others, on its first and last operands.
template <Emitted (*Compose)(Call&, Emitted, Emitted)>
void bind_composed(Call& call) {
  require_one_dtype(call, call.args.size());
  call.yield({Compose(call, {call.builder, call[0]}, {call.builder, call.args.back()})});
}

Emitted real(Call& call, double number) { return {call.builder, call.builder.real(number, call.dtype(0))}; }
Emitted infinity(Call& call) { return real(call, std::numeric_limits<double>::infinity()); }

Emitted reciprocal(Call& call, Emitted x, Emitted /*same*/) { return real(call, 1).call("scalar.div", x); }
Emitted is_nan(Call& /*call*/, Emitted x, Emitted same) { return x != same; }
Emitted is_infinite(Call& call, Emitted x, Emitted /*same*/) { return x.call("simt.abs") == infinity(call); }
Emitted is_finite(Call& call, Emitted x, Emitted /*same*/) { return x.call("simt.abs") < infinity(call); }
Emitted clamped_to_unit(Call& call, Emitted x, Emitted /*same*/) {
  return x.call("scalar.max", real(call, 0)).call("scalar.min", real(call, 1));
}
Emitted rectified_fma(Call& call, Emitted /*lhs*/, Emitted /*addend*/) {
  return Emitted(call.builder, call.builder.call("simt.fma", call.args)).call("simt.max_nan", real(call, 0));
}
Emitted equal_or_unordered(Call& /*call*/, Emitted a, Emitted b) {
  return (a < b).call("logical.or", b < a).call("logical.not");
}
// The record's `lanes` names the opposite comparison, which a NaN makes false.
Emitted ordered_or_unordered(Call& call, Emitted a, Emitted b) {
  return a.call(call.op.lanes, b).call("logical.not");
}
Emitted full_product(Call& call, Emitted a, Emitted b) {
  const DType wide = is_signed(call.dtype(0)) ? DType::Int64 : DType::UInt64;
  return a.as(wide) * b.as(wide);
}

void bind_sad(Call& call) {
  require_one_dtype(call, 2);
  require_exact_dtype(call, 2, {DType::UInt32});
  const Emitted a(call.builder, call[0]);
  const Emitted distance = a.call("scalar.max", call[1]) - a.call("scalar.min", call[1]);
  call.yield({distance.as(DType::UInt32).call("scalar.add", call[2])});
}

constexpr Params kThree{scalar("lhs").typed(), scalar("rhs"), scalar("addend")};
constexpr DTypeSet kSignedWords{DType::Int32, DType::Int64};

constexpr OpDef function(std::string_view name, Params params, DTypeSet dtypes, std::string_view summary,
                         std::string_view lanes = {}, void (*bind)(Call&) = bind_function) {
  OpDef op = thread_record(name, summary, params, kValue, bind, run_scalar_lanes);
  op.dtypes = dtypes;
  op.flow = Flow::Lanewise;
  op.lanes = lanes;
  return op;
}

template <Emitted (*Compose)(Call&, Emitted, Emitted)>
constexpr OpDef composed(std::string_view name, Params params, DTypeSet dtypes, std::string_view summary,
                         std::string_view lanes = {}) {
  return function(name, params, dtypes, summary, lanes, bind_composed<Compose>);
}

constexpr OpDef integral(std::string_view name, Rounding rounding, std::string_view summary) {
  const std::string_view lanes = kIntegralNames[static_cast<size_t>(rounding)];
  if (rounding != Rounding::NearestEven && rounding != Rounding::NearestAway)
    return function(name, kOne, kFloats, summary, lanes);
  return function(name, {kTypedValue, dtype().optional().keyword()}, kFloats, summary, lanes, bind_rounding);
}

constexpr OpDef kOps[] = {
    function("simt.abs", kOne, kFloats | kSignedWords,
             "The magnitude. The most negative integer stays as it is.", "abs"),
    function("simt.min", kTwo, kNumbers, "The smaller of two values of one dtype. A NaN operand is ignored.",
             "min_number"),
    function("simt.max", kTwo, kNumbers, "The larger of two values of one dtype. A NaN operand is ignored.",
             "max_number"),
    function("simt.min_nan", kTwo, kHalves, "The smaller value, or NaN if either is NaN.", "min"),
    function("simt.max_nan", kTwo, kHalves, "The larger value, or NaN if either is NaN.", "max"),
    function("simt.fma", kThree, kFloats, "`lhs * rhs + addend`, rounded once.", "fma"),
    composed<rectified_fma>("simt.fma_relu", kThree, kHalves, "`fma`, with 0 in place of a negative result."),
    composed<clamped_to_unit>("simt.saturate", kOne, kOnlyFp32, "Clamps to [0, 1]; NaN gives 0."),
    integral(
        "simt.rint", Rounding::NearestEven,
        "The nearest integral value, ties to even. `dtype=pl.DT_INT64` converts an FP32 result, saturating."),
    integral("simt.round", Rounding::NearestAway,
             "The nearest integral value, ties away from zero. `dtype=pl.DT_INT64` converts an FP32 result, "
             "saturating."),
    integral("simt.floor", Rounding::Down, "The largest integral value that is not above it."),
    integral("simt.ceil", Rounding::Up, "The smallest integral value that is not below it."),
    integral("simt.trunc", Rounding::TowardZero, "The integral part."),

    function("simt.sqrt", kOne, kFloats, "The square root.", "sqrt"),
    function("simt.rsqrt", kOne, kFloats, "`1 / sqrt(value)`."),
    composed<reciprocal>("simt.rcp", kOne, kHalves, "`1 / value`."),
    function("simt.exp", kOne, kFloats, "`e ** value`.", "exp"),
    function("simt.exp2", kOne, kFloats, "`2 ** value`."),
    function("simt.exp10", kOne, kFloats, "`10 ** value`."),
    function("simt.expm1", kOne, kOnlyFp32, "`e ** value - 1`, accurate near 0."),
    function("simt.log", kOne, kFloats, "The natural logarithm.", "log"),
    function("simt.log2", kOne, kFloats, "The logarithm to base 2."),
    function("simt.log10", kOne, kFloats, "The logarithm to base 10."),
    function("simt.log1p", kOne, kOnlyFp32, "`log(1 + value)`, accurate near 0."),
    function("simt.sin", kOne, kFloats, "The sine, for an argument of any size."),
    function("simt.cos", kOne, kFloats, "The cosine, for an argument of any size."),
    function("simt.tanh", kOne, kFloats, "The hyperbolic tangent."),
    function("simt.erf", kOne, kOnlyFp32, "The error function."),
    function("simt.pow", kTwo, kOnlyFp32, "`lhs ** rhs`, as in C."),

    function("simt.copysign", {scalar("magnitude").typed(), scalar("sign")}, kOnlyFp32,
             "`magnitude` with the sign bit of `sign`."),
    function("simt.nextafter", {kTypedValue, scalar("direction")}, kOnlyFp32,
             "The next float from `value` towards `direction`; `value` itself if they are equal."),
    function("simt.logb", kOne, kOnlyFp32, "`floor(log2(abs(value)))`, as a float."),
    function("simt.ilogb", kOne, kOnlyFp32,
             "`floor(log2(abs(value)))` as INT32. 0 and NaN give `-2**31`, an infinity `2**31 - 1`."),
    function("simt.signbit", kOne, kOnlyFp32, "The sign bit, as INT32."),
    composed<is_nan>("simt.isnan", kOne, kFloats, "Whether it is a NaN."),
    composed<is_infinite>("simt.isinf", kOne, kFloats, "Whether it is an infinity."),
    composed<is_finite>("simt.isfinite", kOne, kFp16Fp32, "Whether it is neither a NaN nor an infinity."),
    composed<equal_or_unordered>("simt.equ", kTwo, kHalves, "`lhs == rhs`, or either is NaN."),
    composed<ordered_or_unordered>("simt.ltu", kTwo, kHalves, "`lhs < rhs`, or either is NaN.", "scalar.ge"),
    composed<ordered_or_unordered>("simt.leu", kTwo, kHalves, "`lhs <= rhs`, or either is NaN.", "scalar.gt"),
    composed<ordered_or_unordered>("simt.gtu", kTwo, kHalves, "`lhs > rhs`, or either is NaN.", "scalar.le"),
    composed<ordered_or_unordered>("simt.geu", kTwo, kHalves, "`lhs >= rhs`, or either is NaN.", "scalar.lt"),

    function("simt.popcount", kOne, kUnsignedWords, "The number of set bits, as INT32."),
    function("simt.clz", kOne, kSignedWords, "The number of leading zero bits, as INT32."),
    function("simt.ffs", kOne, kSignedWords,
             "The position of the lowest set bit, from 1, as INT32; 0 for 0."),
    function("simt.brev", kOne, kUnsignedWords, "The bits in reverse order."),
    function("simt.byte_perm", {scalar("lhs").typed(), scalar("rhs"), scalar("selector")}, {DType::UInt32},
             "Byte `k` of the result is byte `(selector >> 4*k) & 7` of the eight, those of `lhs` first."),
    function("simt.mul_hi", kTwo, kInt32s | kInt64s, "The high half of the exact product."),
    function("simt.mul24", kTwo, kInt32s, "The low 32 bits of the product of the operands' low 24 bits."),
    composed<full_product>("simt.mul_i32_to_i64", kTwo, kInt32s, "The exact product, as INT64 or UINT64."),
    function("simt.hadd", kTwo, kInt32s, "`(lhs + rhs) // 2`, without overflow."),
    function("simt.rhadd", kTwo, kInt32s, "`(lhs + rhs + 1) // 2`, without overflow."),
    function("simt.sad", kThree, kInt32s, "`abs(lhs - rhs) + addend`. The addend and the result are UINT32.",
             {}, bind_sad),
};

const OpFamily kFamily{"simt", "Mathematics", kOps};

}  // namespace
}  // namespace pypto
