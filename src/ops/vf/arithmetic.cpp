// Element-wise arithmetic on registers.
#include <numbers>

#include "machine/attention.h"
#include "numeric/masks.h"
#include "ops/vf/lowering.h"

namespace pypto::vf {
namespace {

enum Variant : uint8_t { kZeroes, kMayMerge, kAddsToTarget, kScalesTarget };

// The arguments before the mask, all in the dtype of the first.
Args data_operands(Call& call) {
  Args operands;
  for (size_t i = 0; !call[i]->is(Kind::Mask); ++i) {
    if (call[i]->is(Kind::Register)) call.require_same_dtype(0, i);
    operands.push_back(call[i]->is(Kind::Scalar) ? lane_scalar(call, call[i], call.dtype(0)) : call[i]);
  }
  if (call.op.variant != kMayMerge) require_zeroing(call);
  require_result_dtype(call, call.dtype(0));
  note_wide_lanes(call, call.dtype(0));
  return operands;
}

void apply(Call& call, std::string_view function, Args operands) {
  Value* out = destination(call, call.dtype(0));
  emit_lanes(call.builder,
             {function, std::move(operands), call.named("preg"), is_merging(call) ? out : nullptr, out});
}

void bind_plain(Call& call) { apply(call, call.op.lanes, data_operands(call)); }

// By default the functions that take `precision` flush subnormals.
std::string with_precision(const Call& call, std::string_view function) {
  return cat({function, call.named("precision")->integer != 0 ? "" : "_flushed"});
}

void bind_approximate(Call& call) { apply(call, with_precision(call, call.op.lanes), data_operands(call)); }

void bind_divide(Call& call) {
  if (is_float(call.dtype(0))) return bind_approximate(call);
  Args operands = data_operands(call);
  call.builder.call("vf.check_divisor", {call[1], call[2]});
  apply(call, "div", std::move(operands));
}

// A warning only, because the lanes may be padding that nothing uses.
void check_divisor(Exec& x) {
  if (!x.checking()) return;
  const int64_t size = width(x.dtype(0));
  constexpr uint64_t kZero = 0;
  for (int64_t byte = 0; byte < kRegisterBytes; byte += size) {
    if (!mask_bit(x.cell(1), byte) || std::memcmp(x.cell(0) + byte, &kZero, size) != 0) continue;
    if (may_be_garbage(x)) return;
    return x.report(Severity::Error, "division-by-zero",
                    {"an integer division by 0, in lane ", byte / size, ", is undefined on the device"},
                    {"leave such lanes out of the mask; here they get all-one bits"});
  }
}

void scaled_logarithm(Call& call, double factor) {
  Value* natural =
      emit_lanes(call.builder,
                 {.function = with_precision(call, "log"), .operands = data_operands(call), .plain = true});
  apply(call, "mul", {natural, call.builder.convert(call.builder.real(factor), call.dtype(0))});
}

void bind_truncate(Call& call) {
  const Value* given = call.named("round_mode");
  const auto mode = given != nullptr ? static_cast<VFRoundMode>(given->integer) : VFRoundMode::CAST_TRUNC;
  if (mode > VFRoundMode::CAST_TRUNC) {
    refuse(Newer::InvalidArgument, {call, " does not support VFRoundMode.", mode},
           {"it takes CAST_TRUNC, CAST_RINT, CAST_ROUND, CAST_FLOOR and CAST_CEIL"});
  }
  if (given == nullptr) {
    call.builder.remark(Severity::Warning, "portability",
                        {call, " rounds toward zero here, but to nearest in the latest toolchain"},
                        {"write round_mode=pl.VFRoundMode.CAST_TRUNC"});
  }
  apply(call, kIntegralNames[static_cast<size_t>(rounding_of(mode))], data_operands(call));
}

// The `_acc` forms name as their first operand what the others take from their target.
void bind_accumulating(Call& call) {
  Args operands = data_operands(call);
  Value* out = destination(call, call.dtype(0));
  if (operands.size() == 2) operands.insert(operands.begin(), out);
  else note_latest_only(call);
  if (call.op.variant == kAddsToTarget) operands = {operands[1], operands[2], operands[0]};
  emit_lanes(call.builder, {"fma", operands, call.named("preg"), nullptr, out});
}

void bind_exp_sub(Call& call) {
  Builder& builder = call.builder;
  call.require_same_dtype(0, 1);
  require_result_dtype(call, DType::Fp32);
  const CastLayout layout = checked_layout(call, 2);
  Value* mask = call[2];
  if (call.dtype(0) == DType::Fp16) {
    // The mask is for the source lanes. An inactive one becomes exp(-inf - 0), which is 0.
    Value* lowest = builder.call("vf.broadcast", {builder.real(-__builtin_inf(), DType::Fp16), nullptr,
                                                  nullptr, nullptr, builder.dtype(DType::Fp16)});
    Value* minuend = emit_blend(builder, call[0], lowest, mask, nullptr);
    call[0] = emit_convert(builder, minuend, nullptr, DType::Fp32, layout, Rounding::NearestEven, false);
    call[1] = emit_convert(builder, call[1], mask, DType::Fp32, layout, Rounding::NearestEven, false);
    mask = nullptr;
  }
  Value* difference = emit_lanes(builder, {"sub", {call[0], call[1]}});
  emit_lanes(builder, {"exp_flushed", {difference}, mask, nullptr, destination(call, DType::Fp32)});
}

void bind_muls_cast(Call& call) {
  required_dtype(call);
  require_result_dtype(call, DType::Fp16);
  Value* product = emit_lanes(call.builder, {"mul", {call[0], lane_scalar(call, call[1], DType::Fp32)}});
  emit_convert(call.builder, product, call[2], DType::Fp16, checked_layout(call, 2), Rounding::NearestAway,
               std::nullopt, destination(call, DType::Fp16));
}

constexpr Param kSrc = reg("src").typed();
constexpr Param kSrc0 = reg("src0").typed();
constexpr Param kDst = reg("dst").typed();
constexpr Param kPrecision = flag("precision").defaults(false);
constexpr Params kUnary{kSrc, kPreg, kMode, kResultType};
constexpr Params kApproximate{kSrc, kPreg, kMode, kPrecision, kResultType};
constexpr Params kBinary{kSrc0, reg("src1"), kPreg, kMode, kResultType};
constexpr Params kWithScalar{reg("src src0").typed(), scalar("scalar scaler alpha"), kPreg, kMode,
                             kResultType};
constexpr Params kOntoFirst{kDst, reg("src0"), reg("src1"), kPreg, kMode, kResultType};

constexpr DTypeSet kSigned = kSignedInts | kFp16Fp32;

constexpr OpDef lanewise(std::string_view name, std::string_view summary, const Params& params,
                         DTypeSet dtypes, std::string_view lanes, void (*bind)(Call&) = bind_plain,
                         Variant variant = kZeroes) {
  OpDef op = operation(name, summary, params, dtypes, Flow::Lanewise, bind);
  op.lanes = lanes;
  op.variant = variant;
  return op;
}

constexpr OpDef kOps[] = {
    lanewise("vf.add", "`src0 + src1`. Inactive lanes become 0, or stay with `mode=MERGING`.", kBinary,
             kNumbers, "add", bind_plain, kMayMerge),
    lanewise("vf.sub", "`src0 - src1`.", kBinary, kNumbers, "sub"),
    lanewise("vf.mul", "`src0 * src1`; of integers, the low half.", kBinary, kWideIntegers | kFloats, "mul"),
    lanewise("vf.div", "`src0 / src1`. Integers truncate. Floats flush subnormals unless `precision=True`.",
             {kSrc0, reg("src1"), kPreg, kMode, kPrecision, kResultType}, kWideIntegers | kFp16Fp32, "divide",
             bind_divide),
    lanewise("vf.max", "The larger operand, or NaN if either is one. It supports `mode=MERGING`.", kBinary,
             kNumbers, "max", bind_plain, kMayMerge),
    lanewise("vf.min", "The smaller operand, or NaN if either is one. It supports `mode=MERGING`.", kBinary,
             kNumbers, "min", bind_plain, kMayMerge),
    lanewise("vf.adds", "`src + scalar`. The scalar is first converted to the register's dtype.", kWithScalar,
             kNumbers, "add"),
    lanewise("vf.subs", "`src - scalar`.", kWithScalar, kNumbers, "sub"),
    lanewise("vf.muls", "`src * scalar`.", kWithScalar, kWideIntegers | kFp16Fp32, "mul"),
    lanewise("vf.maxs", "The larger of `src` and a scalar.", kWithScalar, kNumbers, "max"),
    lanewise("vf.mins", "The smaller of `src` and a scalar.", kWithScalar, kNumbers, "min"),
    lanewise("vf.abs", "The magnitude. The most negative integer stays as it is.", kUnary, kSigned, "abs"),
    lanewise("vf.neg", "`-src`.", kUnary, kSigned, "neg"),
    lanewise("vf.relu", "`max(src, 0)`.", kUnary, kFp16Fp32 | DTypeSet{DType::Int32, DType::Int64}, "relu"),
    lanewise("vf.leaky_relu", "`src * scalar` where the sign bit is set, otherwise `src`.", kWithScalar,
             kFp16Fp32, "leaky_relu"),
    lanewise("vf.prelu", "`src * slope` where the sign bit is set, otherwise `src`.",
             {kSrc, reg("slope"), kPreg, kMode, kResultType}, kFp16Fp32, "leaky_relu"),
    lanewise("vf.exp", "The exponential. It flushes subnormals unless `precision=True`.", kApproximate,
             kFp16Fp32, "exp", bind_approximate),
    lanewise("vf.ln vf.log", "The natural logarithm. It flushes subnormals unless `precision=True`.",
             kApproximate, kFp16Fp32, "log", bind_approximate),
    lanewise("vf.log2", "`ln(src) * log2(e)`, rounded after each step.", kApproximate, kFp16Fp32, {},
             [](Call& call) { scaled_logarithm(call, std::numbers::log2e); }),
    lanewise("vf.log10", "`ln(src) * log10(e)`, rounded after each step.", kApproximate, kFp16Fp32, {},
             [](Call& call) { scaled_logarithm(call, std::numbers::log10e); }),
    lanewise("vf.sqrt", "The square root. It flushes subnormals unless `precision=True`.", kApproximate,
             kFp16Fp32, "sqrt", bind_approximate),
    lanewise("vf.truncate", "Rounds to an integral value of the same dtype, by default toward zero.",
             {kSrc, kPreg, kMode, option<VFRoundMode>("round_mode").optional(), kResultType}, kFloats, {},
             bind_truncate),
    lanewise("vf.abs_sub", "`abs(src0 - src1)`.", kBinary, kFp16Fp32 | DTypeSet{DType::Int64}, "abs_sub"),
    lanewise("vf.axpy", "`src * scalar + old`, rounded once. `old` is what the assigned register held.",
             kWithScalar, kFp16Fp32, {}, bind_accumulating, kAddsToTarget),
    lanewise("vf.mul_add_dst", "`src0 * src1 + old`, rounded once. `old` is what the assigned register held.",
             kBinary, kWideIntegers | kFloats, {}, bind_accumulating, kAddsToTarget),
    lanewise("vf.mul_dst_add", "`old * src0 + src1`, rounded once. `old` is what the assigned register held.",
             kBinary, kFloats, {}, bind_accumulating, kScalesTarget),
    lanewise("vf.axpy_acc", "`src * scalar + dst`, rounded once.",
             {kDst, reg("src"), scalar("scalar"), kPreg, kMode, kResultType}, kFp16Fp32, {},
             bind_accumulating, kAddsToTarget),
    lanewise("vf.mul_add_dst_acc", "`src0 * src1 + dst`, rounded once.", kOntoFirst, kWideIntegers | kFloats,
             {}, bind_accumulating, kAddsToTarget),
    lanewise("vf.mul_dst_add_acc", "`dst * src0 + src1`, rounded once.", kOntoFirst, kFloats, {},
             bind_accumulating, kScalesTarget),
    lanewise("vf.exp_sub",
             "`exp(src0 - src1)` in FP32. Of FP16 sources it takes the even lanes, or with `layout=ONE` the "
             "odd ones.",
             {reg("src0 src").typed(), reg("src1 max_val"), kPreg, kLayout, kResultType}, kFp16Fp32, {},
             bind_exp_sub),
    lanewise("vf.muls_cast",
             "`src * scalar` as FP16, with ties away from zero, in the even lanes or with `layout=ONE` the "
             "odd ones.",
             {kSrc, scalar("scalar"), kPreg, kResultType, kLayout}, {DType::Fp32}, {}, bind_muls_cast),
    {.name = "vf.check_divisor",
     .domain = Domain::Registers,
     .params = {reg("divisor"), ignores("preg", Takes::Mask)},
     .traits = Trait::Internal | Trait::OnlyObserved,
     .run = check_divisor},
};

const OpFamily kFamily{"vf", "Arithmetic", kOps};

}  // namespace
}  // namespace pypto::vf
