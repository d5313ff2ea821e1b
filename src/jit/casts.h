// Conversions as LLVM IR, from the same steps as `cast_array`.
#pragma once

#include "jit/emitter.h"
#include "numeric/cast.h"

namespace pypto::jit {

// Values are held as `element_of` says; a 4-bit float is sign-extended to a byte. NaNs may be loose, and in
// FP32 those of the result are.
Operand cast_lanes(const Operand& lanes, const Cast& cast);
// The same for a source of at most 16 bits whose numbers are known as floats.
Operand cast_from_floats(const Operand& floats, const Cast& cast);

}  // namespace pypto::jit
