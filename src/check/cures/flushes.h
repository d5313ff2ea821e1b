// The `dcci` calls that scalar accesses to GM lack.
#pragma once

#include "check/cures/ordering.h"
#include "check/cures/outline.h"

namespace pypto::check {

// Each stands beside its access, outside as many loops and branches as synchronise nothing.
// For the loops that wait for another core to change an element, but would only ever read their own cache.
std::vector<Cure> plan_poll_flushes(std::span<const std::shared_ptr<Trace>> traces, Outline& outline);

std::vector<Cure> plan_flushes(std::span<const std::shared_ptr<Trace>> traces, Outline& outline);

}  // namespace pypto::check
