// What decides the accesses of a SIMT function.
#pragma once

#include "check/analysis.h"

namespace pypto::check {

// None if it touches GM, orders its threads other than by barriers, or lets loaded data decide what it
// touches or reports.
std::optional<CallInputs> thread_inputs(const Function& function);

}  // namespace pypto::check
