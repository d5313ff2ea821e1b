// Chooses the statements that cure the races of traced launches, and where they go.
#pragma once

#include "check/cures/ordering.h"
#include "check/cures/outline.h"

namespace pypto::check {

struct Plan {
  std::vector<Cure> cures;
  std::vector<GapUse> uses;  // a line in a gap that both sides pass needs a section of its own
};

// Launches without races are wanted too: a cure must not upset them. Uses the traces up.
Plan plan_cures(std::span<const std::shared_ptr<Trace>> traces, Outline& outline);

}  // namespace pypto::check
