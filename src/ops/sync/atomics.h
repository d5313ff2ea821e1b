// Atomics on GM in kernel code.
#pragma once

#include "ir/op.h"

namespace pypto {

// Whether it is of a kind with which a core waits for another: a load, an exchange or a compare-and-swap.
bool is_waiting_atomic(const OpDef& op);

}  // namespace pypto
