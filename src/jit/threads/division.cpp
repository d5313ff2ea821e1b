#include "jit/threads/division.h"

#include "jit/lanes.h"

namespace pypto::jit {
namespace {

constexpr int64_t kMaxNarrowDivisor = int64_t{1} << 30;

Operand apply(ScalarFunction function, DType dtype, const Operand& a, const Operand& b) {
  return find_inline_lanes(lane_kernel(function, dtype))->emit(dtype, std::array{a, b});
}

Operand first_lane(Warp& warp) { return warp.e.cast("zext", warp.lowest_lane(warp.mask()), Element::I64); }

// On scalars.
Operand apply_in_lane(Warp& warp, ScalarFunction function, const Instr& instr, const Operand& lane) {
  const Operand dividend = warp.e.binary("add", warp.base(*instr.args[0]), lane);
  const bool is_unsigned =
      warp.analysis.range_at(instr, 0).low >= 0 && warp.analysis.range_at(instr, 1).low >= 0;
  return apply(function, is_unsigned ? DType::UInt64 : DType::Int64, dividend, warp.base(*instr.args[1]));
}

class Division {
 public:
  Division(Warp& warp, const Instr& instr)
      : warp_(warp),
        e_(warp.e),
        instr_(instr),
        dividend_(*instr.args[0]),
        divisor_(*instr.args[1]),
        function_(scalar_function(instr)) {}

  void emit(DType dtype) {
    const Interval dividends = warp_.analysis.range_at(instr_, 0);
    const Interval divisors = warp_.analysis.range_at(instr_, 1);
    if (cut_of(function_, divisors) != 0 && is_power_of_two(divisors.low) && divisor_.is_constant())
      return by_lane_function(dtype);
    const bool is_uniform = warp_.form(divisor_) == Form::Uniform && divisor_.dtype() != DType::UInt64;
    const bool is_enabled = Target::enables("division");
    if (is_enabled && warp_.analysis.divides_consecutive(instr_) && dividends.within({-kFarAway, kFarAway}) &&
        attempt(divisors, {kWarpSize, kMaxNarrowDivisor}, [&] { from_first_lane(); }))
      return;
    // LLVM multiplies by the reciprocal of a constant.
    if (divisor_.is_constant() && bits(dtype) == 32) return finish([&] { by_lane_function(dtype); });
    const Interval narrow = dividends.fits(DType::Int32)
                                ? Interval{dividends.low > INT32_MIN ? INT32_MIN : 0, INT32_MAX}
                                : Interval::of(DType::UInt32);
    const bool is_narrow = dividends.fits(DType::Int32) || dividends.fits(DType::UInt32);
    if (is_enabled && is_narrow && (is_uniform || divisors.within(narrow)) &&
        attempt(divisors, narrow, [&] { in_doubles(dividends.fits(DType::Int32)); }))
      return;
    warp_.declined(instr_, "division", {"operands that may need 64 bits are divided thread by thread"});
    finish([&] { lane_by_lane(); });
  }

 private:
  static bool is_power_of_two(Wide number) { return (number & (number - 1)) == 0; }

  template <class Emit>
  void finish(const Emit& emit) {
    emit();
    e_.place(done_);
  }

  // Emits a way that needs the divisor in `wanted`. True if that is certain, and so nothing more is needed.
  template <class Emit>
  bool attempt(const Interval& divisors, const Interval& wanted, const Emit& emit) {
    if (divisors.high < wanted.low || divisors.low > wanted.high) return false;
    warp_.applied(instr_, "division", {"one division serves a whole vector"});
    if (divisors.within(wanted)) {
      finish(emit);
      return true;
    }
    const Label otherwise = e_.label();
    const Operand above = e_.binary("sub", warp_.base(divisor_), i64(static_cast<int64_t>(wanted.low)));
    e_.jump_if(e_.compare("ugt", above, i64(static_cast<int64_t>(wanted.high - wanted.low))), otherwise);
    emit();
    e_.jump(done_);
    e_.place(otherwise);
    return false;
  }

  void by_lane_function(DType dtype) {
    const Element element = element_of(dtype);
    warp_.set(*instr_.results[0],
              apply(function_, dtype, warp_.get(dividend_, element), warp_.get(divisor_, element)));
  }

