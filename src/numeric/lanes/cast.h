// The steps of `cast_array`, for one lane. Every float format is a subset of FP32, so a conversion
// decodes to a float, which is exact, and encodes from it, which rounds.
//
// Plain C++ arguments are the same for all lanes. Codes of every width travel as UINT32.
#pragma once

#include "numeric/cast.h"
#include "numeric/lanes/conversion.h"
#include "numeric/lanes/vector.h"

namespace pypto {

// A format laid out as in IEEE 754. The codes are those of positive values.
struct FloatFormat {
  uint32_t sign_position;
  uint32_t mantissa_bits;
  uint32_t bias;
  uint32_t largest;   // the last finite code
  uint32_t infinity;  // or what stands in for it
  uint32_t nan;       // likewise
};

constexpr FloatFormat float_format(DType dtype) {
  switch (dtype) {
    case DType::Fp16: return {15, 10, 15, 0x7BFF, 0x7C00, 0x7FFF};
    case DType::Bf16: return {15, 7, 127, 0x7F7F, 0x7F80, 0x7FFF};
    case DType::Fp8E4M3: return {7, 3, 7, 0x7E, 0x7F, 0x7F};
    case DType::Fp8E5M2: return {7, 2, 15, 0x7B, 0x7C, 0x7F};
    case DType::Fp4E1M2: return {3, 2, 1, 7, 7, 0};
    default: return {3, 1, 1, 7, 7, 0};  // E2M1
  }
}

// A rounding mode as numbers, so that one loop serves them all.
struct RoundingRule {
  [[gnu::always_inline]] constexpr explicit RoundingRule(Rounding mode)
      : to_even(mode == Rounding::NearestEven ? 1 : 0),
        away(mode == Rounding::NearestAway || mode == Rounding::Hybrid ? 1 : 0),
        to_odd(mode == Rounding::Odd ? 1 : 0),
        positives_grow(to_even + away != 0 || mode == Rounding::Up ? ~0U : 0),
        negatives_grow(to_even + away != 0 || mode == Rounding::Down ? ~0U : 0) {}

  uint32_t to_even;
  uint32_t away;
  uint32_t to_odd;
  uint32_t positives_grow;  // all ones if a magnitude can be rounded up
  uint32_t negatives_grow;
};

// An integer dtype's extremes, and the floats that give them.
struct IntegerRange {
  [[gnu::always_inline]] constexpr IntegerRange(DType dtype, Overflow overflow)
      : highest(~uint64_t{0} >> (64 - bits(dtype) + (is_signed(dtype) ? 1 : 0))),
        lowest(is_signed(dtype) ? -static_cast<int64_t>(highest) - 1 : 0),
        too_high(overflow == Overflow::Plain ? kInfinity : 2.0F * static_cast<float>((highest >> 1) + 1)),
        too_low(overflow == Overflow::Plain ? -kInfinity : static_cast<float>(lowest)) {}

