// Rules that all synchronising operations share.
#pragma once

#include "ops/prelude.h"

namespace pypto {

// The core that this line runs on must have the pipe.
void require_pipe(Call& call, PipeType pipe);

// An event or mutex id, of which there are `count`, a power of two.
void bind_id(Call& call, size_t arg, int64_t count);
int64_t checked_id(const Exec& x, size_t arg, int64_t count);

// For a command on S: true if the other pipes are idle; otherwise it waits.
bool pipes_have_drained(Exec& x);

}  // namespace pypto
