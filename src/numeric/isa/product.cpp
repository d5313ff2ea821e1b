#include "numeric/product.h"

#if defined(__SSE2__)
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

#include "numeric/isa/halves.h"
#include "numeric/isa/interleave.h"

namespace pypto {
namespace {

constexpr int kVectorsPerStrip = kBoxLines / kLanesOf<Packed<float>>;
// What fills the register file. NEON has 32 registers, and its integers need two for each vector of columns.
#if defined(__ARM_NEON)
constexpr int kFloatRows = 6;
constexpr int kIntegerRows = 4;
#else
constexpr int kFloatRows = kNativeBytes == 64 ? 8 : (kNativeBytes == 32 ? 6 : 2);
constexpr int kIntegerRows = kFloatRows;
#endif
constexpr int kPatchStrips = kNativeBytes == 64 ? 2 : 1;

struct SingleFloats {
  static constexpr int kRows = kFloatRows;
  using Word = float;
  using V = Packed<float>;

  PYPTO_INLINE static V step(V sum, float left, V right) {
#if defined(__AVX512F__)
    return _mm512_fmadd_ps(_mm512_set1_ps(left), right, sum);
#elif defined(__AVX2__)
    return _mm256_fmadd_ps(_mm256_set1_ps(left), right, sum);
#elif defined(__ARM_NEON)
    return vfmaq_n_f32(sum, right, left);
#else
    for (int lane = 0; lane < 4; ++lane) sum[lane] = __builtin_fmaf(left, right[lane], sum[lane]);
    return sum;
#endif
  }
};

struct IntegerPairs {
  static constexpr int kRows = kIntegerRows;
  using Word = int32_t;
  using V = Packed<uint32_t>;

  PYPTO_INLINE static V step(V sum, int32_t left, V right) {
#if defined(__AVX512F__)
    return sum + V(_mm512_madd_epi16(_mm512_set1_epi32(left), __m512i(right)));
#elif defined(__AVX2__)
    return sum + V(_mm256_madd_epi16(_mm256_set1_epi32(left), __m256i(right)));
#elif defined(__SSE2__)
    return sum + V(_mm_madd_epi16(_mm_set1_epi32(left), __m128i(right)));
#else
    const int16x4_t pair = vreinterpret_s16_s32(vdup_n_s32(left));
    const int32x4_t half_way = vmlal_lane_s16(int32x4_t(sum), vmovn_s32(int32x4_t(right)), pair, 0);
    return V(vmlal_lane_s16(half_way, vshrn_n_s32(int32x4_t(right), 16), pair, 1));
#endif
  }
};

// A patch of the result stays in registers for all the steps. There are enough of them to hide the
// latency of a step, and each loaded value is used several times.
template <class Math, int Rows, int Strips>
PYPTO_INLINE void multiply_patch(const Panels& p, int64_t row, int64_t strip) {
  using V = typename Math::V;
  constexpr int kVectors = Strips * kVectorsPerStrip;
  Byte* const sums = p.sums + strip * p.sums_pitch + row * kAccLineBytes;
  const Byte* const left = p.left + row * p.left_pitch;
  const Byte* const right = p.right + strip * p.right_pitch;
  const int64_t sums_pitch = p.sums_pitch;
  const auto line = [&](int r, int v) {
    return sums + v / kVectorsPerStrip * sums_pitch + r * kAccLineBytes;
  };

  V patch[Rows][kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < Rows * kVectors; ++i) {
    const int r = i / kVectors;
    const int v = i % kVectors;
    patch[r][v] = p.accumulates ? load<V>(line(r, v), v % kVectorsPerStrip) : V{};
  }
  // Otherwise the compiler keeps a copy of the patch on the stack, for the path round the loop.
  if (p.steps <= 0) __builtin_unreachable();
#pragma GCC unroll 2
  for (int64_t step = 0; step < p.steps; ++step) {
    V columns[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      columns[v] =
          load<V>(right + v / kVectorsPerStrip * p.right_pitch + step * kAccLineBytes, v % kVectorsPerStrip);
    }
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
      const auto factor = load<typename Math::Word>(left + r * p.left_pitch, step);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) patch[r][v] = Math::step(patch[r][v], factor, columns[v]);
    }
  }
#pragma GCC unroll 24
  for (int i = 0; i < Rows * kVectors; ++i)
    store(line(i / kVectors, i % kVectors), i % kVectors % kVectorsPerStrip,
          patch[i / kVectors][i % kVectors]);
}

PYPTO_INLINE void fetch_some(Backlog& backlog) {
  for (int64_t fetched = 0; backlog.count > 0 && fetched < backlog.bytes_per_patch;) {
    HostRows& rows = backlog.entries[backlog.count - 1];
    for (int64_t at = 0; at < rows.bytes; at += kHostLineBytes) __builtin_prefetch(rows.first + at, 0, 2);
    __builtin_prefetch(rows.first + rows.bytes - 1, 0, 2);
    fetched += rows.bytes;
    if (--rows.count == 0) --backlog.count;
    else rows.first += rows.pitch;
  }
}

