// How loads and stores rearrange bytes between UB and a register, in units of 1, 2, 4 or 8 bytes.
#pragma once

#include "numeric/isa.h"
#include "support/bytes.h"

namespace pypto {

enum class LoadPattern : uint8_t {
  Whole,
  Unaligned,  // the same, from any multiple of the unit
  Broadcast,
  Upsample,
  Downsample,
  Unpack,
  Unpack4,
  Block,
  UnitPerBlock,
  Deinterleave,  // fills two registers
};

enum class StorePattern : uint8_t {
  Whole,
  Pack,  // the low half of each unit
  Pack4,
  First,       // takes no mask
  Interleave,  // takes two registers and no mask
};

constexpr int64_t footprint(LoadPattern pattern, int64_t unit) {
  switch (pattern) {
    case LoadPattern::Broadcast: return unit;
    case LoadPattern::Upsample:
    case LoadPattern::Unpack: return kRegisterBytes / 2;
    case LoadPattern::Downsample:
    case LoadPattern::Deinterleave: return kRegisterBytes * 2;
    case LoadPattern::Unpack4: return kRegisterBytes / 4;
    case LoadPattern::Block: return kBlockBytes;
    case LoadPattern::UnitPerBlock: return unit * kRegisterBytes / kBlockBytes;
    default: return kRegisterBytes;
  }
}

constexpr int64_t footprint(StorePattern pattern, int64_t unit) {
  switch (pattern) {
    case StorePattern::Pack: return kRegisterBytes / 2;
    case StorePattern::Pack4: return kRegisterBytes / 4;
    case StorePattern::First: return unit;
    case StorePattern::Interleave: return kRegisterBytes * 2;
    default: return kRegisterBytes;
  }
}

constexpr int64_t alignment_of_footprint(int64_t bytes) { return bytes < kBlockBytes ? bytes : kBlockBytes; }
constexpr int64_t alignment(LoadPattern pattern, int64_t unit) {
  return pattern == LoadPattern::Unaligned ? unit : alignment_of_footprint(footprint(pattern, unit));
}
constexpr int64_t alignment(StorePattern pattern, int64_t unit) {
  return alignment_of_footprint(footprint(pattern, unit));
}

// The unit of memory that unit `index` of the loaded registers gets; -1 for zeros.
[[gnu::always_inline]] constexpr int64_t source_unit(LoadPattern pattern, int64_t unit, int64_t index) {
  const int64_t lanes = kRegisterBytes / unit;
  switch (pattern) {
    case LoadPattern::Broadcast: return 0;
    case LoadPattern::Upsample: return index / 2;
    case LoadPattern::Downsample: return index * 2;
    case LoadPattern::Unpack: return index % 2 == 0 ? index / 2 : -1;
    case LoadPattern::Unpack4: return index % 4 == 0 ? index / 4 : -1;
    case LoadPattern::Block: return index % (kBlockBytes / unit);
    case LoadPattern::UnitPerBlock: return index / (kBlockBytes / unit);
    case LoadPattern::Deinterleave: return index % lanes * 2 + index / lanes;
    default: return index;
  }
}

// Memory and registers never overlap. `second` is the other register of the patterns that have two.
struct DistributionKernels {
  void (*load)(LoadPattern pattern, int64_t unit, Byte* first, Byte* second, const Byte* memory);
  void (*store)(StorePattern pattern, int64_t unit, Byte* memory, const Byte* first, const Byte* second);
};

inline const DistributionKernels& distribution_kernels() { return PerIsa<DistributionKernels>::active(); }

}  // namespace pypto
