#include "ops/vf/saturation.h"

#include <algorithm>

namespace pypto {
namespace {

// These pass bits on, whatever those mean.
constexpr std::string_view kBitwiseLanes[] = {"and", "or", "xor", "not"};

// While it is set, the saturation bits govern the casts that have no flag of their own.
constexpr int kGlobalSaturationBit = 60;

}  // namespace

ControlledLanes saturating_lanes(const LaneKernel& kernel, const ControlState& control) {
  if (is_integer(kernel.dtype) && saturates(control, SaturationFlagMode::INT)) {
    const LaneKernel* clamping = find_lane_kernel(cat({kernel.name, "_saturating"}), kernel.dtype);
    return {clamping != nullptr ? clamping : &kernel};
  }
  const bool finishes = kernel.result == DType::Fp16 && saturates(control, SaturationFlagMode::FLOAT) &&
                        std::ranges::count(kBitwiseLanes, kernel.name) == 0;
  return {&kernel, finishes ? &lane_kernel("saturate", DType::Fp16) : nullptr};
}

Overflow cast_overflow(const ControlState& control, DType from, DType to, std::optional<bool> requested) {
  const bool globally =
      ((control.word >> kGlobalSaturationBit) & 1) != 0 &&
      saturates(control, is_float(to) ? SaturationFlagMode::FLOAT : SaturationFlagMode::CAST);
  if (!requested.value_or(globally || (from == DType::Fp32 && kFloat8s.contains(to)))) return Overflow::Plain;
  const bool keeps_nan =
      kFloat8s.contains(to) && to != DType::Hf8 && !saturates(control, SaturationFlagMode::FLOAT8);
  return keeps_nan ? Overflow::SaturateKeepingNan : Overflow::Saturate;
}

}  // namespace pypto