template <class Math, int Rows, int Strips>
[[gnu::noinline]] void multiply_rows(const Panels& panels, int64_t strip, int64_t row, int64_t end) {
  const Panels p = panels;  // a copy, which stores cannot change
  for (; row + Rows <= end; row += Rows) {
    fetch_some(*p.backlog);
    multiply_patch<Math, Rows, Strips>(p, row, strip);
  }
}

template <class Math>
void multiply_panels(const Panels& p) {
  constexpr int kPatchRows = Math::kRows;
  // Where six rows do not divide the multiple of 16, one or two patches of four make it up.
  const int64_t by_fours = p.rows % kPatchRows == 0 ? 0 : (p.rows % kPatchRows == 4 ? 4 : 8);
  int64_t strip = 0;
  for (; strip + kPatchStrips <= p.strips; strip += kPatchStrips) {
    multiply_rows<Math, kPatchRows, kPatchStrips>(p, strip, 0, p.rows - by_fours);
    if constexpr (kBoxLines % kPatchRows != 0)
      multiply_rows<Math, 4, kPatchStrips>(p, strip, p.rows - by_fours, p.rows);
  }
  if (strip < p.strips) multiply_rows<Math, kPatchRows, 1>(p, strip, 0, p.rows);
}

template <DType Half>
PYPTO_INLINE void widen_block(Byte* out, const Byte* in) {
#if defined(__AVX512F__)
  const auto halves = load<__m256i>(in);
  if constexpr (Half == DType::Fp16) store(out, 0, _mm512_maskz_cvtph_ps(0xFFFF, halves));
  else store(out, 0, Packed<uint32_t>(_mm512_maskz_cvtepu16_epi32(0xFFFF, halves)) << 16);
#elif defined(__AVX2__)
  for (int part = 0; part < 2; ++part) {
    const auto halves = load<__m128i>(in, part);
    if constexpr (Half == DType::Fp16) store(out, part, _mm256_cvtph_ps(halves));
    else store(out, part, _mm256_slli_epi32(_mm256_cvtepu16_epi32(halves), 16));
  }
#elif defined(__ARM_NEON)
  for (int part = 0; part < 2; ++part) widen_eight<Half>(out + 32 * part, load<uint16x8_t>(in, part));
#else
  widen_halves(Half, reinterpret_cast<float*>(out), in, kBoxLines);
#endif
}

template <DType Half>
void widen_lines(Byte* out, Pitches to, const Byte* in, Pitches from, int64_t lines, int64_t strips) {
  constexpr int64_t kLinesAtOnce = 4;
  for (; lines > 0; lines -= kLinesAtOnce, out += kLinesAtOnce * to.line, in += kLinesAtOnce * from.line) {
    for (int64_t strip = 0; strip < strips; ++strip) {
#pragma GCC unroll 4
      for (int64_t line = 0; line < kLinesAtOnce; ++line)
        widen_block<Half>(out + line * to.line + strip * to.strip,
                          in + line * from.line + strip * from.strip);
    }
  }
}

void widen_blocks(DType dtype, Byte* out, Pitches to, const Byte* in, Pitches from, int64_t lines,
                  int64_t strips) {
  (dtype == DType::Fp16 ? widen_lines<DType::Fp16> : widen_lines<DType::Bf16>)(out, to, in, from, lines,
                                                                               strips);
}

void round_to_hf32(Byte* words, int64_t count, bool ties_away) {
  constexpr int kDroppedBits = 13;
  constexpr uint32_t kUnit = 1U << kDroppedBits;
  const uint32_t always_up = ties_away ? 1 : 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto word = load<uint32_t>(words, i);
    const uint32_t rounded = (word + kUnit / 2 - 1 + (((word >> kDroppedBits) & 1) | always_up)) & -kUnit;
    const bool is_nan = (word & 0x7FFFFFFF) > 0x7F800000;
    store(words, i, is_nan ? word : rounded);
  }
}

void add_scaled(Byte* __restrict sums, const Byte* __restrict terms, const double* __restrict row_scales,
                const double* __restrict column_scales, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) {
#pragma GCC unroll 1
    for (int64_t col = 0; col < kBoxLines; ++col) {
      const int64_t at = row * kBoxLines + col;
      const double term = load<float>(terms, at) * (row_scales[row] * column_scales[col]);
      store(sums, at, load<float>(sums, at) + static_cast<float>(term));
    }
  }
}

constexpr ProductKernels kKernels{
    kFloatRows * kPatchStrips * kBoxLines, widen_blocks, round_to_hf32, multiply_panels<SingleFloats>,
    multiply_panels<IntegerPairs>,         add_scaled};
const bool kProvided = PerIsa<ProductKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
