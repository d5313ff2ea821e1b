// What atomics do to memory.
#pragma once

#include "ops/simt/instructions.h"

namespace pypto {

inline AtomicKind atomic_kind(const Instr& atomic) {
  return *static_cast<const AtomicKind*>(atomic.plan.get());
}

// The lane function that gives the new content from the old and the operand. Null if the kind has none.
const LaneKernel* combining_kernel(AtomicKind kind, DType dtype);

// One atomic of a warp. The arrays have a place for each lane.
template <class Offset>
struct Updates {
  AtomicKind kind;
  DType dtype;
  uint32_t lanes;
  Byte* start;  // aligned, and the lanes' offsets from it are in range
  const Offset* offsets;
  const Byte* operands;
  const Byte* compares = nullptr;
  Byte* previous = nullptr;  // if wanted
  int64_t count = kFarAway;  // no offset is as high, or negative, if this is small
};

// Lowest lane first, in memory that the caller has to itself.
void update_exclusively(const Updates<int64_t>& updates);
void update_exclusively(const Updates<int32_t>& updates);
// The same in GM, taking the locks.
void update_shared(const Updates<int64_t>& updates);
void update_shared(const Updates<int32_t>& updates) noexcept;

}  // namespace pypto
