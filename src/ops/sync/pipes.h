// Rules that all synchronising operations share.
#pragma once

#include "ops/prelude.h"

namespace pypto {

class Core;

constexpr int64_t kFlagIds = 8;

// As `RegionInputs::flags`.
void count_raised_flags(Core& core, std::span<uint64_t> counts);

// Whether every toolchain has a flag between the two pipes of such a core.
bool has_flag(Side side, PipeType from, PipeType to);

// The core that this line runs on must have the pipe.
void require_pipe(Call& call, PipeType pipe);

// An event or mutex id, of which there are `count`, a power of two.
void bind_id(Call& call, size_t arg, int64_t count);
int64_t checked_id(const Exec& x, size_t arg, int64_t count);

// For a command on S: true if the other pipes are idle; otherwise it waits.
bool pipes_have_drained(Exec& x);

}  // namespace pypto
