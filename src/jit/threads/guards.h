// Conditions such as `row < rows and column < columns` or `lane == 0` give a mask from scalars alone.
#pragma once

#include "jit/threads/warp.h"

namespace pypto::jit {

// The lanes in which the condition of an `if` holds, active or not. `before` ends just before it.
Operand lanes_that_take(Warp& warp, const Instr& branch, std::span<Instr* const> before);

}  // namespace pypto::jit
