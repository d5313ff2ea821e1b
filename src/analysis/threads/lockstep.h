// Lanes of a warp see each other's stores to a tile without a barrier, on the device and in the interpreter.
#pragma once

#include "ir/module.h"

namespace pypto {

// Whether a lane may read an element of a tile that another writes, with no barrier between. If not, the
// lanes can run these instructions in several groups, one after the other.
bool exchanges_in_lockstep(std::span<Instr* const> instrs);

}  // namespace pypto
