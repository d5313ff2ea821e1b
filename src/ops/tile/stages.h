// One stage of a formula over dense elements, under the core's control word.
#pragma once

#include "ops/tile/formula.h"

namespace pypto::tiles {

void run_stage(const Exec& x, const Formula::Stage& stage, Byte* out, const std::array<const Byte*, 3>& in,
               int64_t count);

}  // namespace pypto::tiles
