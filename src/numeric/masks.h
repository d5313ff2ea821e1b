// Mask registers applied to data registers. Lane i of `width` bytes is active when bit i * width is set.
#pragma once

#include "numeric/isa.h"
#include "support/bytes.h"

namespace pypto {

// The first bit of each lane, in any 64 bits of a mask.
constexpr uint64_t lane_bits(int64_t width) { return ~uint64_t{0} / ((uint64_t{1} << width) - 1); }

inline bool mask_bit(const Byte* mask, int64_t bit) { return ((mask[bit / 8] >> (bit % 8)) & 1) != 0; }

inline bool all_active(const Byte* mask, int64_t width) {
  const uint64_t common =
      load<uint64_t>(mask, 0) & load<uint64_t>(mask, 1) & load<uint64_t>(mask, 2) & load<uint64_t>(mask, 3);
  return (common & lane_bits(width)) == lane_bits(width);
}

// Operands may be the same register.
struct MaskKernels {
  // out = active ? on : off, for a whole register; a null `off` is zeros.
  void (*blend)(Byte* out, const Byte* on, const Byte* off, const Byte* mask, int64_t width);
  // From and to one byte, 0 or 1, for each lane. `pack` clears the bits between lanes.
  void (*pack)(Byte* mask, const Byte* flags, int64_t width);
  void (*unpack)(Byte* flags, const Byte* mask, int64_t width);
};

inline const MaskKernels& mask_kernels() { return PerIsa<MaskKernels>::active(); }

}  // namespace pypto
