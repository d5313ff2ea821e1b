// Polling that works here, but need not on the device.
#pragma once

#include "ir/module.h"

namespace pypto {

// Whether only another thread's write can end the loop, and it looks for that without an atomic.
bool polls_with_plain_loads(const Instr& loop);

}  // namespace pypto
