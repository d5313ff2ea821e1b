// Atomics on GM whose results nobody reads. Both engines append them here, and they are applied in order and
// in batches, which share their locks and overlap their cache misses.
#pragma once

#include <array>

#include "ops/simt/instructions.h"

namespace pypto {

struct AtomicLog {
  static constexpr int kCapacity = 128;
  static constexpr int kOperandCapacity = 32 * kKiB;

  // One atomic of a warp, or a run: those of several, whose elements and operands all follow each other.
  struct Entry {
    Byte* start;     // the element of lane 0, or else the one that `offsets` count from
    int64_t count;   // of the elements that `offsets` may reach; 0 if the lanes' elements follow each other
    uint32_t lanes;  // 0 for a run, which ends with its operands
    int32_t first_operand;  // in bytes
    AtomicKind kind;
    DType dtype;
  };

  // Leaves it empty.
  static void apply(AtomicLog* log) noexcept;

  decltype(&apply) when_full = apply;
  int32_t size = 0;
  int32_t operand_bytes = 0;
  // If the last entry is a run: the address after it, and its kind and dtype as in the entry.
  Byte* end_of_run = nullptr;
  uint16_t tag_of_run = 0;
  std::array<Entry, kCapacity + 1> entries;
  alignas(64) std::array<Byte, kOperandCapacity + kWarpSize * sizeof(int64_t)> operands;  // for all lanes
  std::array<std::array<int32_t, kWarpSize>, kCapacity> offsets;
};

}  // namespace pypto