  uint64_t highest;
  int64_t lowest;
  float too_high;
  float too_low;
};

namespace lanes {
inline namespace PYPTO_ISA {

constexpr float kNan = std::bit_cast<float>(0x7FFFFFFFU);

// `magnitude` without its low `count` bits, of which there is at least one. `grows` is from the rule.
template <class U>
PYPTO_INLINE U rounded_off(U magnitude, U count, U grows, const RoundingRule& rule) {
  const U dropped = (U(1) << count) - 1;
  const U bias = ((dropped >> (rule.to_even | rule.away)) & grows) + ((magnitude >> count) & rule.to_even);
  const U sticky = select((magnitude & dropped) != 0, U(rule.to_odd), 0);
  return ((magnitude + bias + rule.away) >> count) | sticky;
}

template <class V>
PYPTO_INLINE auto encode_float(V x, const FloatFormat& format, const RoundingRule& rule, Overflow overflow) {
  using U = typename V::template As<uint32_t>;
  const U sign = bits_as<uint32_t>(x) >> 31U;
  const U magnitude = bits_as<uint32_t>(fabs(x));
  // Below the format's smallest normal, each step of the exponent drops one more bit.
  const uint32_t first_normal = 128 - format.bias;
  const U exponent = clamped(magnitude >> 23U, 1, first_normal);
  const U count = clamped(U(23 - format.mantissa_bits + first_normal) - exponent, 0, 30);
  const U grows = select(sign != 0, U(rule.negatives_grow), rule.positives_grow);
  const U code = rounded_off(magnitude - ((exponent - 1) << 23U), count, grows, rule);

  const uint32_t infinity = overflow == Overflow::Plain ? format.infinity : format.largest;
  const U beyond = select((grows != 0) | (fabs(x) == kInfinity), U(infinity), format.largest);
  const U result = select(code > format.largest, beyond, code) | (sign << format.sign_position);
  return select(x != x, overflow == Overflow::Saturate ? 0 : format.nan, result);
}

template <class U>
PYPTO_INLINE auto decode_float(U code, const FloatFormat& format) {
  const U magnitude = code & ((1U << format.sign_position) - 1);
  const auto normal =
      bits_as<float>((magnitude << (23 - format.mantissa_bits)) + ((127 - format.bias) << 23));
  const float step = std::bit_cast<float>((128 - format.bias - format.mantissa_bits) << 23);
  const auto subnormal = convert<float>(bits_as<int32_t>(magnitude)) * step;
  const auto finite = select(magnitude < (1U << format.mantissa_bits), subnormal, normal);
  const auto value = select(magnitude > format.largest, kInfinity, finite);
  const uint32_t last_number = format.infinity == format.nan ? format.largest : format.infinity;
  const U sign = (code >> format.sign_position) << 31U;
  return select(magnitude > last_number, kNan, bits_as<float>(bits_as<uint32_t>(value) | sign));
}

// Two steps that let the CPU's own conversion to FP16 or BF16, which rounds ties to even and overflows,
// do the rest. Setting a float's last bit moves nothing but a tie.
template <class V>
PYPTO_INLINE V with_ties_broken(V x, const RoundingRule& rule) {
  const V nudged = bits_as<float>(bits_as<uint32_t>(x) | rule.away);
  return select(x != x, kNan, select(fabs(x) == kInfinity, x, nudged));
}
template <class V>
PYPTO_INLINE V within_half(V x, DType half, Overflow overflow) {
  const float largest = half == DType::Fp16 ? 65504.0F : 0x1.FEp127F;
  return select(x != x, overflow == Overflow::Saturate ? 0.0F : kNan, clamped(x, -largest, largest));
}

// HiFloat8 spends fewer bits on the mantissa the further the exponent is from 0. Hybrid rounding
// takes its threshold from the source's last bits, so it must know the source.
template <class V>
PYPTO_INLINE auto encode_hifloat8(V x, const Cast& cast) {
  using I = typename V::template As<int32_t>;
  const I magnitude = bits_as<int32_t>(select(fabs(x) < 65536.0F, fabs(x), 65536.0F));
  const I exponent = (magnitude >> 23) - 127;
  const I distance = Absolute::apply(exponent);
  const I count = select(distance < 4, 20, select(distance < 8, 21, select(distance < 16, I(22), 23)));

  const bool from_half = cast.from == DType::Fp16;
  const I half_last_bit = ((magnitude | 0x800000) >> clamped(I(-1) - exponent, 13, 23)) & 1;
  const I threshold = select(I(from_half ? 1 : 0) != 0, (half_last_bit * 2 + 1) << 12, magnitude & 0x3FFF);
  const I hybrid_from = cast.rounding == Rounding::Hybrid ? 4 : 256;
  // Just below the smallest value, 2^-22, the leading one is dropped too.
  const I dropped = select(exponent == -23, (magnitude >> 10) | 0x2000, magnitude >> (count - 14)) & 0x3FFF;
  const I up = convert<int32_t>(dropped >= select(distance >= hybrid_from, threshold, 0x2000));
  const I rounded = ((magnitude >> count) + up) << count;

  const I e = (rounded >> 23) - 127;
  const I a = Absolute::apply(e);
  const I s = select(e < 0, I(0x10), 0);
  const I m = (rounded >> 20) & 7;
  const I near = select(a == 0, m | 0x08, select(a == 1, m | 0x10 | (s >> 1), m | 0x20 | s | ((a & 1) << 3)));
  const I far = select(a < 8, (m >> 1) | 0x40 | s | ((a & 3) << 2), (m >> 2) | 0x60 | s | ((a & 7) << 1));
  const I finite = select(e < -15, clamped(e + 23, 0, 7), select(a < 4, near, far));
  const I code = select(rounded > 0x47000000, cast.overflow == Overflow::Plain ? 0x6F : 0x6E, finite);
  const I result = select((x < 0.0F) & (code != 0), code | 0x80, code);
  return bits_as<uint32_t>(select(x != x, cast.overflow == Overflow::Saturate ? 0 : 0x80, result));
}

template <class U>
PYPTO_INLINE auto decode_hifloat8(U code) {
  const auto c = bits_as<int32_t>(code & 0x7FU);
  const auto near = select(c >= 0x20, ((c >> 3) & 1) + 2, c >> 4);
  const auto a = select(c >= 0x60, ((c >> 1) & 7) + 8, select(c >= 0x40, ((c >> 2) & 3) + 4, near));
  const auto is_small = (c & select(c >= 0x20, decltype(c)(0x10), 0x08)) != 0;
  const auto e = select(c < 8, c - 23, select(is_small, -a, a));
  const auto m = select(c >= 0x60, c << 2, select(c >= 0x40, c << 1, select(c < 8, 0, c))) & 7;
  const auto raw = select(c == 0x6F, 0x7F800000, ((e + 127) << 23) | (m << 20));
  const auto value = bits_as<float>(bits_as<uint32_t>(raw) | ((code >> 7U) << 31U));
  return select(code == 0x80U, kNan, select(code == 0U, 0.0F, value));
}

// E8M0 is the exponent field alone.
template <class V>
PYPTO_INLINE auto encode_exponent(V x, Overflow overflow) {
  const auto field = clamped(bits_as<uint32_t>(fabs(x)) >> 23U, 0, 0xFE);
  return select(x != x, overflow == Overflow::Saturate ? 0U : 0xFFU, field);
}

// Code 0 means 2^-127, but the device's conversion to BF16 only moves the bits.
template <class U>
PYPTO_INLINE auto decode_exponent(U code, DType to) {
  const auto value = select(code == 0U, to == DType::Bf16 ? 0.0F : 0x1p-127F, bits_as<float>(code << 23U));
  return select(code == 0xFFU, kNan, value);
}

// An integral float with the sign of `x`.
template <Rounding Mode>
struct Integral : Unary<Arithmetic> {
  static constexpr std::string_view kName = kIntegralNames[static_cast<size_t>(Mode)];
  static constexpr DTypeSet kDTypes = kFloats;
  template <class V>
  PYPTO_INLINE static V apply(V x) {
    if constexpr (Mode == Rounding::NearestEven) return rint(x);
    else if constexpr (Mode == Rounding::NearestAway) return trunc(x + copy_sign(V(0x1.FFFFFEp-2F), x));
    else if constexpr (Mode == Rounding::Down) return floor(x);
    else if constexpr (Mode == Rounding::Up) return ceil(x);
    else return trunc(x);
  }
};

// An integral float as an integer, in the unsigned type `To` of its width.
template <class To, class V>
PYPTO_INLINE auto encode_integer(V x, const IntegerRange& range) {
  using Wide = std::conditional_t<sizeof(To) == 8, int64_t, int32_t>;
  constexpr float kModulus = sizeof(To) == 8 ? 0x1p64F : 0x1p32F;
  const V rest = x - rint(x * (1.0F / kModulus)) * kModulus;
  const V inside = select(rest < kModulus / 2, rest, select(x != x, V(0.0F), -kModulus / 2));
  const auto low_bits = select(x >= range.too_high, static_cast<Wide>(range.highest), convert<Wide>(inside));
  return convert<To>(select(x <= range.too_low, static_cast<Wide>(range.lowest), low_bits));
}

template <class V>
PYPTO_INLINE auto float_from_integer(V x, const RoundingRule& rule) {
  using U = typename V::template As<uint64_t>;
  const auto wide = double_with_sticky_bit(x);
  const U grows = select(wide < 0.0, U(rule.negatives_grow), rule.positives_grow);
  const U kept = rounded_off(bits_as<uint64_t>(wide), U(29), grows, rule);
  return convert<float>(bits_as<double>(kept << 29U));
}

using IntegralLanes =
    LaneList<Integral<Rounding::NearestEven>, Integral<Rounding::NearestAway>, Integral<Rounding::Down>,
             Integral<Rounding::Up>, Integral<Rounding::TowardZero>>;

}  // namespace PYPTO_ISA
}  // namespace lanes
}  // namespace pypto
