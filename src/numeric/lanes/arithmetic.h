// Arithmetic and logic that scalars, threads, registers and tiles all share.
#pragma once

#include "numeric/lane_function.h"

namespace pypto::lanes {
inline namespace PYPTO_ISA {

// The larger or smaller float, with -0 below +0; `b` if either is NaN.
template <class V>
PYPTO_INLINE V ordered_max(V a, V b) {
  const V either_zero = bits_as<float>(bits_as<uint32_t>(a) & bits_as<uint32_t>(b));
  return select(a == b, either_zero, select(a > b, a, b));
}
template <class V>
PYPTO_INLINE V ordered_min(V a, V b) {
  const V either_zero = bits_as<float>(bits_as<uint32_t>(a) | bits_as<uint32_t>(b));
  return select(a == b, either_zero, select(a < b, a, b));
}

// The same, but NaN if either is. A CPU's own instruction gives its second operand for a NaN or a tie, so
// it is tried both ways round. The two answers differ only for a NaN, or in the sign of a zero.
template <class V>
PYPTO_INLINE V nan_or_max(V a, V b) {
  const auto one = bits_as<uint32_t>(select(a > b, a, b));
  const auto other = bits_as<uint32_t>(select(b > a, b, a));
  return bits_as<float>(one | other) - bits_as<float>(one ^ other);
}
template <class V>
PYPTO_INLINE V nan_or_min(V a, V b) {
  return bits_as<float>(bits_as<uint32_t>(select(a < b, a, b)) | bits_as<uint32_t>(select(b < a, b, a)));
}

struct Add : Arithmetic {
  static constexpr std::string_view kName = "add";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return a + b;
  }
};

struct Subtract : Arithmetic {
  static constexpr std::string_view kName = "sub";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return a - b;
  }
};

struct Multiply : Arithmetic {
  static constexpr std::string_view kName = "mul";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return a * b;
  }
};

struct Divide : Arithmetic {
  static constexpr std::string_view kName = "divide";
  static constexpr DTypeSet kDTypes = kFloats;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return a / b;
  }
};

struct SquareRoot : Unary<Arithmetic> {
  static constexpr std::string_view kName = "sqrt";
  static constexpr DTypeSet kDTypes = kFloats;
  template <class V>
  PYPTO_INLINE static V apply(V a) {
    return sqrt(a);
  }
};

struct Negate : Unary<Exact> {
  static constexpr std::string_view kName = "neg";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static V apply(V a) {
    return -a;
  }
};

struct Absolute : Unary<Exact> {
  static constexpr std::string_view kName = "abs";
  static constexpr DTypeSet kDTypes = kSignedInts | kFloats;
  template <class V>
  PYPTO_INLINE static V apply(V a) {
    if constexpr (FloatLanes<V>) return fabs(a);
    else return select(a < 0, -a, a);
  }
};

// NaN if either is NaN.
struct Maximum : Arithmetic {
  static constexpr std::string_view kName = "max";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    if constexpr (FloatLanes<V>) return nan_or_max(a, b);
    else return select(a > b, a, b);
  }
};

struct Minimum : Arithmetic {
  static constexpr std::string_view kName = "min";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    if constexpr (FloatLanes<V>) return nan_or_min(a, b);
    else return select(a < b, a, b);
  }
};

// A NaN operand is ignored.
struct MaximumNumber : Arithmetic {
  static constexpr std::string_view kName = "max_number";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    if constexpr (FloatLanes<V>) {
      return select(b != b, a, ordered_max(a, b));
    } else {
      return select(a > b, a, b);
    }
  }
};

struct MinimumNumber : Arithmetic {
  static constexpr std::string_view kName = "min_number";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    if constexpr (FloatLanes<V>) {
      return select(b != b, a, ordered_min(a, b));
    } else {
      return select(a < b, a, b);
    }
  }
};

struct FusedMultiplyAdd : Ternary<Arithmetic> {
  static constexpr std::string_view kName = "fma";
  static constexpr DTypeSet kDTypes = kIntegers | DTypeSet{DType::Fp32};
  template <class V>
  PYPTO_INLINE static V apply(V a, V b, V c) {
    if constexpr (FloatLanes<V>) return fma(a, b, c);
    else return a * b + c;
  }
};

// Rounding to a float first would round twice.
struct HalfFusedMultiplyAdd : Ternary<Arithmetic> {
  static constexpr std::string_view kName = "fma";
  static constexpr DTypeSet kDTypes = kHalves;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b, V c) {
    const auto product = convert<double>(a) * convert<double>(b);
    const auto addend = convert<double>(c);
    const auto sum = product + addend;
    const auto addend_part = sum - product;
    const auto error = (product - (sum - addend_part)) + (addend - addend_part);
    // BF16 terms can lie further apart than a double is wide. What the sum lost still breaks a tie.
    const auto nudge = select(error > 0.0, fabs(sum), -fabs(sum)) * 0x1p-52;
    return float_rounded_to_odd(select((error > 0.0) | (error < 0.0), sum + nudge, sum));
  }
};

struct And : Bitwise {
  static constexpr std::string_view kName = "and";
  static constexpr DTypeSet kDTypes = kScalars | kFloat8s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return a & b;
  }
};

struct Or : Bitwise {
  static constexpr std::string_view kName = "or";
  static constexpr DTypeSet kDTypes = kScalars | kFloat8s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return a | b;
  }
};

struct Xor : Bitwise {
  static constexpr std::string_view kName = "xor";
  static constexpr DTypeSet kDTypes = kScalars | kFloat8s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return a ^ b;
  }
};

struct Complement : Unary<Bitwise> {
  static constexpr std::string_view kName = "not";
  static constexpr DTypeSet kDTypes = kNumbers;
  template <class V>
  PYPTO_INLINE static V apply(V a) {
    return ~a;
  }
};

using ArithmeticLanes =
    LaneList<Add, Subtract, Multiply, Divide, SquareRoot, Negate, Absolute, Maximum, Minimum, MaximumNumber,
             MinimumNumber, FusedMultiplyAdd, HalfFusedMultiplyAdd, And, Or, Xor, Complement>;

}  // namespace PYPTO_ISA
}  // namespace pypto::lanes
