#include "jit/casts.h"

#include "jit/lanes.h"
#include "jit/rare_values.h"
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

// The CPU can widen FP16, which has room for each of these formats. The codes are sign-extended.
Floats decoded_through_fp16(const Symbol<int16_t>& codes, DType dtype) {
  const FloatFormat format = float_format(dtype);
  const auto shift = static_cast<int16_t>(10 - format.mantissa_bits);
  const auto magnitudes = static_cast<int16_t>((1 << format.sign_position) - 1);
  auto half = (codes << shift) & static_cast<int16_t>(0x8000 | magnitudes << shift);
  if (dtype == DType::Fp8E4M3) half = select((codes & magnitudes) == magnitudes, -1, half);
  return Floats(widened(half.operand, DType::Fp16)) * static_cast<float>(1 << (15 - format.bias));
}

// Integers of up to 24 bits need no rounding.
Operand from_integers(Emitter& e, const Operand& lanes, bool has_sign, Rounding rounding) {
  const int size = bits(lanes.element());
  const bool is_native = size <= 16 || rounding == Rounding::NearestEven;
  const auto rounded = [&] {
    if (is_native) return e.cast(has_sign ? "sitofp" : "uitofp", lanes, Element::F32);
    return lanes::float_from_integer(Symbol<int64_t>(e.resize(lanes, Element::I64, true)),
                                     RoundingRule(rounding))
        .operand;
  };
  if ((is_native && size <= 32) || !has_sign || !is_worth_testing(lanes)) return rounded();
  const Operand biased = e.binary("add", lanes, constant(lanes.shape, 1U << 24));
  const Operand merged =
      by_halves(biased, 4, [&](const Operand& a, const Operand& b) { return e.binary("or", a, b); });
  return unless(e.any(e.compare("uge", merged, constant(merged.shape, 1U << 25))),
                e.cast("sitofp", e.resize(lanes, Element::I32, true), Element::F32), rounded);
}

// Its NaNs are loose.
Floats decoded(Emitter& e, const Operand& lanes, const Cast& cast) {
  if (kFloats.contains(cast.from)) return Floats(widened(lanes, cast.from));
  if (is_integer(cast.from)) {
    const Rounding rounding = cast.to == DType::Fp32 ? cast.rounding : Rounding::Odd;
    return Floats(from_integers(e, lanes, is_signed(cast.from), rounding));
  }
  const auto codes = [&] { return Codes(e.resize(lanes, Element::I32, false)); };
  if (cast.from == DType::Hf8) return lanes::decode_hifloat8(codes());
  if (cast.from == DType::Fp8E8M0) return lanes::decode_exponent(codes(), cast.to);
  return decoded_through_fp16(Symbol<int16_t>(e.resize(lanes, Element::I16, true)), cast.from);
}

Operand integral(const Operand& floats, Rounding rounding) {
  const LaneKernel& kernel = lane_kernel(kIntegralNames[static_cast<size_t>(rounding)], DType::Fp32);
  // Without the fence LLVM rounds a widened FP16 in `half`, one lane at a time.
  const Operand fenced = Emitter::current().intrinsic("arithmetic.fence", {floats});
  return find_inline_lanes(kernel)->emit(DType::Fp32, std::span(&fenced, 1));
}

Operand encoded_integers(const Floats& x, const Cast& cast) {
  const Floats whole(integral(x.operand, cast.rounding));
  const IntegerRange range(cast.to, cast.overflow);
  return bits(cast.to) == 64 ? lanes::encode_integer<uint64_t>(whole, range).operand
                             : lanes::encode_integer<uint32_t>(whole, range).operand;
}

// Floats that an INT32 can hold go through one.
Operand to_integers(Emitter& e, const Floats& x, const Cast& cast) {
  if (!is_worth_testing(x.operand) || cast.to == DType::UInt64 || cast.to == DType::UInt32)
    return e.resize(encoded_integers(x, cast), element_of(cast.to), false);
  const Shape words{Element::I32, x.operand.lanes()};
  const Operand fenced = e.intrinsic("arithmetic.fence", {x.operand});
  const Operand usual = cast.rounding == Rounding::NearestEven
                            ? e.intrinsic("lrint", {words, fenced.shape}, &words, {fenced})
                            : e.cast("fptosi", integral(x.operand, cast.rounding), Element::I32);
  const bool is_wide = cast.to == DType::Int64;
  const Operand all =
      unless(reaches(x.operand, 0x1p31F), is_wide ? e.resize(usual, Element::I64, true) : usual,
             [&] { return encoded_integers(x, cast); });
  return is_wide ? all : between_integers(e, all, {DType::Int32, cast.to, cast.rounding, cast.overflow});
}

