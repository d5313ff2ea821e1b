// NaNs and huge numbers need rules of their own, and seldom occur. One test for a whole vector costs less
// than applying those rules to each lane.
#pragma once

#include <functional>

#include "jit/emitter.h"

namespace pypto::jit {

// Otherwise a vector is too short for a test to pay, or "rare-values" is switched off.
bool is_worth_testing(const Operand& floats);

Operand has_nan(const Operand& floats);
// Whether any is NaN, or has a magnitude of at least `bound`.
Operand reaches(const Operand& floats, float bound);

// `usual`, or what the code of `rare` computes out of line.
Operand unless(const Operand& is_rare, const Operand& usual, const std::function<Operand()>& rare);

using Combine = std::function<Operand(const Operand&, const Operand&)>;
// Combines the halves of a vector until so many lanes are left.
Operand by_halves(Operand lanes, int results, const Combine& combine);

}  // namespace pypto::jit
