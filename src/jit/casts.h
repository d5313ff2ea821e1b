// Conversions as LLVM IR, from the same steps as `cast_array`.
#pragma once

#include "jit/emitter.h"
#include "numeric/cast.h"

namespace pypto::jit {

// For dtypes of at least 8 bits, held as `element_of` says. NaNs may be loose, and in FP32 those of the
// result are.
Operand cast_lanes(const Operand& lanes, const Cast& cast);

}  // namespace pypto::jit
