#pragma once

#include "ir/op.h"

namespace pypto::tiles {

// Whether it gives where the extreme of a row or column lies, in place of its value.
bool finds_positions(const OpDef& reduction);

}  // namespace pypto::tiles
