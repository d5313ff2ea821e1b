// Movement of lanes within whole registers. Widths are in bytes, and results may be operands.
#pragma once

#include "numeric/isa.h"
#include "support/bytes.h"

namespace pypto {

// A register as slots of `slot` bytes, each holding a narrow value of `piece` bytes at `offset`.
struct Placement {
  int64_t slot;
  int64_t piece;
  int64_t offset;
};

struct ShuffleKernels {
  // Every lane becomes the one at `value`.
  void (*splat)(Byte* out, const Byte* value, int64_t width);
  // a0 b0 a1 b1 ... fills `low`, then `high`.
  void (*zip)(Byte* low, Byte* high, const Byte* a, const Byte* b, int64_t width);
  // The even and the odd lanes of `a` followed by `b`.
  void (*unzip)(Byte* even, Byte* odd, const Byte* a, const Byte* b, int64_t width);
  // out[i] = table[indices[i] mod lanes].
  void (*look_up)(Byte* out, const Byte* table, const Byte* indices, int64_t width);
  // The active lanes, in order, and then zeros.
  void (*compress)(Byte* out, const Byte* lanes, const Byte* mask, int64_t width);
  // From dense values to their places, with zeros between, and back. These do not work in place.
  void (*place)(Byte* out, const Byte* dense, const Placement& placement);
  void (*collect)(Byte* dense, const Byte* lanes, const Placement& placement);
};

inline const ShuffleKernels& shuffle_kernels() { return PerIsa<ShuffleKernels>::active(); }

}  // namespace pypto
