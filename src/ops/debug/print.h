// What the operations that print share.
#pragma once

#include "ops/prelude.h"

namespace pypto {

// What `loc=True` prints: "[kernel.py:12]".
std::string source_tag(const Exec& x);

}  // namespace pypto
