// In which order the lanes and warps of a block go through each loop. Any order is legal between barriers.
#pragma once

#include "jit/threads/memory.h"

namespace pypto::jit {

// Whether it is a short innermost loop with a few constant trips, which are written out.
bool is_unrolled(const Instr& loop);
std::vector<int64_t> unrolled_counters(const Instr& loop);

// Of a `for` loop.
Wide most_trips(const Warp& warp, const Instr& loop);

// Whether the counter of a `for` loop grows by 1 from lane to lane, and all lanes agree on its stop and step.
bool is_grid_stride(const Warp& warp, const Instr& loop);

// Whether warps should take turns after each trip. In a grid-stride loop one warp alone touches two
// cache lines on each page; all of them together read whole pages.
bool is_interchanged(const Warp& warp, const Instr& loop);

// Whether lanes should run the loop one after the other, because it does little but gather.
bool runs_serially(const Warp& warp, const Memory& memory, const Instr& loop);

}  // namespace pypto::jit
