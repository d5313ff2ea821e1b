// Which works of a traced launch must be ordered, because they touch the same bytes.
#pragma once

#include "check/cures/ordering.h"
#include "check/cures/outline.h"

namespace pypto::check {

// In the direction in which they ran. Sorted.
std::vector<Dependence> observed_dependences(const Trace& trace);

// In the direction that the author of a racy kernel must have meant. Sorted.
//
// On one core that is program order, and between cores that run one program the order of their statements and
// trips. Between the Cube and the Vector side, data is written before it is read, and read before the next
// data replaces it.
std::vector<Dependence> intended_dependences(const Trace& trace, const Positions& positions);

}  // namespace pypto::check