  // Consecutive numbers pass at most one multiple of a divisor that is no less than a warp.
  void from_first_lane() {
    const Operand first = warp_.base(dividend_);
    const Operand divisor = warp_.base(divisor_);
    const Operand quotient = apply(ScalarFunction::FloorDivide, DType::Int64, first, divisor);
    const Operand remainder = e_.binary("sub", first, e_.binary("mul", quotient, divisor));
    const Operand narrow = e_.resize(divisor, Element::I32, false);
    const Operand remainders = e_.binary("add", e_.resize(remainder, Element::I32, false),
                                         constant_vector(Element::I32, sequence(warp_.width)));
    const Value& result = *instr_.results[0];
    if (function_ == ScalarFunction::Modulo)
      return warp_.set(result, e_.intrinsic("umin", {remainders, e_.binary("sub", remainders, narrow)}));
    const Element element = warp_.slot(result).shape.element;
    warp_.set(result, e_.binary("sub", e_.resize(quotient, element, false),
                                e_.resize(e_.compare("sge", remainders, narrow), element, true)));
  }

  // A double's quotient of two 32-bit integers never rounds up to a whole number.
  void in_doubles(bool is_signed) {
    const Operand a = warp_.get(dividend_, Element::I32);
    const Operand b = warp_.get(divisor_, Element::I32);
    const char* const widen = is_signed ? "sitofp" : "uitofp";
    const Operand exact = e_.binary("fdiv", e_.cast(widen, a, Element::F64), e_.cast(widen, b, Element::F64));
    const Operand rounded =
        e_.cast(is_signed ? "fptosi" : "fptoui", e_.intrinsic("floor", {exact}), Element::I32);
    const Operand quotient = e_.emit(rounded.shape, {"freeze ", rounded});
    const Operand result =
        function_ == ScalarFunction::Modulo ? e_.binary("sub", a, e_.binary("mul", quotient, b)) : quotient;
    const Operand defined = e_.select(e_.compare("eq", b, constant(b.shape, 0)), i32(0), result);
    warp_.set(*instr_.results[0],
              e_.resize(defined, warp_.slot(*instr_.results[0]).shape.element, is_signed));
  }

  // As a loop, where LLVM would write out all 32.
  void lane_by_lane() {
    const DType dtype = instr_.lanes->dtype;
    const Warp::LaneArray a = warp_.lane_array(warp_.get(dividend_));
    const Warp::LaneArray b = warp_.lane_array(warp_.get(divisor_));
    warp_.set(*instr_.results[0], warp_.map_lanes(element_of(dtype), [&](const Operand& lane) {
      return apply(function_, dtype, a(lane), b(lane));
    }));
  }

  Warp& warp_;
  Emitter& e_;
  const Instr& instr_;
  const Value& dividend_;
  const Value& divisor_;
  const ScalarFunction function_;
  const Label done_ = e_.label();
};

}  // namespace

void emit_split_division(Warp& warp, const Instr& instr) {
  const Operand lane = first_lane(warp);
  const Operand result = apply_in_lane(warp, scalar_function(instr), instr, lane);
  warp.set(*instr.results[0],
           warp.form(*instr.results[0]) == Form::Affine ? warp.e.binary("sub", result, lane) : result);
}

Operand lanes_with_first_quotient(Warp& warp, const Instr& instr) {
  Emitter& e = warp.e;
  const Operand lane = first_lane(warp);
  // A divisor that is not positive leaves no more than 0, and so takes the lanes one by one.
  const Operand left =
      e.binary("sub", warp.base(*instr.args[1]), apply_in_lane(warp, ScalarFunction::Modulo, instr, lane));
  Operand count = e.intrinsic("smax", {e.intrinsic("smin", {left, i64(kWarpSize)}), i64(1)});
  if (!warp.analysis.range_at(instr, 0).within({-kFarAway, kFarAway})) {
    const Operand before_wrapping =
        e.binary("sub", i64(INT64_MAX), e.binary("add", warp.base(*instr.args[0]), lane));
    count = e.binary("add", e.intrinsic("umin", {e.binary("sub", count, i64(1)), before_wrapping}), i64(1));
  }
  return e.invert(e.resize(e.binary("shl", i64(-1), e.binary("add", lane, count)), Element::I32, false));
}

void emit_division(Warp& warp, const Instr& instr, DType dtype) { Division(warp, instr).emit(dtype); }

}  // namespace pypto::jit
