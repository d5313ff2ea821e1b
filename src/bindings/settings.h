// The environment variables that steer a launch. They are read each time, so a test may change them. Only
// with the GIL, as Python may be changing the environment.
#pragma once

#include "machine/launch.h"

namespace pypto {

Engine chosen_engine();  // PYPTO_PRO_ENGINE
int host_threads();      // PYPTO_PRO_THREADS
bool saturates_fp16();   // PYPTO_PRO_FP16_OVERFLOW

}  // namespace pypto
