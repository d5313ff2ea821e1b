// Comparisons. With a NaN, only `ne` is true.
#pragma once

#include "numeric/lane_function.h"

namespace pypto::lanes {
inline namespace PYPTO_ISA {

struct Equal : Predicate {
  static constexpr std::string_view kName = "eq";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static auto apply(V a, V b) {
    return a == b;
  }
};

struct NotEqual : Predicate {
  static constexpr std::string_view kName = "ne";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static auto apply(V a, V b) {
    return a != b;
  }
};

struct Less : Predicate {
  static constexpr std::string_view kName = "lt";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static auto apply(V a, V b) {
    return a < b;
  }
};

struct LessEqual : Predicate {
  static constexpr std::string_view kName = "le";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static auto apply(V a, V b) {
    return a <= b;
  }
};

struct Greater : Predicate {
  static constexpr std::string_view kName = "gt";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static auto apply(V a, V b) {
    return a > b;
  }
};

struct GreaterEqual : Predicate {
  static constexpr std::string_view kName = "ge";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static auto apply(V a, V b) {
    return a >= b;
  }
};

using CompareLanes = LaneList<Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual>;

}  // namespace PYPTO_ISA
}  // namespace pypto::lanes
