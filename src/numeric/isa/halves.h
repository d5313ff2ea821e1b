// FP16 and BF16 arrays to and from floats, for the ISA being built.
#pragma once

#include "numeric/kernels.h"

namespace pypto {
inline namespace PYPTO_ISA {

// `dtype` is FP16 or BF16. Widening is exact, though FP16 quiets a signalling NaN; narrowing
// rounds to nearest even.
void widen_halves(DType dtype, float* out, const void* halves, int64_t count);
void narrow_to_halves(DType dtype, void* out, const float* floats, int64_t count);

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
