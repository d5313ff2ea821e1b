// Conversions as LLVM IR, from the same steps as `cast_array`.
#pragma once

#include "jit/emitter.h"
#include "numeric/cast.h"

namespace pypto::jit {

// For dtypes of at least 8 bits, held as `element_of` says. NaNs may be loose, and in FP32 those of the
// result are.
Operand cast_lanes(const Operand& lanes, const Cast& cast);
// The same for a source of at most 16 bits whose numbers are known as floats.
Operand cast_from_floats(const Operand& floats, const Cast& cast);

}  // namespace pypto::jit
