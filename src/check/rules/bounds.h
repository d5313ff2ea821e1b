// Accesses that stay inside their buffer or storage, and so do not fault, but leave their tile or tensor.
#pragma once

#include "check/context.h"

namespace pypto::check {

void check_bounds(const Context& context, const Exec& x, const Access& access);
// Of a transfer or a product, which has no accesses here if one is negative.
void check_valid_shapes(const Exec& x);

}  // namespace pypto::check
