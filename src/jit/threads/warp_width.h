// How many lanes run at once. Where a block's rows are 8 or 16 threads wide, or its threads walk such rows, a
// whole warp's addresses follow no single pattern, but those of its halves or quarters do. Unless the lanes
// work together, each part can count as a warp.
#pragma once

#include <set>

#include "analysis/threads/divergence.h"
#include "opt/remark.h"

namespace pypto::jit {

// For the widest warp that leaves the fewest accesses without a pattern.
DivergenceAnalysis analyse_at_best_width(const Function& body, const Structure& structure,
                                         std::set<opt::Remark>& remarks);

}  // namespace pypto::jit
