// Empty statements of assembly that keep LLVM from choices which cost us time.
#pragma once

#include "jit/emitter.h"

namespace pypto::jit {

// The same floats, but LLVM must compute several of their CPU registers before it uses any. Left alone, it
// takes one register through a whole polynomial before it starts the next, and the CPU waits at each step.
Operand in_lockstep(const Operand& value);

// Without mask registers, LLVM packs a wide vector of i1 into bytes before it combines or tests them, which
// takes three slow permutations. These keep each flag in the word that its comparison left it in.
std::vector<Operand> flags_as_words(const Operand& flags);  // a CPU register each
Operand unpacked_flags(const Operand& flags);

}  // namespace pypto::jit
