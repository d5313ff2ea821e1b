// Interprets the scalar part of lowered code. Scalars are their bits, in the low bytes of a word.
#pragma once

#include "machine/region_inputs.h"
#include "opt/unit.h"

namespace pypto::opt {

// For pure instructions whose result follows from at most three scalars.
bool can_evaluate(const Instr& instr);
uint64_t evaluate(const Instr& instr, const uint64_t* operands, DType result);

// Runs a precondition for at most `steps` instructions and half a second, and returns the assumptions that
// prove wrong. Since one failure can cause others, they are those of the earliest stage only.
Assumptions refute(const Unit& unit, const RegionInputs& inputs, int64_t steps);

}  // namespace pypto::opt
