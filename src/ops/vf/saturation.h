// What the saturation bits of the control word do to register and Tile operations.
#pragma once

#include "machine/cells.h"
#include "numeric/cast.h"
#include "numeric/kernels.h"

namespace pypto {

constexpr uint64_t bit_range(int64_t first, int64_t last) {
  return (~uint64_t{0} << first) & (~uint64_t{0} >> (63 - last));
}

constexpr uint64_t kWritableControlBits = bit_range(6, 10) | bit_range(45, 45) | bit_range(48, 48) |
                                          bit_range(50, 50) | bit_range(53, 53) | bit_range(59, 60);

// The bit of a kind of saturation, and the value that turns it on.
struct SaturationBit {
  int position;
  bool when_on;
};
constexpr SaturationBit saturation_bit(SaturationFlagMode kind) {
  constexpr SaturationBit kBits[] = {{48, false}, {50, false}, {53, true}, {59, false}};
  return kBits[static_cast<size_t>(kind)];
}

constexpr bool saturates(const ControlState& control, SaturationFlagMode kind) {
  return (((control.word >> saturation_bit(kind).position) & 1) != 0) == saturation_bit(kind).when_on;
}

constexpr uint64_t kArithmeticSaturationBits =
    uint64_t{1} << saturation_bit(SaturationFlagMode::FLOAT).position |
    uint64_t{1} << saturation_bit(SaturationFlagMode::INT).position;

// False as a launch starts: every lane function is then just its kernel.
constexpr bool saturates_arithmetic(const ControlState& control) {
  return saturates(control, SaturationFlagMode::FLOAT) || saturates(control, SaturationFlagMode::INT);
}

// A lane function under a control word: `kernel`, and then, unless it is null, `finish` on its results.
struct ControlledLanes {
  const LaneKernel* kernel;
  const LaneKernel* finish = nullptr;

  void operator()(void* out, const void* a, const void* b, const void* c, int64_t count) const {
    (*kernel)(out, a, b, c, count);
    if (finish != nullptr) (*finish)(out, out, nullptr, nullptr, count);
  }
};

ControlledLanes saturating_lanes(const LaneKernel& kernel, const ControlState& control);

inline ControlledLanes controlled(const LaneKernel& kernel, const ControlState& control) {
  return saturates_arithmetic(control) ? saturating_lanes(kernel, control) : ControlledLanes{&kernel};
}

// For arithmetic results that no lane function made, such as a reduction's.
inline void saturate_results(const ControlState& control, DType dtype, void* results, int64_t count) {
  if (dtype == DType::Fp16 && saturates(control, SaturationFlagMode::FLOAT))
    lane_kernel("saturate", dtype)(results, results, nullptr, nullptr, count);
}

// For a pair that can saturate. `requested` is the instruction's own flag, if the kernel gave one.
Overflow cast_overflow(const ControlState& control, DType from, DType to,
                       std::optional<bool> requested = std::nullopt);

}  // namespace pypto
