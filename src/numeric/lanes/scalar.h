// The operators that only scalar and thread code has.
#pragma once

#include "numeric/lane_function.h"

namespace pypto::lanes {
inline namespace PYPTO_ISA {

// 1 in place of the divisors that could trap.
template <class V>
PYPTO_INLINE V safe_divisor(V b) {
  if constexpr (SignedLanes<V>) return select((b == 0) | (b == -1), 1, b);
  else return select(b == 0, 1, b);
}

// Python's `//` and `%`; a zero divisor gives 0.
struct FloorDivide : Exact {
  static constexpr std::string_view kName = "floor_div";
  static constexpr DTypeSet kDTypes = kInt32s | kInt64s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    const V divisor = safe_divisor(b);
    V quotient = a / divisor;
    if constexpr (SignedLanes<V>) {
      V remainder = a - quotient * divisor;
      quotient = select((remainder != 0) & ((remainder ^ b) < 0), quotient - 1, quotient);
      quotient = select(b == -1, -a, quotient);
    }
    return select(b == 0, 0, quotient);
  }
};

struct Modulo : Exact {
  static constexpr std::string_view kName = "mod";
  static constexpr DTypeSet kDTypes = kInt32s | kInt64s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    V remainder = a % safe_divisor(b);
    if constexpr (SignedLanes<V>) {
      return select((remainder != 0) & ((remainder ^ b) < 0), remainder + b, remainder);
    } else {
      return remainder;
    }
  }
};

// The count is taken modulo the width.
struct ShiftLeft : Exact {
  static constexpr std::string_view kName = "shl_wrapping";
  static constexpr DTypeSet kDTypes = kInt32s | kInt64s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return a << (b & (8 * sizeof(ElementOf<V>) - 1));
  }
};

struct ShiftRight : Exact {
  static constexpr std::string_view kName = "shr_wrapping";
  static constexpr DTypeSet kDTypes = kInt32s | kInt64s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return a >> (b & (8 * sizeof(ElementOf<V>) - 1));
  }
};

struct LogicalNot : Unary<Exact> {
  static constexpr std::string_view kName = "logical_not";
  static constexpr DTypeSet kDTypes = kBool;
  template <class V>
  PYPTO_INLINE static V apply(V a) {
    return !a;
  }
};

using ScalarLanes = LaneList<FloorDivide, Modulo, ShiftLeft, ShiftRight, LogicalNot>;

}  // namespace PYPTO_ISA
}  // namespace pypto::lanes
