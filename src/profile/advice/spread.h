// How the work of a launch would lie on more blocks, more evenly, or in fewer trips.
#pragma once

#include <cmath>

#include "profile/advice/recost.h"

namespace pypto::profile {

// A block of the changed launch does a part of what a traced one did.
struct Share {
  struct Trips {
    int64_t first;
    int64_t count;
  };

  int64_t source = 0;
  std::map<SiteId, Trips> trips;   // that it keeps of each shared loop
  std::map<SiteId, double> parts;  // or the part of that loop's work that it does
  bool is_copy = false;            // so it cannot wait for another block

  bool keeps(const Site& site, const Command& command) const {
    if (command.run >= part_of(site) * command.runs) return false;
    const auto found = trips.find(site.shared_loop);
    if (found == trips.end()) return true;
    return command.trip >= found->second.first && command.trip < found->second.first + found->second.count;
  }

  // Of a command that it keeps.
  float weight(const Site& site, const Command& command) const {
    const double wanted = part_of(site) * command.runs;
    return static_cast<float>(command.weight * wanted / std::ceil(wanted));
  }

  double part_of(const Site& site) const {
    const auto found = parts.find(site.shared_loop);
    return found != parts.end() ? found->second : 1;
  }
};

std::vector<Share> unchanged_shares(const DataFlow& flow);
// Each block makes fewer trips, for `Cure::LargerTiles`.
std::vector<Share> shortened_shares(const Sites& sites, const DataFlow& flow, const Change& change);
// Both may change the costs of `commands`. There are no shares if the work cannot be cut so.
std::vector<Share> spread(const Recording& recording, const DataFlow& flow, int64_t blocks,
                          std::span<Command> commands);
std::vector<Share> balance(const Recording& recording, const DataFlow& flow, std::span<Command> commands);

}  // namespace pypto::profile
