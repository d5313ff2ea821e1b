// Shuffles and reductions across the lanes of a warp.
#pragma once

#include "jit/threads/warp.h"

namespace pypto::jit {

void emit_shuffle(Warp& warp, const Instr& instr);
void emit_reduce(Warp& warp, const Instr& instr);

}  // namespace pypto::jit
