#pragma once

#include "machine/core.h"

namespace pypto {

// Says who waits on which line for what. Cores in the same state are folded into one party.
Finding describe_deadlock(const std::vector<Block*>& stuck);

}  // namespace pypto
