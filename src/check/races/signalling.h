// How a kernel's threads and cores signal through memory, as far as its text tells.
#pragma once

#include <unordered_set>

#include "ir/module.h"

namespace pypto::check {

struct Signalling {
  explicit Signalling(const Module& module);

  // The plain loads of SIMT functions that are meant to see an atomic's target change: those that steer a
  // `while` loop, seed a compare-and-swap, or only decide whether to update that very element.
  std::unordered_set<const Instr*> peeks;
  // Atomics of threads that wait for a value. Others cannot tell from the element that they are over.
  std::unordered_set<const Instr*> waiting_atomics;
  // Scalar loads that wait for a flag in GM, past the cache.
  std::unordered_set<const Instr*> flag_polls;
  bool has_group_syncs = false;
  bool has_block_fences = false;
  bool has_grid_barriers = false;
};

// Whether a thread's atomic is only a way to load, as adding 0 is.
bool changes_nothing(const Instr& atomic);

}  // namespace pypto::check
