// Integer division across lanes, for which CPUs have no instruction.
#pragma once

#include "jit/threads/warp.h"

namespace pypto::jit {

// A `//` or `%` whose result varies. `dtype` is its own, or a narrower one that gives the same.
void emit_division(Warp& warp, const Instr& instr, DType dtype);

}  // namespace pypto::jit
