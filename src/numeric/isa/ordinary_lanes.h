// Faster loops for the two slowest common lane functions. Most of their work goes to special values, so a
// group of vectors that holds none takes a short cut, with the same results; any other takes the usual way.
#pragma once

#if defined(__AVX2__) || defined(__ARM_NEON)

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "numeric/isa/interleave.h"
#include "numeric/isa/lane_loops.h"
#include "numeric/lanes/exponential.h"

namespace pypto {
inline namespace PYPTO_ISA {

// Independent vectors side by side, which hides the latency of a polynomial.
struct FloatGroup {
  static constexpr int kVectors = 4;
  static constexpr int64_t kLanes = kVectors * kLanesOf<Packed<float>>;

  template <class Make>
  PYPTO_INLINE static FloatGroup from(const Make& make) {
    return {make(0), make(1), make(2), make(3)};
  }
  PYPTO_INLINE FloatGroup(Packed<float> a, Packed<float> b, Packed<float> c, Packed<float> d)
      : vectors{a, b, c, d} {}
  PYPTO_INLINE FloatGroup(float constant)
      : FloatGroup(from([=](int) { return constant - Packed<float>{}; })) {}

  PYPTO_INLINE static FloatGroup at(const void* array, int64_t first) {
    return from([=](int i) { return load<Packed<float>>(static_cast<const float*>(array) + first, i); });
  }
  PYPTO_INLINE void put(void* array, int64_t first) const {
    for (int i = 0; i < kVectors; ++i) store(static_cast<float*>(array) + first, i, vectors[i]);
  }
  PYPTO_INLINE Packed<uint32_t> bits(int i) const { return __builtin_bit_cast(Packed<uint32_t>, vectors[i]); }

  PYPTO_INLINE friend FloatGroup fma(const FloatGroup& a, const FloatGroup& b, const FloatGroup& c) {
#if defined(__AVX512F__)
    return from([&](int i) { return _mm512_fmadd_ps(a.vectors[i], b.vectors[i], c.vectors[i]); });
#elif defined(__ARM_NEON)
    return from([&](int i) { return vfmaq_f32(c.vectors[i], a.vectors[i], b.vectors[i]); });
#else
    return from([&](int i) { return _mm256_fmadd_ps(a.vectors[i], b.vectors[i], c.vectors[i]); });
#endif
  }

  // Whether every magnitude is at most `limit`; a NaN's is not.
  PYPTO_INLINE bool is_within(float limit) const {
    const auto larger = [](Packed<uint32_t> a, Packed<uint32_t> b) { return a > b ? a : b; };
    const auto magnitude = [&](int i) { return bits(i) & 0x7FFFFFFFU; };
    const Packed<uint32_t> most =
        larger(larger(magnitude(0), magnitude(1)), larger(magnitude(2), magnitude(3)));
#if defined(__AVX512F__)
    return _mm512_cmpgt_epu32_mask(__builtin_bit_cast(__m512i, most),
                                   _mm512_set1_epi32(std::bit_cast<int>(limit))) == 0;
#elif defined(__ARM_NEON)
    return vmaxvq_u32(most) <= std::bit_cast<uint32_t>(limit);
#else
    return _mm256_movemask_ps(__builtin_bit_cast(__m256, most > std::bit_cast<uint32_t>(limit))) == 0;
#endif
  }

  Packed<float> vectors[kVectors];
};

// `short_cut(first)` computes a group, or returns false without writing.
template <class Function, class ShortCut>
PYPTO_INLINE void loop_with_short_cut(void* out, const void* a, const void* b, int64_t count,
                                      const ShortCut& short_cut) {
  int64_t first = 0;
  while (first + FloatGroup::kLanes <= count && short_cut(first)) first += FloatGroup::kLanes;
  // Special values seldom come alone, so it does not try again.
  PYPTO_INDEPENDENT_ITERATIONS
  for (int64_t i = first; i < count; ++i) compute_lane<Function, float>(out, a, b, nullptr, i);
}

template <>
inline void lane_loop<lanes::FlushedExp, float>(void* out, const void* a, const void* b, const void* /*c*/,
                                                int64_t count) {
  loop_with_short_cut<lanes::FlushedExp>(out, a, b, count, [=](int64_t first) __attribute__((always_inline)) {
    const FloatGroup x = FloatGroup::at(a, first);
    if (!x.is_within(87.0F)) return false;
    const FloatGroup shifted = fma(x, lanes::kLog2E, lanes::kRoundingShift);
    const FloatGroup reduced = lanes::reduced_exp(
        x, FloatGroup::from([&](int i) { return shifted.vectors[i] - lanes::kRoundingShift; }));
    FloatGroup::from([&](int i) {
      return __builtin_bit_cast(Packed<float>, reduced.bits(i) + (shifted.bits(i) << 23U));
    }).put(out, first);
    return true;
  });
}

#if defined(__AVX512DQ__)
template <>
inline void lane_loop<lanes::FlushedDivide, float>(void* out, const void* a, const void* b, const void* /*c*/,
                                                   int64_t count) {
  loop_with_short_cut<lanes::FlushedDivide>(
      out, a, b, count, [=](int64_t first) __attribute__((always_inline)) {
        constexpr int kSubnormalOrNan = 0xA1;
        const FloatGroup x = FloatGroup::at(a, first);
        const FloatGroup y = FloatGroup::at(b, first);
        __mmask16 special = 0;
        const FloatGroup quotient = FloatGroup::from([&](int i) {
          const Packed<float> result = x.vectors[i] / y.vectors[i];
          for (const Packed<float>& value : {x.vectors[i], y.vectors[i], result})
            special = _kor_mask16(special, _mm512_fpclass_ps_mask(value, kSubnormalOrNan));
          return result;
        });
        if (special == 0) quotient.put(out, first);
        return special == 0;
      });
}
#endif

}  // namespace PYPTO_ISA
}  // namespace pypto

#endif
