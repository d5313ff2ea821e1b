// The exact functions of `pl.simt`: on integers, and on the fields of a float.
#pragma once

#include "numeric/lane_function.h"

namespace pypto::lanes {
inline namespace PYPTO_ISA {

template <class V>
PYPTO_INLINE auto as_unsigned(V x) {
  return convert<std::make_unsigned_t<ElementOf<V>>>(x);
}

// Groups of `bits` ones and of as many zeros, in turn from the low end.
template <class U>
constexpr ElementOf<U> stripes(int bits) {
  return ~ElementOf<U>{0} / ((ElementOf<U>{1} << bits) + 1);
}

template <class U>
PYPTO_INLINE auto count_ones(U x) {
  const U pairs = x - ((x >> 1U) & stripes<U>(1));
  const U nibbles = (pairs & stripes<U>(2)) + ((pairs >> 2U) & stripes<U>(2));
  const U bytes = (nibbles + (nibbles >> 4U)) & stripes<U>(4);
  return convert<int32_t>((bytes * (~ElementOf<U>{0} / 0xFF)) >> (8 * sizeof(ElementOf<U>) - 8));
}

template <class Base, DType Result>
struct Giving : Base {
  static constexpr std::optional<DType> kResult = Result;
};

struct PopCount : Giving<Unary<Exact>, DType::Int32> {
  static constexpr std::string_view kName = "simt.popcount";
  static constexpr DTypeSet kDTypes{DType::UInt32, DType::UInt64};
  template <class V>
  PYPTO_INLINE static auto apply(V x) {
    return count_ones(x);
  }
};

struct LeadingZeros : Giving<Unary<Bitwise>, DType::Int32> {
  static constexpr std::string_view kName = "simt.clz";
  static constexpr DTypeSet kDTypes{DType::Int32, DType::Int64};
  template <class U>
  PYPTO_INLINE static auto apply(U x) {
    for (unsigned bits = 1; bits < 8 * sizeof(ElementOf<U>); bits *= 2) x = x | (x >> bits);
    return count_ones(~x);
  }
};

struct FirstSet : Giving<Unary<Bitwise>, DType::Int32> {
  static constexpr std::string_view kName = "simt.ffs";
  static constexpr DTypeSet kDTypes{DType::Int32, DType::Int64};
  template <class U>
  PYPTO_INLINE static auto apply(U x) {
    return select(x == 0U, 0, count_ones(x ^ (x - 1U)));
  }
};

struct ReverseBits : Unary<Exact> {
  static constexpr std::string_view kName = "simt.brev";
  static constexpr DTypeSet kDTypes{DType::UInt32, DType::UInt64};
  template <class U>
  PYPTO_INLINE static U apply(U x) {
    for (unsigned bits = 1; bits < 8 * sizeof(ElementOf<U>); bits *= 2)
      x = ((x >> bits) & stripes<U>(bits)) | ((x & stripes<U>(bits)) << bits);
    return x;
  }
};

struct PermuteBytes : Ternary<Exact> {
  static constexpr std::string_view kName = "simt.byte_perm";
  static constexpr DTypeSet kDTypes{DType::UInt32};
  template <class U>
  PYPTO_INLINE static U apply(U low, U high, U selector) {
    U result = 0U;
    for (unsigned byte = 0; byte < 4; ++byte) {
      const U source = selector >> (4 * byte);
      const U word = select((source & 4U) != 0U, high, low);
      result = result | (((word >> ((source & 3U) << 3U)) & 0xFFU) << (8 * byte));
    }
    return result;
  }
};

struct MultiplyHigh : Exact {
  static constexpr std::string_view kName = "simt.mul_hi";
  static constexpr DTypeSet kDTypes = kInt32s | kInt64s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    using T = ElementOf<V>;
    if constexpr (sizeof(T) == 4) {
      using Wide = std::conditional_t<SignedLanes<V>, int64_t, uint64_t>;
      return convert<T>((convert<Wide>(a) * convert<Wide>(b)) >> 32);
    } else {
      // Long multiplication in halves, of which the high ones carry the sign.
      constexpr T kLow = 0xFFFFFFFF;
      const V carry = convert<T>((as_unsigned(a & kLow) * as_unsigned(b & kLow)) >> 32U);
      const V first = (a >> 32) * (b & kLow) + carry;
      const V second = (a & kLow) * (b >> 32) + (first & kLow);
      return (a >> 32) * (b >> 32) + (first >> 32) + (second >> 32);
    }
  }
};

struct Multiply24 : Exact {
  static constexpr std::string_view kName = "simt.mul24";
  static constexpr DTypeSet kDTypes = kInt32s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return ((a << 8) >> 8) * ((b << 8) >> 8);
  }
};

