// The oracle that the checker's findings on undefined data are tested against.
#pragma once

#include "machine/listener.h"

namespace pypto::check {

// Starts each block with this byte, in place of zeros, all over its on-chip buffers. A result that changes
// with it depends on garbage.
std::unique_ptr<Listener> garbage_filler(Byte garbage);

}  // namespace pypto::check
