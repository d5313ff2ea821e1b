// Lane functions as LLVM IR. Operands and results are held as `element_of` their dtype says.
#pragma once

#include "jit/emitter.h"
#include "numeric/kernels.h"

namespace pypto::jit {

struct InlineLanes {
  // Scalars give a scalar. If `makes_canonical_nans`, the result is only right after `canonical`;
  // another function that makes canonical NaNs, or a comparison, can take it as it is.
  Operand (*emit)(DType dtype, std::span<const Operand> operands);
  bool makes_canonical_nans;
};

// Null for a function that only exists precompiled.
const InlineLanes* find_inline_lanes(const LaneKernel& kernel);

// FP16 or BF16 to float and back; anything else is returned as it is.
Operand widened(const Operand& value, DType dtype);
Operand narrowed(const Operand& value, DType dtype);

// Of floats. The first takes those that are not negative, and gives NaN if either is.
Operand larger_magnitude(const Operand& a, const Operand& b);
Operand flushed(const Operand& floats);

// With each NaN replaced by the canonical one.
Operand canonical(const Operand& value, DType dtype);
// The same for many floats that are all needed at once: one test for any NaN takes half the instructions.
Operand canonical_behind_test(const Operand& floats);

}  // namespace pypto::jit