struct MeanDown : Exact {
  static constexpr std::string_view kName = "simt.hadd";
  static constexpr DTypeSet kDTypes = kInt32s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return (a & b) + ((a ^ b) >> 1);
  }
};

struct MeanUp : Exact {
  static constexpr std::string_view kName = "simt.rhadd";
  static constexpr DTypeSet kDTypes = kInt32s;
  template <class V>
  PYPTO_INLINE static V apply(V a, V b) {
    return (a | b) - ((a ^ b) >> 1);
  }
};

struct CopySign : Bitwise {
  static constexpr std::string_view kName = "simt.copysign";
  static constexpr DTypeSet kDTypes{DType::Fp32};
  template <class U>
  PYPTO_INLINE static U apply(U magnitude, U sign) {
    return (magnitude & 0x7FFFFFFFU) | (sign & 0x80000000U);
  }
};

struct SignBit : Giving<Unary<Bitwise>, DType::Int32> {
  static constexpr std::string_view kName = "simt.signbit";
  static constexpr DTypeSet kDTypes{DType::Fp32};
  template <class U>
  PYPTO_INLINE static U apply(U x) {
    return x >> 31U;
  }
};

struct NextAfter : Arithmetic {
  static constexpr std::string_view kName = "simt.nextafter";
  static constexpr DTypeSet kDTypes{DType::Fp32};
  template <class V>
  PYPTO_INLINE static V apply(V x, V toward) {
    const auto raw = bits_as<uint32_t>(x);
    const V moved = bits_as<float>(select((x < toward) ^ (x > 0.0F), raw - 1U, raw + 1U));
    const V next = select(x == 0.0F, copy_sign(V(0x1p-149F), toward), moved);
    return select(x == toward, x, select((x != x) | (toward != toward), x + toward, next));
  }
};

// floor(log2 |x|) of a finite number other than 0. As a double, no float is subnormal.
template <class V>
PYPTO_INLINE auto binary_exponent(V x) {
  return convert<int32_t>(bits_as<uint64_t>(convert<double>(fabs(x))) >> 52U) - 1023;
}

struct FloatExponent : Unary<Exact> {
  static constexpr std::string_view kName = "simt.logb";
  static constexpr DTypeSet kDTypes{DType::Fp32};
  template <class V>
  PYPTO_INLINE static V apply(V x) {
    const V finite = select(x == 0.0F, -kInfinity, convert<float>(binary_exponent(x)));
    return select(x != x, x, select(fabs(x) == kInfinity, kInfinity, finite));
  }
};

struct IntegerExponent : Giving<Unary<Exact>, DType::Int32> {
  static constexpr std::string_view kName = "simt.ilogb";
  static constexpr DTypeSet kDTypes{DType::Fp32};
  template <class V>
  PYPTO_INLINE static auto apply(V x) {
    using Limits = std::numeric_limits<int32_t>;
    return select(fabs(x) == kInfinity, Limits::max(),
                  select(fabs(x) > 0.0F, binary_exponent(x), Limits::min()));
  }
};

using ThreadBitLanes =
    LaneList<PopCount, LeadingZeros, FirstSet, ReverseBits, PermuteBytes, MultiplyHigh, Multiply24, MeanDown,
             MeanUp, CopySign, SignBit, NextAfter, FloatExponent, IntegerExponent>;

}  // namespace PYPTO_ISA
}  // namespace pypto::lanes
