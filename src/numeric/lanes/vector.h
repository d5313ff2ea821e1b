// The arithmetic that only the vector unit has, which registers and tiles share.
#pragma once

#include "numeric/lanes/arithmetic.h"

namespace pypto::lanes {
inline namespace PYPTO_ISA {

template <class V>
PYPTO_INLINE V clamped(V x, ElementOf<V> lowest, ElementOf<V> highest) {
  return select(x < lowest, lowest, select(x > highest, highest, x));
}

// -0 gives +0, and NaN gives NaN.
struct Relu : Unary<Arithmetic> {
  static constexpr std::string_view kName = "relu";
  static constexpr DTypeSet kDTypes = kFloats | DTypeSet{DType::Int32, DType::Int64};
  template <class V>
  PYPTO_INLINE static V apply(V a) {
    return select(a <= V(0), V(0), a);
  }
};

// The sign bit decides, so -0 is multiplied too.
struct LeakyRelu : Arithmetic {
  static constexpr std::string_view kName = "leaky_relu";
  static constexpr DTypeSet kDTypes = kFp16Fp32;
  template <class V>
  PYPTO_INLINE static V apply(V a, V slope) {
    return select(bits_as<int32_t>(a) < 0, a * slope, a);
  }
};

struct AbsoluteDifference : Arithmetic {
  static constexpr std::string_view kName = "abs_sub";
  static constexpr DTypeSet kDTypes = kFp16Fp32 | DTypeSet{DType::Int64};
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return Absolute::apply(a - b);
  }
};

// Truncates. A zero divisor gives all-one bits, and MIN / -1 wraps.
struct IntegerDivide : Exact {
  static constexpr std::string_view kName = "div";
  static constexpr DTypeSet kDTypes = kInt16s | kInt32s | kInt64s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    using T = ElementOf<V>;
    const V ones = static_cast<T>(-1);
    if constexpr (SignedLanes<V>) {
      return select(b == 0, ones, select(b == ones, -a, quotient(a, select((b == 0) | (b == ones), 1, b))));
    } else {
      return select(b == 0, ones, quotient(a, select(b == 0, 1, b)));
    }
  }

 private:
  // CPUs divide only floats in vectors. A float of half as many bits again never rounds up to an integer.
  template <class V>
  PYPTO_INLINE static V quotient(V a, V b) {
    using T = ElementOf<V>;
    if constexpr (sizeof(T) == 2) return convert<T>(convert<float>(a) / convert<float>(b));
    else if constexpr (sizeof(T) == 4) return convert<T>(convert<double>(a) / convert<double>(b));
    else return a / b;
  }
};

// The count is read as unsigned, so a negative one is huge. From the width on, every bit is shifted out.
template <class V>
PYPTO_INLINE auto shifts_everything_out(V count) {
  using Unsigned = std::make_unsigned_t<ElementOf<V>>;
  return convert<Unsigned>(count) >= Unsigned{8 * sizeof(Unsigned)};
}

struct VectorShiftLeft : Exact {
  static constexpr std::string_view kName = "shift_left";
  static constexpr DTypeSet kDTypes = kIntegers;
  template <class V>
  PYPTO_INLINE static V apply(V a, V count) {
    return select(shifts_everything_out(count), 0, a << (count & (8 * sizeof(ElementOf<V>) - 1)));
  }
};

struct VectorShiftRight : Exact {
  static constexpr std::string_view kName = "shift_right";
  static constexpr DTypeSet kDTypes = kIntegers;
  template <class V>
  PYPTO_INLINE static V apply(V a, V count) {
    constexpr ElementOf<V> kLastBit = 8 * sizeof(ElementOf<V>) - 1;
    if constexpr (SignedLanes<V>) return a >> select(shifts_everything_out(count), kLastBit, count);
    else return select(shifts_everything_out(count), 0, a >> (count & kLastBit));
  }
};

// An integer function that clamps where `Function` wraps.
template <class Function>
struct Saturating : Exact {
  static constexpr DTypeSet kDTypes = kInt8s | kInt16s | kInt32s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    using Limits = std::numeric_limits<ElementOf<V>>;
    // A double is exact for every result that is not clamped.
    const auto exact = Function::apply(convert<double>(a), convert<double>(b));
    return convert<ElementOf<V>>(clamped(exact, Limits::min(), Limits::max()));
  }
};
struct SaturatingAdd : Saturating<Add> {
  static constexpr std::string_view kName = "add_saturating";
};
struct SaturatingSubtract : Saturating<Subtract> {
  static constexpr std::string_view kName = "sub_saturating";
};
struct SaturatingMultiply : Saturating<Multiply> {
  static constexpr std::string_view kName = "mul_saturating";
};

// What FP16 saturation does to a result.
struct Saturate : Unary<Exact> {
  static constexpr std::string_view kName = "saturate";
  static constexpr DTypeSet kDTypes{DType::Fp16};
  template <class V>
  PYPTO_INLINE static V apply(V a) {
    return select(a != a, 0.0F, clamped(a, -65504.0F, 65504.0F));
  }
};

using VectorLanes =
    LaneList<Relu, LeakyRelu, AbsoluteDifference, IntegerDivide, VectorShiftLeft, VectorShiftRight,
             SaturatingAdd, SaturatingSubtract, SaturatingMultiply, Saturate>;

}  // namespace PYPTO_ISA
}  // namespace pypto::lanes
