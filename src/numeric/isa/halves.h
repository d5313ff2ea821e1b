// FP16 and BF16 arrays to and from floats, for the ISA being built.
#pragma once

#if defined(__ARM_NEON)
#include <arm_neon.h>
#endif

#include "numeric/kernels.h"
#include "numeric/lane.h"
#include "support/bytes.h"

namespace pypto {
inline namespace PYPTO_ISA {

using F32 = Lane<float>;

// `dtype` is FP16 or BF16. Widening is exact, though FP16 quiets a signalling NaN; narrowing
// rounds to nearest even.
void widen_halves(DType dtype, float* out, const void* halves, int64_t count);
void narrow_to_halves(DType dtype, void* out, const float* floats, int64_t count);

#if defined(__ARM_NEON)
template <DType Half>
PYPTO_INLINE void widen_eight(void* out, uint16x8_t halves) {
  if constexpr (Half == DType::Fp16) {
    const float16x8_t numbers = vreinterpretq_f16_u16(halves);
    store(out, 0, vcvt_f32_f16(vget_low_f16(numbers)));
    store(out, 1, vcvt_high_f32_f16(numbers));
  } else {
    store(out, 0, vzip1q_u16(vdupq_n_u16(0), halves));
    store(out, 1, vzip2q_u16(vdupq_n_u16(0), halves));
  }
}
#endif

// How to run an FP32 loop on operands or results of 16 bits.
struct HalfLoop {
  LaneLoop float_loop;
  DType dtype;
  DType result;
  int arity;
  bool flushes;
};
void run_through_floats(const HalfLoop& plan, void* out, const void* a, const void* b, const void* c,
                        int64_t count);

}  // namespace PYPTO_ISA
}  // namespace pypto
