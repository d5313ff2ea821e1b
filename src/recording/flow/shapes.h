// Tells an instruction's shape and stages from its record, its lane function and its plan.
#pragma once

#include "recording/flow/facts.h"

namespace pypto::recording {

Facts shape_of(const Instr& instr);

}  // namespace pypto::recording
