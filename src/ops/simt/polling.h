// Which loops may be waiting for other threads, and how to tell that one of them is getting nowhere.
#pragma once

#include "ir/module.h"

namespace pypto {

// Whether only another thread's write can end the loop, and it looks for that without an atomic.
bool polls_with_plain_loads(const Instr& loop);

// The values on which the paths and the accesses inside the body's loops depend. A warp that comes
// back to the same step with the same such values, and the same memory, will do so for ever.
std::vector<const Value*> steering_values(const Function& body);

}  // namespace pypto
