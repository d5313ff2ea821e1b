// Atomics on GM whose results nobody reads. Machine code appends them here, and they are applied in order and
// in batches, which share their locks and overlap their cache misses.
#pragma once

#include <array>

#include "ops/simt/instructions.h"

namespace pypto {

struct AtomicLog {
  static constexpr int kCapacity = 256;

  // One atomic of a warp.
  struct Entry {
    Byte* start;    // the element of lane 0, or else the one that `offsets` count from
    int64_t count;  // of the elements that `offsets` may reach; 0 if the lanes' elements follow each other
    uint32_t lanes;
    AtomicKind kind;
    DType dtype;
  };

  // Leaves it empty.
  static void apply(AtomicLog* log) noexcept;

  decltype(&apply) when_full = apply;
  int32_t size = 0;
  int32_t operand_bytes = 0;
  std::array<Entry, kCapacity> entries;
  alignas(64) std::array<Byte, kCapacity * kWarpSize * sizeof(int64_t)> operands;  // packed, for all lanes
  std::array<std::array<int32_t, kWarpSize>, kCapacity> offsets;
};

}  // namespace pypto
