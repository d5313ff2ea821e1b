// The barriers and fences that cure races inside vector functions and SIMT functions.
#pragma once

#include "check/cures/ordering.h"
#include "check/cures/outline.h"

namespace pypto::check {

// Threads may race both within a trip and from one to the next, which a run cannot tell apart. So each plan
// has the first cure that is still missing, and a race that outlasts it gets the next from a later run.
std::vector<Cure> plan_body_cures(std::span<const std::shared_ptr<Trace>> traces, Outline& outline);

}  // namespace pypto::check
