#include "jit/casts.h"

#include "jit/lanes.h"
#include "jit/symbol.h"
#include "numeric/lanes/cast.h"

namespace pypto::jit {
namespace {

using Floats = Symbol<float>;
using Codes = Symbol<uint32_t>;

Operand between_integers(Emitter& e, Operand lanes, const Cast& cast) {
  if (cast.overflow != Overflow::Plain) {
    const IntegerRange source(cast.from, cast.overflow);
    const IntegerRange limit(cast.to, cast.overflow);
    if (limit.lowest > source.lowest)
      lanes = e.intrinsic("smax", {lanes, constant(lanes.shape, limit.lowest)});
    if (limit.highest < source.highest) {
      lanes =
          e.intrinsic(is_signed(cast.from) ? "smin" : "umin", {lanes, constant(lanes.shape, limit.highest)});
    }
  }
  return e.resize(lanes, element_of(cast.to), is_signed(cast.from));
}

// Its NaNs are loose.
Floats decoded(Emitter& e, const Operand& lanes, const Cast& cast) {
  if (kFloats.contains(cast.from)) return Floats(widened(lanes, cast.from));
  if (is_integer(cast.from)) {
    const Rounding rounding = cast.to == DType::Fp32 ? cast.rounding : Rounding::Odd;
    if (bits(cast.from) > 16 && rounding != Rounding::NearestEven) {
      return lanes::float_from_integer(Symbol<int64_t>(e.resize(lanes, Element::I64, true)),
                                       RoundingRule(rounding));
    }
    return Floats(e.cast(is_signed(cast.from) ? "sitofp" : "uitofp", lanes, Element::F32));
  }
  const Codes codes(e.resize(lanes, Element::I32, false));
  if (cast.from == DType::Hf8) return lanes::decode_hifloat8(codes);
  if (cast.from == DType::Fp8E8M0) return lanes::decode_exponent(codes, cast.to);
  return lanes::decode_float(codes, float_format(cast.from));
}

Operand integral(const Operand& floats, Rounding rounding) {
  const LaneKernel& kernel = lane_kernel(kIntegralNames[static_cast<size_t>(rounding)], DType::Fp32);
  return find_inline_lanes(kernel)->emit(DType::Fp32, std::span(&floats, 1));
}

Operand encoded_integers(const Floats& x, const Cast& cast) {
  const Floats whole(integral(x.operand, cast.rounding));
  const IntegerRange range(cast.to, cast.overflow);
  return bits(cast.to) == 64 ? lanes::encode_integer<uint64_t>(whole, range).operand
                             : lanes::encode_integer<uint32_t>(whole, range).operand;
}

// In the low bits of each lane.
Operand encoded(const Floats& x, const Cast& cast) {
  const RoundingRule rule(cast.rounding);
  if (is_integer(cast.to)) return encoded_integers(x, cast);
  if (kHalves.contains(cast.to) && (rule.to_even | rule.away) != 0) {
    const Floats nudged = rule.away != 0 ? lanes::with_ties_broken(x, rule) : canonical_nan(x);
    return narrowed(
        (cast.overflow == Overflow::Plain ? nudged : lanes::within_half(nudged, cast.to, cast.overflow))
            .operand,
        cast.to);
  }
  if (cast.to == DType::Hf8) return lanes::encode_hifloat8(x, cast).operand;
  if (cast.to == DType::Fp8E8M0) return lanes::encode_exponent(x, cast.overflow).operand;
  return lanes::encode_float(x, float_format(cast.to), rule, cast.overflow).operand;
}

}  // namespace

Operand cast_lanes(const Operand& lanes, const Cast& cast) {
  Emitter& e = Emitter::current();
  if (is_integer(cast.from) && is_integer(cast.to)) return between_integers(e, lanes, cast);
  if (cast.from == DType::Fp32 && cast.to == DType::Fp32) return integral(lanes, cast.rounding);
  const Floats number = decoded(e, lanes, cast);
  return cast.to == DType::Fp32 ? number.operand
                                : e.resize(encoded(number, cast), element_of(cast.to), false);
}

}  // namespace pypto::jit