// What a code would mean if the format's exponent had no end.
float magnitude_of(uint32_t code, const FloatFormat& format) {
  return std::bit_cast<float>((code << (23 - format.mantissa_bits)) + ((127 - format.bias) << 23));
}

// NaNs, and what overflows, become the floats that `nearest_codes` turns into their codes.
Floats with_stand_ins(const Floats& x, const Cast& cast) {
  if (kHalves.contains(cast.to) && (kInt8s.contains(cast.from) || bits(cast.from) == 4)) return x;
  const FloatFormat format = float_format(cast.to);
  const bool saturates = cast.overflow != Overflow::Plain;
  const float limit = magnitude_of(saturates ? format.largest : format.infinity, format);
  const float nan = cast.to == DType::Fp16 ? lanes::kNan : magnitude_of(format.nan, format);
  // The CPU's conversions overflow by themselves, unless a tie is to be broken first.
  const bool needs_limit = saturates || !(cast.to == DType::Bf16 ||
                                          (cast.to == DType::Fp16 && cast.rounding == Rounding::NearestEven));
  const auto each = [&] {
    const Floats number = needs_limit ? lanes::clamped(x, -limit, limit) : x;
    return select(x != x, cast.overflow == Overflow::Saturate || format.nan == 0 ? 0.0F : nan, number)
        .operand;
  };
  if (!is_worth_testing(x.operand)) return Floats(each());
  // A quantiser's largest value may come out a little above the format's.
  const auto last_tie = std::bit_cast<float>(std::bit_cast<uint32_t>(magnitude_of(format.largest, format)) +
                                             (1U << (22 - format.mantissa_bits)));
  return Floats(unless(needs_limit ? reaches(x.operand, last_tie) : has_nan(x.operand), x.operand, each));
}

// In the low bits of each lane.
Operand nearest_codes(const Floats& x, const Cast& cast) {
  const bool is_away = RoundingRule(cast.rounding).away != 0;
  const Codes raw = bits_as<uint32_t>(x);
  if (cast.to == DType::Bf16)
    return ((is_away ? raw + 0x8000U : raw + 0x7FFFU + ((raw >> 16U) & 1U)) >> 16U).operand;
  // Setting a float's last bit moves nothing but a tie.
  const Floats nudged = is_away ? bits_as<float>(raw | 1U) : x;
  if (cast.to == DType::Fp16) return narrowed(nudged.operand, cast.to);
  // A sum with a far larger power of two rounds, and counts steps in its last bits. Those start at the code
  // of the exponent.
  const FloatFormat format = float_format(cast.to);
  const uint32_t dropped = 23 - format.mantissa_bits;
  const uint32_t first_normal = (128 - format.bias) << 23;
  const Codes exponent(
      Emitter::current().intrinsic("umax", {(raw & 0x7F800000U).operand, i32(first_normal)}));
  const Codes power = exponent + (exponent >> dropped) + ((dropped << 23) - (first_normal >> dropped));
  const Codes code = bits_as<uint32_t>(fabs(nudged) + bits_as<float>(power));
  return (code | ((raw >> 31U) << format.sign_position)).operand;
}

// In the low bits of each lane.
Operand encoded(const Floats& x, const Cast& cast) {
  const RoundingRule rule(cast.rounding);
  if (cast.to == DType::Hf8) return lanes::encode_hifloat8(x, cast).operand;
  if (cast.to == DType::Fp8E8M0) return lanes::encode_exponent(x, cast.overflow).operand;
  if ((rule.to_even | rule.away) != 0) return nearest_codes(with_stand_ins(x, cast), cast);
  return lanes::encode_float(x, float_format(cast.to), rule, cast.overflow).operand;
}

}  // namespace

Operand cast_lanes(const Operand& lanes, const Cast& cast) {
  Emitter& e = Emitter::current();
  if (is_integer(cast.from) && is_integer(cast.to)) return between_integers(e, lanes, cast);
  if (cast.from == DType::Fp32 && cast.to == DType::Fp32) return integral(lanes, cast.rounding);
  return cast_from_floats(decoded(e, lanes, cast).operand, cast);
}

Operand cast_from_floats(const Operand& floats, const Cast& cast) {
  Emitter& e = Emitter::current();
  if (cast.to == DType::Fp32) return floats;
  if (is_integer(cast.to)) return to_integers(e, Floats(floats), cast);
  return e.resize(encoded(Floats(floats), cast), element_of(cast.to), false);
}

}  // namespace pypto::jit
