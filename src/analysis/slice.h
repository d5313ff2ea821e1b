// Backward slices: all that some instructions need, in data and in control.
#pragma once

#include <functional>
#include <unordered_set>

#include "ir/module.h"

namespace pypto {

using InstrSet = std::unordered_set<const Instr*>;

// The roots, whatever makes or assigns a value that the slice uses, and the constructs round those. It does
// not follow memory.
InstrSet backward_slice(const Region& body, const std::function<bool(const Instr&)>& is_root);

// Removes the other instructions.
void keep_only(Region& body, const InstrSet& kept);

}  // namespace pypto
