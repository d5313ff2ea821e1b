// Reductions of one register, in the device's order.
//
// A sum is a balanced tree of adjacent pairs that rounds at every node. In a maximum or minimum a NaN
// wins, and -0 is below +0. A NaN result is the canonical one.
#pragma once

#include "numeric/dtype.h"
#include "numeric/isa.h"

namespace pypto {

enum class Reduction : uint8_t { Sum, Max, Min };

// `lanes` is 256 bytes, of which those that take no part hold `identity`. `out` may be `lanes`.
struct ReduceKernel {
  DType result;       // the operand's dtype, except that 8- and 16-bit integers are summed in 32 bits
  uint64_t identity;  // one lane, in the low bytes
  void (*whole)(void* out, const void* lanes);   // writes one result
  void (*blocks)(void* out, const void* lanes);  // writes eight, one for each 32 bytes
  // Of Max and Min: the first lane that holds the `extreme` that `whole` wrote.
  int64_t (*locate)(const void* lanes, const void* extreme);
};

// For numeric/isa/reduce.cpp: by scalar dtype, then by reduction.
struct ReduceKernels {
  ReduceKernel kernels[static_cast<size_t>(DType::Fp32) + 1][3];
};

// `dtype` is one of kNumbers.
inline const ReduceKernel& reduce_kernel(Reduction reduction, DType dtype) {
  return PerIsa<ReduceKernels>::active().kernels[static_cast<size_t>(dtype)][static_cast<size_t>(reduction)];
}

}  // namespace pypto
