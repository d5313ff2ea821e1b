// How a lane function is declared, and the rules for special values that all of them share.
//
//   struct Add : Arithmetic {
//     static constexpr std::string_view kName = "add";
//     static constexpr DTypeSet kDTypes = kNumbers;
//     PYPTO_INLINE static auto apply(auto a, auto b) { return a + b; }
//   };
//
// A number's operands have one dtype. FP16 and BF16 arrive as floats, and a float result is rounded
// back. The result may instead be a bool, or an integer where `kResult` says so.
#pragma once

#include <limits>
#include <optional>
#include <string_view>
#include <tuple>

#include "numeric/dtype.h"
#include "numeric/lane.h"

namespace pypto {

struct Exact {
  static constexpr int kArity = 2;
  static constexpr bool kCanonicalNan = false;  // a NaN result is 0x7FFFFFFF, or 0x7FFF
  static constexpr bool kFlushes = false;       // subnormal operands and results become zero
  static constexpr bool kRawBits = false;       // floats arrive as unsigned integers of their width
  static constexpr std::optional<DType> kResult = std::nullopt;  // if not the operands' dtype
};
struct Arithmetic : Exact {
  static constexpr bool kCanonicalNan = true;
};
struct Bitwise : Exact {
  static constexpr bool kRawBits = true;
};
struct Predicate : Exact {
  static constexpr std::optional<DType> kResult = DType::Bool;
};
template <class Base, int Count>
struct WithArity : Base {
  static constexpr int kArity = Count;
};
template <class Base>
using Unary = WithArity<Base, 1>;
template <class Base>
using Ternary = WithArity<Base, 3>;

template <class... Functions>
struct LaneList {};

// The C++ type that holds a scalar dtype; the two 16-bit floats are held as their bits.
template <DType D>
using Stored = std::tuple_element_t<static_cast<size_t>(D),
                                    std::tuple<bool, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t,
                                               uint32_t, uint64_t, uint16_t, uint16_t, float>>;
constexpr size_t kScalarDTypeCount = static_cast<size_t>(DType::Fp32) + 1;

constexpr DType unsigned_of_width(int64_t bytes) {
  return bytes == 1 ? DType::UInt8 : bytes == 2 ? DType::UInt16 : bytes == 4 ? DType::UInt32 : DType::UInt64;
}

// The dtype in which `Function` sees operands of `dtype`.
template <class Function>
constexpr DType working_dtype(DType dtype) {
  if (Function::kRawBits && dtype != DType::Bool) return unsigned_of_width(width(dtype));
  return kHalves.contains(dtype) ? DType::Fp32 : dtype;
}

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kSmallestNormal = std::numeric_limits<float>::min();
// Floats from here on round to a normal FP16.
constexpr float kSmallestNormalFp16 = 0x1p-14F - 0x1p-25F;

inline namespace PYPTO_ISA {

template <class V>
PYPTO_INLINE V canonical_nan(V x) {
  return bits_as<float>(select(x != x, 0x7FFFFFFFU, bits_as<uint32_t>(x)));
}

template <class V>
PYPTO_INLINE V copy_sign(V magnitude, V sign) {
  return bits_as<float>((bits_as<uint32_t>(magnitude) & 0x7FFFFFFFU) |
                        (bits_as<uint32_t>(sign) & 0x80000000U));
}

template <class V>
PYPTO_INLINE V flush_below(V x, float smallest) {
  const auto raw = bits_as<uint32_t>(x);
  if (smallest == kSmallestNormal) {
    // Without its fraction, a subnormal is the zero that it becomes.
    const V whole = bits_as<float>(raw & 0xFF800000U);
    return select(whole == 0.0F, whole, x);
  }
  return bits_as<float>(select(fabs(x) < smallest, raw & 0x80000000U, raw));
}

// Rounds to nearest even. A NaN stays one, and the canonical NaN stays canonical.
template <class V>
PYPTO_INLINE auto bf16_from_float(V x) {
  const auto raw = bits_as<uint32_t>(x);
  const auto rounded = raw + 0x7FFFU + ((raw >> 16U) & 1U);
  return convert<uint16_t>(select(x != x, raw | 0x400000U, rounded) >> 16U);
}

template <class V>
PYPTO_INLINE auto float_from_bf16(V half) {
  return bits_as<float>(convert<uint32_t>(half) << 16U);
}

// The nearest float whose last bit is set if `x` is no float. Rounding it again, to 16 bits or
// fewer, gives what rounding `x` once would.
template <class V>
PYPTO_INLINE auto float_rounded_to_odd(V x) {
  const auto nearest = convert<float>(x);
  const auto back = convert<double>(nearest);
  const auto raw = bits_as<uint32_t>(nearest);
  const auto truncated = raw - convert<uint32_t>(fabs(back) > fabs(x));
  return bits_as<float>(truncated | convert<uint32_t>((back < x) | (back > x)));
}

// `Function` with its flushing, for numbers whose smallest normal is `smallest`.
template <class Function, class... V>
PYPTO_INLINE auto apply_flushing(float smallest, V... operands) {
  if constexpr (Function::kFlushes && (FloatLanes<V> && ...)) {
    return flush_below(Function::apply(flush_below(operands, smallest)...), smallest);
  } else {
    return Function::apply(operands...);
  }
}

}  // namespace PYPTO_ISA
}  // namespace pypto
