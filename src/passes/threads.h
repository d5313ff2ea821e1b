// The passes over SIMT functions.
#pragma once

#include "ir/builder.h"

namespace pypto {

// Refuses Vec tiles in the part of UB that threads need. A tile may be declared after the launch.
void limit_tiles_beside_threads(const Module& module);

// Each thread may choose a tile or Tensor of its own, but a warp has one cell for such a value. So a
// choice becomes the number of the parameter chosen, on which its accesses already branch.
void number_chosen_containers(Builder& builder, Function& body);

// A plain load is not volatile on the device, and each core caches GM for itself.
void warn_of_plain_polling(Builder& builder, const Function& body);

// Folds what the launch has made constant, and moves what is the same for a whole block to the start,
// where the engines compute it once.
void hoist_uniform_values(Builder& builder, Function& body);

}  // namespace pypto
