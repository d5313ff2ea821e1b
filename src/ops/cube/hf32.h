// HF32: FP32 factors with 10 bits of mantissa. Its two settings are bits of the core's control word.
#pragma once

#include "machine/cells.h"
#include "numeric/product.h"

namespace pypto::cube {

constexpr uint64_t kHf32Bit = uint64_t{1} << 46;
constexpr uint64_t kHf32TiesAwayBit = uint64_t{1} << 47;

// What a product that is issued under `control` does to a factor.
inline Hf32 hf32_of(const ControlState& control, DType factor) {
  if (factor != DType::Fp32 || (control.word & kHf32Bit) == 0) return Hf32::Off;
  return (control.word & kHf32TiesAwayBit) != 0 ? Hf32::TiesAway : Hf32::TiesEven;
}

}  // namespace pypto::cube
