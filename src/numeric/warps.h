// What the warp interpreter does to all 32 lanes at once. Bit i of `lanes` selects lane i.
#pragma once

#include "numeric/kernels.h"
#include "support/bytes.h"

namespace pypto {

struct OffsetRange {
  int64_t lowest;
  int64_t highest;
  bool is_one_run;  // the first lanes alone are selected, and each offset is one more than the last
};

struct WarpKernels {
  bool (*is_one_run)(const int64_t* offsets, uint32_t lanes);
  // The lanes that are negative or not below `bound`, which is neither negative nor too large for them.
  uint32_t (*outside32)(const int32_t* indices, int32_t bound);
  uint32_t (*outside64)(const int64_t* indices, int64_t bound);
  OffsetRange (*survey)(const int64_t* offsets, uint32_t lanes);
  // Each lane's distance from `lowest`, for elements of `width` bytes, and whether it is selected. The others
  // get 0.
  void (*list_rows)(int64_t* distances, Byte* selected, const int64_t* offsets, int64_t lowest, int64_t width,
                    uint32_t lanes);
  // Moves each counter to `from`, or with `advance` on from itself by its step, where that is a trip of its
  // loop. Returns those lanes.
  uint32_t (*count)(int64_t* counters, const int64_t* from, const int64_t* stops, const int64_t* steps,
                    bool advance, uint32_t lanes);
  // Gives the lanes' quotients or remainders, and returns true, if all operands are below 2^31, the dividends
  // not negative and the divisors positive.
  bool (*divide_small)(int64_t* out, const int64_t* dividends, const int64_t* divisors, bool remainders);
  // Copies the selected lanes, of `width` bytes.
  void (*assign)(Byte* to, const Byte* from, int64_t width, uint32_t lanes);
  // By the logarithm of the width: all lanes to all lanes, and lane 0 to all lanes.
  std::array<LaneLoop, 4> copy;
  std::array<LaneLoop, 4> spread;
  // Likewise: each lane takes from `a` the lane that its INT32 in `b` names, modulo 32.
  std::array<LaneLoop, 4> shuffle;
};

inline const WarpKernels& warp_kernels() { return PerIsa<WarpKernels>::active(); }

}  // namespace pypto
