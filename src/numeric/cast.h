// Conversions with a rounding mode, between all dtypes: the one implementation behind `vf.astype`,
// `pl.cast`, `pl.simt.cast` and the fixpipe. Which pairs and modes are legal is the caller's rule.
#pragma once

#include "numeric/dtype.h"

namespace pypto {

enum class Rounding : uint8_t { NearestEven, NearestAway, Down, Up, TowardZero, Odd, Hybrid };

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
void cast_array(const Cast& cast, void* out, const void* in, int64_t count);

}  // namespace pypto
