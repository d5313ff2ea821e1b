// One lane of a vector: the vocabulary that lane functions are written in.
//
// A lane function is a template. Given `Lane<T>` it computes, and a loop around it vectorises;
// given `jit::Symbol<T>` (jit/symbol.h), which has this same vocabulary, it prints LLVM IR. That is
// why the two engines agree bit for bit. Lane functions therefore never branch on a value.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "numeric/isa.h"

#define PYPTO_INLINE [[gnu::always_inline]] inline

namespace pypto {
inline namespace PYPTO_ISA {

// Integers wrap at their own width. Operands never convert: write `convert<T>(x)`.
template <class T>
struct Lane {
  using Element = T;
  template <class U>
  using As = Lane<U>;

  PYPTO_INLINE constexpr Lane(T constant) : value(constant) {}

  PYPTO_INLINE friend Lane operator+(Lane a, Lane b) { return static_cast<T>(a.wide() + b.wide()); }
  PYPTO_INLINE friend Lane operator-(Lane a, Lane b) { return static_cast<T>(a.wide() - b.wide()); }
  PYPTO_INLINE friend Lane operator*(Lane a, Lane b) { return static_cast<T>(a.wide() * b.wide()); }
  PYPTO_INLINE friend Lane operator-(Lane a) { return static_cast<T>(-a.wide()); }
  // Integer division truncates. The caller keeps out a zero divisor and MIN / -1.
  PYPTO_INLINE friend Lane operator/(Lane a, Lane b) { return static_cast<T>(a.value / b.value); }
  PYPTO_INLINE friend Lane operator%(Lane a, Lane b) { return static_cast<T>(a.value % b.value); }
  PYPTO_INLINE friend Lane operator&(Lane a, Lane b) { return static_cast<T>(a.value & b.value); }
  PYPTO_INLINE friend Lane operator|(Lane a, Lane b) { return static_cast<T>(a.value | b.value); }
  PYPTO_INLINE friend Lane operator^(Lane a, Lane b) { return static_cast<T>(a.value ^ b.value); }
  PYPTO_INLINE friend Lane operator~(Lane a) { return static_cast<T>(~a.value); }
  PYPTO_INLINE friend Lane operator!(Lane a) { return !a.value; }
  // The caller keeps the count within the width.
  PYPTO_INLINE friend Lane operator<<(Lane a, Lane b) { return static_cast<T>(a.wide() << b.value); }
  PYPTO_INLINE friend Lane operator>>(Lane a, Lane b) { return static_cast<T>(a.value >> b.value); }

  PYPTO_INLINE friend Lane<bool> operator==(Lane a, Lane b) { return a.value == b.value; }
  PYPTO_INLINE friend Lane<bool> operator!=(Lane a, Lane b) { return a.value != b.value; }
  PYPTO_INLINE friend Lane<bool> operator<(Lane a, Lane b) { return a.value < b.value; }
  PYPTO_INLINE friend Lane<bool> operator<=(Lane a, Lane b) { return a.value <= b.value; }
  PYPTO_INLINE friend Lane<bool> operator>(Lane a, Lane b) { return a.value > b.value; }
  PYPTO_INLINE friend Lane<bool> operator>=(Lane a, Lane b) { return a.value >= b.value; }

  // One of `a` and `b` may be a plain constant.
  template <class Condition>
  PYPTO_INLINE friend Lane select(Condition condition, Lane a, Lane b) {
    return condition.value ? a.value : b.value;
  }

  PYPTO_INLINE friend Lane fma(Lane a, Lane b, Lane c) {
    if constexpr (std::same_as<T, float>) return __builtin_fmaf(a.value, b.value, c.value);
    else return __builtin_fma(a.value, b.value, c.value);
  }
#define PYPTO_FLOAT_FUNCTION(name)                                             \
  PYPTO_INLINE friend Lane name(Lane a) {                                      \
    if constexpr (std::same_as<T, float>) return __builtin_##name##f(a.value); \
    else return __builtin_##name(a.value);                                     \
  }
  PYPTO_FLOAT_FUNCTION(sqrt)
  PYPTO_FLOAT_FUNCTION(fabs)
  PYPTO_FLOAT_FUNCTION(floor)
  PYPTO_FLOAT_FUNCTION(ceil)
  PYPTO_FLOAT_FUNCTION(trunc)
  PYPTO_FLOAT_FUNCTION(rint)
#undef PYPTO_FLOAT_FUNCTION

  T value;

 private:
  // The type in which C++ arithmetic wraps and is never undefined.
  PYPTO_INLINE auto wide() const {
    if constexpr (std::floating_point<T>) return value;
    else if constexpr (sizeof(T) == 8) return static_cast<uint64_t>(value);
    else return static_cast<uint32_t>(value);
  }
};

// As static_cast. From a float to an integer, the caller keeps the value in range.
template <class U, class T>
PYPTO_INLINE Lane<U> convert(Lane<T> x) {
  return static_cast<U>(x.value);
}

template <class U, class T>
PYPTO_INLINE Lane<U> bits_as(Lane<T> x) {
  return __builtin_bit_cast(U, x.value);
}

}  // namespace PYPTO_ISA

template <class V>
using ElementOf = typename V::Element;
template <class V>
concept FloatLanes = std::floating_point<ElementOf<V>>;
template <class V>
concept SignedLanes = std::signed_integral<ElementOf<V>>;

}  // namespace pypto
