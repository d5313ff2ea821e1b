// What the vendor's toolchains do to the constants in a kernel's text.
#pragma once

#include <cmath>

#include "ir/module.h"

namespace pypto {

inline long double exact_value(const Value& constant) {
  if (is_float(constant.dtype())) return constant.real;
  if (constant.dtype() == DType::UInt64) return static_cast<uint64_t>(constant.integer);
  return constant.integer;
}

// Some keep six decimal places. Returns what a float becomes, if that differs noticeably.
inline std::optional<double> spoilt_by_printing(const Value& constant) {
  constexpr double kNoticeable = 1e-4;
  if (!is_float(constant.dtype())) return std::nullopt;
  const double printed = std::round(constant.real * 1e6) / 1e6;
  const bool differs = std::fabs(printed - constant.real) > kNoticeable * std::fabs(constant.real);
  return differs ? std::optional(printed) : std::nullopt;
}

}  // namespace pypto
