// Makes a failing point smaller. Bugs of tails recur with a period, so it steps by the model's moduli, where
// plain bisection would lose the failure at once.
#pragma once

#include <functional>

#include "explore/search.h"

namespace pypto::explore {

// `run` must tell the search of the run that it makes. The result is the last point at which that failed.
Point shrink(const Search& search, Point failing, const std::function<Outcome(const Point&)>& run);

}  // namespace pypto::explore
