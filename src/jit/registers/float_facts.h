// What holds for every float in a value. Each fact spares the code for some special case.
#pragma once

#include <unordered_map>

#include "ir/module.h"

namespace pypto::jit::registers {

// Bits. All but the first are kept for FP32 only, and say nothing of NaNs.
using Facts = unsigned;
constexpr Facts kCanonicalNans = 1;
constexpr Facts kNormal = 2;       // or zero, or infinite
constexpr Facts kNonNegative = 4;  // nor -0
constexpr Facts kFarFromZero = 8;  // so that no sum with it is subnormal
constexpr Facts kAtLeastOne = 16;

class FloatFacts {
 public:
  explicit FloatFacts(const Function& function);

  Facts of(const Value* value) const;
  bool has(const Value* value, Facts fact) const { return (of(value) & fact) != 0; }

 private:
  std::unordered_map<const Value*, Facts> known_;
};

}  // namespace pypto::jit::registers
