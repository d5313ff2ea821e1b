// Loop versioning for innermost loops. While every lane has a trip to make, a copy of the loop runs with no
// masks, and makes the range checks of a trip before its work, which then has no branch. The first trip
// that fails either test, and all after it, are left to the general loop.
#pragma once

#include "jit/threads/memory.h"

namespace pypto::jit {

// Gives a remark if the answer is no, and the loop is of a kind that might have had them.
bool has_whole_trips(const Warp& warp, const Instr& loop);

// Returns the base of the counter in the first trip that is still to be made.
Operand emit_whole_trips(Warp& warp, Memory& memory, const Instr& loop, const Operand& start,
                         const std::function<void()>& emit_body);

}  // namespace pypto::jit
