// A grid of threads may have more blocks than the device has cores. Each keeps its core until it ends, so
// blocks that wait for one that has not started wait for ever.
#pragma once

#include "machine/launch.h"

namespace pypto {

// How many of the launch's blocks the device would run at once.
int64_t resident_blocks(const Launch& launch);

// `stuck` holds every core.
Finding describe_starvation(const Launch& launch, const std::vector<Block*>& stuck);

}  // namespace pypto
