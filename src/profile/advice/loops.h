// Whether the trips of a shared loop could run side by side: on more blocks, or in larger tiles.
#pragma once

#include "profile/advice/data_flow.h"

namespace pypto::profile {

enum class Trips : uint8_t {
  Independent,
  Reducing,    // they build up a result, whose parts could be combined at the end
  Sequential,  // what one writes to GM needs the one before
};

// The worst of all shared loops.
Trips classify_trips(const Recording& recording, const DataFlow& flow);
// Of any command in that shared loop, on one core.
int64_t most_runs(const Sites& sites, const DataFlow& flow, SiteId loop);

struct Enlargement {
  std::vector<SiteId> loops;
  int64_t most = 1;  // times as large, for which they have the trips
};
// The shared loops that only move and compute tiles on Vector cores.
Enlargement find_enlargement(const Recording& recording, const DataFlow& flow);

}  // namespace pypto::profile
