// Gathers from and scatters to UB.
#pragma once

#include "ops/vf/memory/addresses.h"

namespace pypto::vf {

// "vf.read.indexed" and "vf.write.indexed" after their address. `kPayload` is the dtype to load, or the
// register to store.
enum IndexedArg : uint8_t { kIndices = kAfterAddress, kIndexedMask, kElementBytes, kPayload };

// Which bytes each lane moves.
struct IndexedLayout {
  IndexedLayout(int64_t element, DType index_dtype);

  int64_t element;    // bytes moved
  int64_t index;      // bytes of an index
  int64_t slot;       // bytes from one lane of the data register to the next
  int64_t mask_step;  // bits likewise in the mask
  int64_t scale;      // bytes of UB for one step of an index
  int64_t lanes;
};

}  // namespace pypto::vf
