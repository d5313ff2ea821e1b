// The common functions of `pl.simt`. They work in float64 to about 33 bits, so an FP32 result is
// within 1 ulp and a 16-bit one is correctly rounded.
#pragma once

#include <numbers>

#include "numeric/lane_function.h"

namespace pypto::lanes {
inline namespace PYPTO_ISA {

// Coefficients from the constant term up.
template <class D, class... Rest>
PYPTO_INLINE D polynomial(D x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) return first;
  else return fma(polynomial(x, rest...), x, first);
}

// 2^t - less, without cancellation where `less` is 1.
template <class D>
PYPTO_INLINE D power_of_two(D t, double less = 0.0) {
  constexpr double kShift = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  const D clamped = select(t < -300.0, -300.0, select(t > 300.0, 300.0, t));
  const D shifted = clamped + kShift;
  const D r = clamped - (shifted - kShift);
  const D scale = bits_as<double>((bits_as<uint64_t>(shifted) + 1023U) << 52U);
  const D excess = r * polynomial(r, 0x1.62e42fefa39efp-1, 0x1.ebfbe045f4d3cp-3, 0x1.c6b08d883dca1p-5,
                                  0x1.3b2a1b7152befp-7, 0x1.5d879ead06a82p-10, 0x1.443fffc90db59p-13,
                                  0x1.00a581594758ep-16);
  return fma(scale, excess, scale - less);
}

// log2(x) * unit
template <class D>
PYPTO_INLINE D logarithm(D x, double unit) {
  constexpr uint64_t kRootHalf = 0x3FE6A09E667F3BCD;
  constexpr double kInfinite = std::numeric_limits<double>::infinity();
  // x = 2^e * m, with m between sqrt(1/2) and sqrt(2).
  const auto raw = bits_as<uint64_t>(x);
  const auto biased = (raw + (std::bit_cast<uint64_t>(1.0) - kRootHalf)) >> 52U;
  const D e = bits_as<double>(biased | std::bit_cast<uint64_t>(0x1p52)) - (0x1p52 + 1023);
  const D m = bits_as<double>(raw - ((biased - 1023U) << 52U));
  const D s = (m - 1.0) / (m + 1.0);
  const D natural = s * polynomial(s * s, 0x1.0000000004a54p+1, 0x1.555554da5e138p-1, 0x1.999a9d6fe481cp-2,
                                   0x1.2432818d0a03fp-2, 0x1.e3b9f7b5ab79dp-3);
  const D special =
      select(x == 0.0, -kInfinite, select(x < 0.0, std::numeric_limits<double>::quiet_NaN(), x));
  return select((x > 0.0) & (x < kInfinite), fma(natural, std::numbers::log2e, e) * unit, special);
}

// sin(x), or cos(x), for a float of any size.
template <bool Cosine, class D>
PYPTO_INLINE D sinusoid(D x) {
  // A large float is a multiple of some 2^k, so the bits of 1/pi from 2^(1-k) up add only whole turns.
  // What is left of 1/pi is kept as a head and a tail.
  D head = 0x1.45f306dc9c883p-2;
  D tail = -0x1.6b01ec5417056p-56;
  const auto from = [&](double magnitude, double rest_head, double rest_tail) __attribute__((always_inline)) {
    head = select(fabs(x) >= magnitude, rest_head, head);
    tail = select(fabs(x) >= magnitude, rest_tail, tail);
  };
  from(0x1p44, 0x1.b727220a94fe1p-24, 0x1.d5f47d4d37703p-79);
  from(0x1p65, 0x1.1054a7f09d5f4p-43, 0x1.f534ddc0db629p-97);
  from(0x1p86, 0x1.fc2757d1f534ep-65, -0x1.1f924eb53361ep-120);
  from(0x1p107, 0x1.7d1f534ddc0dbp-85, 0x1.8a5664f10e410p-139);
  const D half_turns = Cosine ? floor(x * head) + 1.0 : rint(x * head);
  const D r = fma(x, tail, fma(x, head, Cosine ? 0.5 - half_turns : -half_turns));
  const D value = r * polynomial(r * r, 0x1.921fb5441d334p+1, -0x1.4abbce4e0a535p+2, 0x1.466bbf59130cbp+1,
                                 -0x1.32d0f98271b30p-1, 0x1.500ba6c574137p-4, -0x1.cbb20973be31ep-8);
  return select(rint(half_turns * 0.5) == half_turns * 0.5, value, -value);
}

template <class Function>
struct InFp32 : Unary<Arithmetic>, Function {
  static constexpr DTypeSet kDTypes{DType::Fp32};
  template <class V>
  PYPTO_INLINE static V apply(V x) {
    return convert<float>(Function::of(convert<double>(x)));
  }
};

template <class Function>
struct InHalves : Unary<Arithmetic>, Function {
  static constexpr DTypeSet kDTypes = kHalves;
  template <class V>
  PYPTO_INLINE static V apply(V x) {
    return float_rounded_to_odd(Function::of(convert<double>(x)));
  }
};

namespace wide {

#define PYPTO_WIDE_FUNCTION(Name, name, ...)                \
  struct Name {                                             \
    static constexpr std::string_view kName = "simt." name; \
    template <class D>                                      \
    PYPTO_INLINE static D of(D x) {                         \
      return __VA_ARGS__;                                   \
    }                                                       \
  }

template <class D>
PYPTO_INLINE D tangent_of(D exponential_less_one) {
  return exponential_less_one / (exponential_less_one + 2.0);
}

// 1 - erfc(x), where the polynomial is log2(erfc(x)) / x up to 4. From there on the result rounds to 1.
template <class D>
PYPTO_INLINE D error_function(D x) {
  const D size = select(fabs(x) > 4.0, 4.0, fabs(x));
  const D exponent = size * polynomial(size, -0x1.a0be83d5ea568p+0, -0x1.d63eda4c89066p-1,
                                       -0x1.2fa6edff5cea2p-3, 0x1.c3e31ca6230a1p-6, 0x1.7ed36e48f7300p-12,
                                       -0x1.5440a741e0549p-9, 0x1.181f929b4ed66p-10, -0x1.fab9585abf37ep-13,
                                       0x1.02708414442e6p-15, -0x1.ce22b0f71168bp-20);
  const D negated = power_of_two(exponent, 1.0);
  return select(x == 0.0, x, select(x < 0.0, negated, -negated));
}

// clang-format off
PYPTO_WIDE_FUNCTION(Erf, "erf", error_function(x));
PYPTO_WIDE_FUNCTION(Rsqrt, "rsqrt", 1.0 / sqrt(x));
PYPTO_WIDE_FUNCTION(Exp, "exp", power_of_two(x * std::numbers::log2e));
PYPTO_WIDE_FUNCTION(Exp2, "exp2", power_of_two(x));
PYPTO_WIDE_FUNCTION(Exp10, "exp10", power_of_two(x * (std::numbers::ln10 / std::numbers::ln2)));
PYPTO_WIDE_FUNCTION(Expm1, "expm1", select(x == 0.0, x, power_of_two(x * std::numbers::log2e, 1.0)));
PYPTO_WIDE_FUNCTION(Tanh, "tanh", select(x == 0.0, x, tangent_of(power_of_two(x * (2 * std::numbers::log2e), 1.0))));
PYPTO_WIDE_FUNCTION(Log, "log", logarithm(x, std::numbers::ln2));
PYPTO_WIDE_FUNCTION(Log2, "log2", logarithm(x, 1.0));
PYPTO_WIDE_FUNCTION(Log10, "log10", logarithm(x, std::numbers::ln2 / std::numbers::ln10));
PYPTO_WIDE_FUNCTION(Log1p, "log1p", select(fabs(x) < 0x1p-26, x, logarithm(x + 1.0, std::numbers::ln2)));
PYPTO_WIDE_FUNCTION(Sin, "sin", select(x == 0.0, x, sinusoid<false>(x)));
PYPTO_WIDE_FUNCTION(Cos, "cos", sinusoid<true>(x));
// clang-format on
#undef PYPTO_WIDE_FUNCTION

}  // namespace wide

struct Power : Arithmetic {
  static constexpr std::string_view kName = "simt.pow";
  static constexpr DTypeSet kDTypes{DType::Fp32};
  template <class V>
  PYPTO_INLINE static V apply(V base, V exponent) {
    const V size =
        convert<float>(power_of_two(convert<double>(exponent) * logarithm(convert<double>(fabs(base)), 1.0)));
    const auto is_whole = trunc(exponent) == exponent;
    const auto is_odd = is_whole & (trunc(exponent * 0.5F) != exponent * 0.5F);
    const auto is_one =
        (exponent == 0.0F) | (base == 1.0F) | ((base == -1.0F) & (fabs(exponent) == kInfinity));
    const auto is_complex = (base < 0.0F) & (base > -kInfinity) & !is_whole;
    return select(is_one, 1.0F,
                  select(is_complex, std::numeric_limits<float>::quiet_NaN(),
                         select(is_odd, copy_sign(size, base), size)));
  }
};

// FP32 `exp` and `log` are those of exponential.h.
using ThreadMathsLanes =
    LaneList<Power, InFp32<wide::Erf>, InFp32<wide::Rsqrt>, InFp32<wide::Exp2>, InFp32<wide::Exp10>,
             InFp32<wide::Expm1>, InFp32<wide::Tanh>, InFp32<wide::Log2>, InFp32<wide::Log10>,
             InFp32<wide::Log1p>, InFp32<wide::Sin>, InFp32<wide::Cos>, InHalves<wide::Rsqrt>,
             InHalves<wide::Exp>, InHalves<wide::Exp2>, InHalves<wide::Exp10>, InHalves<wide::Tanh>,
             InHalves<wide::Log>, InHalves<wide::Log2>, InHalves<wide::Log10>, InHalves<wide::Sin>,
             InHalves<wide::Cos>>;

}  // namespace PYPTO_ISA
}  // namespace pypto::lanes
