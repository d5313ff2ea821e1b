// Python's `%` for the lanes of a tile.
#pragma once

#include "numeric/lanes/vector.h"

namespace pypto::lanes {
inline namespace PYPTO_ISA {

// An integer divisor of zero gives the dividend.
struct Remainder : Arithmetic {
  static constexpr std::string_view kName = "remainder";
  static constexpr DTypeSet kDTypes = kInt16s | kInt32s | kFp16Fp32;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    if constexpr (FloatLanes<V>) {
      const auto divisor = convert<double>(b);
      // Each step is exact, and removes about 50 bits of the quotient.
      auto rest = convert<double>(a);
      rest = fma(-trunc(rest / divisor), divisor, rest);
      rest = fma(-floor(rest / divisor), divisor, rest);
      const V unbounded = select((a == 0.0F) | ((a < 0.0F) == (b < 0.0F)), a, b);
      return copy_sign(
          select((fabs(b) == kInfinity) & (fabs(a) < kInfinity), unbounded, convert<float>(rest)), b);
    } else {
      const V rest = a - IntegerDivide::apply(a, b) * b;
      if constexpr (SignedLanes<V>) return select((rest != 0) & ((rest ^ b) < 0), rest + b, rest);
      else return rest;
    }
  }
};

using RemainderLanes = LaneList<Remainder>;

}  // namespace PYPTO_ISA
}  // namespace pypto::lanes
