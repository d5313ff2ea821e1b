// Conversions with a rounding mode, between all dtypes: the one implementation behind `vf.astype`,
// `pl.cast`, `pl.simt.cast` and the fixpipe. Which pairs and modes are legal is the caller's rule.
#pragma once

#include "numeric/dtype.h"

namespace pypto {

enum class Rounding : uint8_t { NearestEven, NearestAway, Down, Up, TowardZero, Odd, Hybrid };

// The lane functions that round a float to an integral value, in the order of the modes.
inline constexpr std::array<std::string_view, 5> kIntegralNames{
    "integral_even", "integral_away", "integral_down", "integral_up", "integral_toward_zero"};

enum class Overflow : uint8_t {
  // Integers keep the low bits (infinities give the extremes, NaN 0); floats overflow as in IEEE 754.
  Plain,
  // Overflow and infinities give the extreme finite values, and NaN gives 0.
  Saturate,
  // The same, but a NaN stays one where the result can hold it.
  SaturateKeepingNan,
};

struct Cast {
  DType from;
  DType to;
  Rounding rounding = Rounding::NearestEven;
  Overflow overflow = Overflow::Plain;
};

// Converts `count` dense elements, rounding once from the exact value; 4-bit ones are packed, low
// nibble first. FP32 to FP32 rounds to an integral value. `out` may be `in` unless it is wider.
// A NaN result is the canonical one. An odd count of 4-bit results leaves the last high nibble alone.
void cast_array(const Cast& cast, void* out, const void* in, int64_t count);

// For numeric/isa/cast.cpp.
struct CastKernels {
  decltype(&cast_array) convert;
};

}  // namespace pypto
