// Elements of any dtype as doubles.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "numeric/dtype.h"
#include "numeric/wide.h"
#include "support/bytes.h"

namespace pypto::recording {

// Four-bit elements are packed, low nibble first.
void decode(DType dtype, const Byte* bytes, int64_t count, double* out);
double decode_one(DType dtype, const Byte* bytes, int64_t index);
// A float is rounded to nearest. An integer is clamped.
void encode_one(DType dtype, Byte* bytes, int64_t index, double value);
double rounded(DType dtype, double value);

NumberFormat format_of(DType dtype);

inline double half_ulp(const NumberFormat& format, double value) {
  const auto power = std::bit_cast<double>(std::bit_cast<uint64_t>(value) & uint64_t{0x7FF} << 52);
  return std::max(power, format.smallest_normal) * format.roundoff;
}
// Of the noise that one rounding leaves on a finite value.
inline double rounding_variance(const NumberFormat& format, double value) {
  const double error = format.roundoff * std::max(std::fabs(value), format.smallest_normal);
  return std::isfinite(value) ? error * error * kRoundingVariance : 0;
}

constexpr double kWideRoundoff = 0x1p-44;  // what FP64 itself may lose on the way to a result

inline bool are_same(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// `hash` is 0, or what this has returned.
inline uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9E3779B97F4A7C15;
  hash = (hash ^ hash >> 29) * 0xBF58476D1CE4E5B9;
  return hash ^ hash >> 32;
}
uint64_t digest(const Byte* bytes, int64_t size);

}  // namespace pypto::recording
