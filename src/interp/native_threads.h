// What the machine code of a SIMT function and its caller agree on.
#pragma once

#include "machine/exec.h"

namespace pypto {

// `Native::details` of such a body.
struct NativeThreads {
  int64_t warp_state_bytes = 0;  // for what warps keep while others run
  // Parameters that threads only add integers to, without looking. Each block adds to zeroed memory
  // of its own, and adds that to the real one at its end.
  std::vector<size_t> private_sums;
};

// `NativeCall::facts` points to one of these for each parameter. The code itself only touches
// elements 0 to `readable` or `writable`, and calls back for any other.
struct Window {
  Byte* start;
  int64_t readable;
  int64_t writable;
  // Whole stores go past the caches where none of these bits of their address is set.
  int64_t streaming_mask = -1;
};

// The frame is the usual one, and the warps' state follows it. Returns false, having done nothing, if
// these arguments do not suit the code.
bool run_native_threads(Exec& call, void* entry);

}  // namespace pypto
