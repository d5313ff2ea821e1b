// Elements that a launch left out of a tensor which it only writes. For `Options::numerics`.
#pragma once

#include "check/context.h"

namespace pypto::check {

void report_unwritten_outputs(const Context& context);

}  // namespace pypto::check
