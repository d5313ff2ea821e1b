#include "numeric/isa/halves.h"

#if defined(__F16C__)
#include <immintrin.h>
#endif

#include "numeric/lane_function.h"
#include "support/bytes.h"

namespace pypto {
inline namespace PYPTO_ISA {
namespace {

using U32 = Lane<uint32_t>;

PYPTO_INLINE F32 float_from_fp16(Lane<uint16_t> half) {
  const U32 raw = convert<uint32_t>(half);
  const U32 shifted = (raw & 0x7FFFU) << 13U;
  // The multiplication moves the exponent's bias, and normalises subnormals on the way.
  const U32 finite = bits_as<uint32_t>(bits_as<float>(shifted) * 0x1p112F);
  const U32 special = shifted | select(shifted > 0x0F800000U, U32(0x7FC00000U), 0x7F800000U);
  return bits_as<float>(select(shifted >= 0x0F800000U, special, finite) | ((raw & 0x8000U) << 16U));
}

PYPTO_INLINE Lane<uint16_t> fp16_from_float(F32 x) {
  const U32 magnitude = bits_as<uint32_t>(fabs(x));
  const U32 normal = (magnitude - 0x38000000U + 0xFFFU + ((magnitude >> 13U) & 1U)) >> 13U;
  // Adding 0.5 makes the float unit round at the position of FP16's smallest subnormal.
  const U32 subnormal = bits_as<uint32_t>(fabs(x) + 0.5F) - 0x3F000000U;
  const U32 finite = select(magnitude < 0x38800000U, subnormal, normal);
  const U32 special = select(x != x, ((magnitude >> 13U) & 0x3FFU) | 0x7E00U, 0x7C00U);
  const U32 sign = (bits_as<uint32_t>(x) >> 16U) & 0x8000U;
  return convert<uint16_t>(select(magnitude >= 0x47800000U, special, finite) | sign);
}

void flush_as_fp16(float* values, int64_t count) {
  for (int64_t i = 0; i < count; ++i) values[i] = flush_below(F32(values[i]), kSmallestNormalFp16).value;
}

}  // namespace

void widen_halves(DType dtype, float* out, const void* halves, int64_t count) {
  int64_t i = 0;
  if (dtype == DType::Bf16) {
    for (; i < count; ++i) out[i] = float_from_bf16(Lane(load<uint16_t>(halves, i))).value;
    return;
  }
#if defined(__AVX512F__)
  for (; i + 16 <= count; i += 16) {
    _mm512_storeu_ps(out + i, _mm512_maskz_cvtph_ps(0xFFFF, load<__m256i>(halves, i / 16)));
  }
#endif
#if defined(__F16C__)
  for (; i + 8 <= count; i += 8) _mm256_storeu_ps(out + i, _mm256_cvtph_ps(load<__m128i>(halves, i / 8)));
#elif defined(__ARM_NEON)
  for (; i + 8 <= count; i += 8) widen_eight<DType::Fp16>(out + i, load<uint16x8_t>(halves, i / 8));
#endif
  for (; i < count; ++i) out[i] = float_from_fp16(load<uint16_t>(halves, i)).value;
}

void narrow_to_halves(DType dtype, void* out, const float* floats, int64_t count) {
  int64_t i = 0;
  if (dtype == DType::Bf16) {
    for (; i < count; ++i) store(out, i, bf16_from_float(F32(floats[i])).value);
    return;
  }
#if defined(__AVX512F__)
  for (; i + 16 <= count; i += 16) {
    store(out, i / 16, _mm512_maskz_cvtps_ph(0xFFFF, _mm512_loadu_ps(floats + i), _MM_FROUND_TO_NEAREST_INT));
  }
#endif
#if defined(__F16C__)
  for (; i + 8 <= count; i += 8) {
    store(out, i / 8, _mm256_cvtps_ph(_mm256_loadu_ps(floats + i), _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined(__ARM_NEON)
  for (; i + 8 <= count; i += 8)
    store(out, i / 8, vcvt_high_f16_f32(vcvt_f16_f32(vld1q_f32(floats + i)), vld1q_f32(floats + i + 4)));
#endif
  for (; i < count; ++i) store(out, i, fp16_from_float(floats[i]).value);
}

void run_through_floats(const HalfLoop& plan, void* out, const void* a, const void* b, const void* c,
                        int64_t count) {
  constexpr int64_t kChunk = 512;
  alignas(64) float wide[3][kChunk];
  const bool widens = kHalves.contains(plan.dtype);
  const bool narrows = kHalves.contains(plan.result);
  const bool flushes = plan.flushes && plan.dtype == DType::Fp16;
  const void* const operands[3] = {a, b, c};
  for (int64_t done = 0; done < count; done += kChunk) {
    const int64_t n = count - done < kChunk ? count - done : kChunk;
    const void* sources[3] = {};
    for (int k = 0; k < plan.arity; ++k) {
      sources[k] = static_cast<const Byte*>(operands[k]) + done * width(plan.dtype);
      if (!widens) continue;
      widen_halves(plan.dtype, wide[k], sources[k], n);
      if (flushes) flush_as_fp16(wide[k], n);
      sources[k] = wide[k];
    }
    void* target = static_cast<Byte*>(out) + done * width(plan.result);
    plan.float_loop(narrows ? wide[0] : target, sources[0], sources[1], sources[2], n);
    if (flushes) flush_as_fp16(wide[0], n);
    if (narrows) narrow_to_halves(plan.result, target, wide[0], n);
  }
}

}  // namespace PYPTO_ISA
}  // namespace pypto
