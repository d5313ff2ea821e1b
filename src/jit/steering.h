// Empty statements of assembly that keep LLVM from choices which cost us time.
#pragma once

#include "jit/emitter.h"

namespace pypto::jit {

// The same floats, but LLVM must compute several of their CPU registers before it uses any. Left alone, it
// takes one register through a whole polynomial before it starts the next, and the CPU waits at each step.
Operand in_lockstep(const Operand& value);

// The same integer, but LLVM cannot see how it was made.
Operand opaque(const Operand& scalar);

}  // namespace pypto::jit
