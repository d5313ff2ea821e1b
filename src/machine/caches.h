#pragma once

#include "machine/exec.h"

namespace pypto {

// Whether stores to this argument of the launch should go past the host's caches, which could not keep
// its data anyway.
bool outgrows_caches(const Exec& x, int64_t argument);

}  // namespace pypto
