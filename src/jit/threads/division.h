// Integer division across lanes, for which CPUs have no instruction.
#pragma once

#include "jit/threads/warp.h"

namespace pypto::jit {

// One that `has_one_quotient`.
void emit_split_division(Warp& warp, const Instr& instr);
// The lanes that have the same quotient as the lowest active one, and some inactive ones.
Operand lanes_with_first_quotient(Warp& warp, const Instr& instr);

// A `//` or `%` whose result varies. `dtype` is its own, or a narrower one that gives the same.
void emit_division(Warp& warp, const Instr& instr, DType dtype);

}  // namespace pypto::jit
