// Instructions that only compute: lane functions, copies, and the collectives of a warp.
#pragma once

#include "jit/threads/warp.h"

namespace pypto::jit {

// Whether `emit_computation` needs neither a call-back nor other lanes for it.
bool is_plain_computation(const Instr& instr);

void emit_computation(Warp& warp, const Instr& instr);

}  // namespace pypto::jit
