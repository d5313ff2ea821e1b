// exp and log within 1 ulp, and the default precision of the vector unit, which flushes subnormals.
#pragma once

#include "numeric/lanes/arithmetic.h"

namespace pypto::lanes {
inline namespace PYPTO_ISA {

// ln 2 as a short head, whose multiples are exact, and a tail.
constexpr float kLn2Head = 0.693145751953125F;
constexpr float kLn2Tail = 1.428606765330187e-06F;
constexpr float kLog2E = 1.4426950408889634F;
// Adding this rounds a small float to an integer, which then sits in the sum's low bits.
constexpr float kRoundingShift = 0x1.8p23F;

// e^x / 2^n, for the integer n nearest to x / ln 2.
template <class V>
PYPTO_INLINE V reduced_exp(V x, V n) {
  const V r = fma(n, -kLn2Tail, fma(n, -kLn2Head, x));
  V p = fma(r, 0x1.6a244cp-10F, 0x1.1239d4p-7F);
  p = fma(p, r, 0x1.5558f2p-5F);
  p = fma(p, r, 0x1.555492p-3F);
  p = fma(p, r, 0x1.fffffcp-2F);
  p = fma(p, r, 1.0F);
  return fma(p, r, 1.0F);
}

struct Exp : Unary<Arithmetic> {
  static constexpr std::string_view kName = "exp";
  static constexpr DTypeSet kDTypes = kFloats;
  template <class V>
  PYPTO_INLINE static V apply(V x) {
    const V above = select(x < -104.0F, -104.0F, x);
    const V clamped = select(above > 89.0F, 89.0F, above);
    const V shifted = fma(clamped, kLog2E, kRoundingShift);
    const auto n = bits_as<int32_t>(shifted) - std::bit_cast<int32_t>(kRoundingShift);
    // 2^n in two factors, because it need not be a normal float itself.
    const auto half = n >> 1;
    const V first = bits_as<float>((half + 127) << 23);
    const V second = bits_as<float>((n - half + 127) << 23);
    return reduced_exp(clamped, shifted - kRoundingShift) * first * second;
  }
};

// The hottest function of real kernels, so it has a form of its own that never makes a subnormal.
struct FlushedExp : Unary<Arithmetic> {
  static constexpr std::string_view kName = "exp_flushed";
  static constexpr DTypeSet kDTypes{DType::Fp32};
  template <class V>
  PYPTO_INLINE static V apply(V x) {
    constexpr float kLowest = -87.33654F;  // the lowest x whose result is normal
    constexpr float kHighest = 88.72283F;  // the highest x whose result is finite
    const V shifted = fma(x, kLog2E, kRoundingShift);
    const V reduced = reduced_exp(x, shifted - kRoundingShift);
    const V scaled = bits_as<float>(bits_as<uint32_t>(reduced) + (bits_as<uint32_t>(shifted) << 23U));
    return select(x < kLowest, 0.0F, select(x <= kHighest, scaled, x + kInfinity));
  }
};

struct Log : Unary<Arithmetic> {
  static constexpr std::string_view kName = "log";
  static constexpr DTypeSet kDTypes = kFloats;
  template <class V>
  PYPTO_INLINE static V apply(V x) {
    const auto tiny = x < kSmallestNormal;
    const auto raw = bits_as<int32_t>(select(tiny, x * 0x1p23F, x));
    // x = 2^e * (1 + m) with 1 + m in [2/3, 4/3).
    const auto exponent_bits = (raw - 0x3F2AAAAB) & ~0x7FFFFF;
    const V e = convert<float>(exponent_bits >> 23) + select(tiny, V(-23.0F), 0.0F);
    const V m = bits_as<float>(raw - exponent_bits) - 1.0F;
    const V square = m * m;
    V even = fma(square, -0.130310059F, -0.121483512F);
    V odd = fma(square, 0.140869141F, 0.139814854F);
    even = fma(even, square, -0.166846126F);
    odd = fma(odd, square, 0.200120345F);
    even = fma(even, square, -0.249996200F);
    V p = fma(odd, m, even);
    p = fma(p, m, 0.333331972F);
    p = fma(p, m, -0.5F);
    const V result = fma(e, 0.693147182F, fma(p, square, m));
    const V special =
        select(x == 0.0F, -kInfinity, select(x < 0.0F, std::numeric_limits<float>::quiet_NaN(), x));
    return select((x > 0.0F) & (x < kInfinity), result, special);
  }
};

template <class Function>
struct Flushed : Function {
  static constexpr bool kFlushes = true;
  static constexpr DTypeSet kDTypes = kFp16Fp32;
};
struct FlushedHalfExp : Flushed<Exp> {
  static constexpr std::string_view kName = FlushedExp::kName;
  static constexpr DTypeSet kDTypes{DType::Fp16};
};
struct FlushedLog : Flushed<Log> {
  static constexpr std::string_view kName = "log_flushed";
};
struct FlushedSquareRoot : Flushed<SquareRoot> {
  static constexpr std::string_view kName = "sqrt_flushed";
};
struct FlushedDivide : Flushed<Divide> {
  static constexpr std::string_view kName = "divide_flushed";
};

using ExponentialLanes =
    LaneList<Exp, Log, FlushedExp, FlushedHalfExp, FlushedLog, FlushedSquareRoot, FlushedDivide>;

}  // namespace PYPTO_ISA
}  // namespace pypto::lanes
