// What happens to a module between the frontend and its first launch.
#pragma once

#include "ir/builder.h"

namespace pypto {

// Runs every pass. With PYPTO_PRO_PRINT_PASSES set, prints the IR to stderr after each.
// `preloads` is empty unless the kernel is pipelined.
void run_passes(Builder& builder, const std::vector<int64_t>& preloads);

namespace pipeline {
// Skews each loop of stages, and inserts the cross-core events between them. `preloads` has one entry,
// or one for each loop; 0 keeps the serial order. It needs the frontend's blocks still in place.
void build_pipelines(Builder& builder, const std::vector<int64_t>& preloads);
}  // namespace pipeline

// Refuses events between the cores of a block in a kernel whose blocks are single cores. Only the
// whole kernel shows which it is.
void check_cross_core(Builder& builder);

// Gives each slot declared with mutex_ids="auto" an id. Slots on the same bytes get the same one.
void choose_mutexes(Builder& builder);

// Notes a read of the source that a fused multiply-add used for its product, and removes the marks on those.
void check_overwritten_sources(Builder& builder);

// Splices blocks that nothing exits into their parent, and drops code after an `exit`. The frontend
// leaves such a block at every point where it might have had to add a copy.
void flatten_blocks(Function& function);

// Removes pure instructions whose results are unused and assignments to variables that are never
// read. The frontend joins every name at every branch, read or not.
void remove_dead_code(Function& function);

}  // namespace pypto
