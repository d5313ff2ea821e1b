// Moving each lane to or from a place that another vector gives.
#pragma once

#include "jit/emitter.h"

namespace pypto::jit::registers {

// table[indices[i]], for unsigned indices that are all in range.
Operand load_each(Emitter& e, const Operand& table, const Operand& indices, Element element);
// Likewise. Of lanes with the same index, the last wins.
void store_each(Emitter& e, const Operand& table, const Operand& indices, const Operand& values);

}  // namespace pypto::jit::registers
