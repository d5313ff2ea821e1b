// What checking mode remembers of how the L0 buffers were written. Tiles are only descriptors, so a
// reader can disagree with the writer of its bytes, and the device then computes garbage in silence.
#pragma once

#include "ops/cube/strips.h"

namespace pypto::cube {

// All of these do nothing in a plain run. `strips` have been touched through the argument.
void note_written(Exec& x, size_t arg, const Strips& strips);
void check_pitch(Exec& x, size_t arg, const Strips& strips);

// A finished sum has left the accumulator, so adding to it again is probably a mistake.
void note_drained(Exec& x, size_t arg);
void check_accumulation(Exec& x, size_t arg);

}  // namespace pypto::cube
