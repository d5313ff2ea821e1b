// The AVX-512 intrinsics that the kernels use, lane by lane as Intel's manual defines them.
// PYPTO_EMULATE_AVX512 includes this before each kernel, which then takes its AVX-512 paths on a CPU with
// AVX2.
#pragma once

#include <immintrin.h>

#include <cmath>
#include <cstdint>
#include <cstring>

// NOLINTBEGIN
#define __AVX512F__ 1
#define __AVX512BW__ 1
#define __AVX512DQ__ 1

namespace emulated_avx512 {

template <class T, int Count = 64 / sizeof(T)>
struct Lanes {
  template <class Vector>
  explicit Lanes(const Vector& vector) {
    static_assert(sizeof(Vector) == sizeof(at));
    std::memcpy(at, &vector, sizeof(at));
  }
  T at[Count];
};

template <class Vector, class T, class Make>
Vector make_lanes(const Make& make) {
  T lanes[sizeof(Vector) / sizeof(T)];
  for (unsigned i = 0; i < sizeof(Vector) / sizeof(T); ++i) lanes[i] = make(i);
  return __builtin_bit_cast(Vector, lanes);
}

template <class Test>
__mmask16 make_mask(const Test& test) {
  __mmask16 mask = 0;
  for (int i = 0; i < 16; ++i) mask |= test(i) << i;
  return mask;
}

template <class T, class Mask>
__m512i blend(Mask mask, __m512i off, __m512i on) {
  return make_lanes<__m512i, T>([&](int i) { return Lanes<T>(mask >> i & 1 ? on : off).at[i]; });
}

inline __m512 fmadd(__m512 a, __m512 b, __m512 c) {
  return make_lanes<__m512, float>([&](int i) { return std::fma(a[i], b[i], c[i]); });
}

inline __m512i madd(__m512i a, __m512i b) {
  const Lanes<int16_t> x(a), y(b);
  return make_lanes<__m512i, uint32_t>([&](int i) {
    return uint32_t(x.at[2 * i] * y.at[2 * i]) + uint32_t(x.at[2 * i + 1] * y.at[2 * i + 1]);
  });
}

inline __mmask16 is_above(__m512i a, __m512i b) {
  return make_mask([&](int i) { return Lanes<uint32_t>(a).at[i] > Lanes<uint32_t>(b).at[i]; });
}

// From the lowest bit: quiet NaN, +0, -0, +inf, -inf, subnormal, negative and finite, signalling NaN.
inline __mmask16 is_in_classes(__m512 x, int classes) {
  return make_mask([&](int i) {
    const uint32_t bits = Lanes<uint32_t>(x).at[i], magnitude = bits & 0x7FFFFFFF, sign = bits >> 31;
    if (magnitude > 0x7F800000) return (classes & (bits & 0x400000 ? 0x01 : 0x80)) != 0;
    if (magnitude == 0x7F800000) return (classes & 0x08 << sign) != 0;
    if (magnitude == 0) return (classes & 0x02 << sign) != 0;
    return (classes & ((magnitude < 0x800000 ? 0x20 : 0) | sign << 6)) != 0;
  });
}

inline void store_bytes(void* to, __mmask64 mask, __m512i bytes) {
  for (int i = 0; i < 64; ++i) {
    if (mask >> i & 1) static_cast<uint8_t*>(to)[i] = Lanes<uint8_t>(bytes).at[i];
  }
}

inline void stream(void* to, __m512i line) {
  if (reinterpret_cast<uintptr_t>(to) % 64 != 0) __builtin_trap();
  std::memcpy(to, &line, 64);
}

inline __m512i widen_integers(__mmask16 mask, __m256i x) {
  return make_lanes<__m512i, uint32_t>(
      [&](int i) { return mask >> i & 1 ? Lanes<uint16_t, 16>(x).at[i] : 0; });
}

inline __m512 widen_halves(__mmask16 mask, __m256i x) {
  return make_lanes<__m512, float>(
      [&](int i) { return mask >> i & 1 ? _cvtsh_ss(Lanes<uint16_t, 16>(x).at[i]) : 0.0F; });
}

template <int Rounding>
__m256i narrow_to_halves(__mmask16 mask, __m512 x) {
  return make_lanes<__m256i, uint16_t>([&](int i) { return mask >> i & 1 ? _cvtss_sh(x[i], Rounding) : 0; });
}

template <class Vector, class T>
Vector splat(T value) {
  return make_lanes<Vector, T>([&](int) { return value; });
}

inline __m512 load(const float* from) {
  return make_lanes<__m512, float>([&](int i) { return from[i]; });
}

inline void store(void* to, __m512 x) { std::memcpy(to, &x, 64); }

}  // namespace emulated_avx512

// Compilers make macros of some of these.
#undef _kor_mask16
#undef _mm512_cmpgt_epu32_mask
#undef _mm512_fpclass_ps_mask
#undef _mm512_mask_blend_epi8
#undef _mm512_mask_blend_epi16
#undef _mm512_maskz_cvtps_ph

#define _kor_mask16(a, b) __mmask16((a) | (b))
#define _mm512_cmpgt_epu32_mask emulated_avx512::is_above
#define _mm512_fmadd_ps emulated_avx512::fmadd
#define _mm512_fpclass_ps_mask emulated_avx512::is_in_classes
#define _mm512_loadu_ps emulated_avx512::load
#define _mm512_madd_epi16 emulated_avx512::madd
#define _mm512_mask_blend_epi8 emulated_avx512::blend<uint8_t, __mmask64>
#define _mm512_mask_blend_epi16 emulated_avx512::blend<uint16_t, __mmask32>
#define _mm512_mask_blend_epi32 emulated_avx512::blend<uint32_t, __mmask16>
#define _mm512_mask_blend_epi64 emulated_avx512::blend<uint64_t, __mmask8>
#define _mm512_mask_storeu_epi8 emulated_avx512::store_bytes
#define _mm512_maskz_cvtepu16_epi32 emulated_avx512::widen_integers
#define _mm512_maskz_cvtph_ps emulated_avx512::widen_halves
#define _mm512_maskz_cvtps_ph(mask, x, rounding) emulated_avx512::narrow_to_halves<rounding>(mask, x)
#define _mm512_set1_epi32 emulated_avx512::splat<__m512i, int32_t>
#define _mm512_set1_ps emulated_avx512::splat<__m512, float>
#define _mm512_setzero_si512() \
  __m512i {}
#define _mm512_storeu_ps emulated_avx512::store
#define _mm512_stream_si512 emulated_avx512::stream
// NOLINTEND
