// Accesses that stay inside their buffer or storage, and so do not fault, but leave their tile or tensor.
#pragma once

#include "check/context.h"

namespace pypto::check {

void check_bounds(const Context& context, const Exec& x, const Access& access);

}  // namespace pypto::check
