// Finds the most optimistic code that suits a core as it enters a region.
//
// The passes assume the best. Their precondition is interpreted on that core's state, whatever it refutes is
// given up, and the passes run again. So LLVM only ever sees code that will be used.
#pragma once

#include "machine/region_inputs.h"
#include "runtime/regions.h"

namespace pypto {

// Adds a version to the region, or cuts the program at what stands in the way, or neither. Unless it
// `may_cut`, an instruction that only this core cannot have compiled is no reason for the second. Call it
// under the kernel's mutex. Returns false if it ran out of patience; a later call goes on from there.
bool plan(CompiledKernel& kernel, CompiledRegion& region, const RegionInputs& inputs, uint64_t control_word,
          bool may_cut, std::optional<Duration> patience);

}  // namespace pypto
