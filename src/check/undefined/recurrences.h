// Running values, such as sums and states, which a trip with fewer rows means to keep in the others.
#pragma once

#include "ir/module.h"

namespace pypto::check {

// Whether data may flow on the chip from the operation's result back into one of its sources.
bool is_recurrence(const Module& module, const Instr& operation);

}  // namespace pypto::check
