// How the work of a launch would lie on more blocks, or more evenly on those that it has.
#pragma once

#include "profile/advice/recost.h"

namespace pypto::profile {

// A block of the changed launch does a part of what a traced one did.
struct Share {
  struct Trips {
    int64_t first;
    int64_t count;
  };

  int64_t source = 0;
  std::map<SiteId, Trips> trips;  // that it keeps of each shared loop
  int32_t last = INT32_MAX;       // in the order of the source's commands
  bool is_copy = false;           // so it cannot wait for another block

  bool keeps(const Site& site, const Command& command) const {
    if (command.order > last) return false;
    const auto found = trips.find(site.shared_loop);
    if (found == trips.end()) return true;
    return command.trip >= found->second.first && command.trip < found->second.first + found->second.count;
  }
};

std::vector<Share> unchanged_shares(const DataFlow& flow);
// Both may change the costs of `commands`. There are no shares if the work cannot be cut so.
std::vector<Share> spread(const Recording& recording, const DataFlow& flow, int64_t blocks,
                          std::span<Command> commands);
std::vector<Share> balance(const Recording& recording, const DataFlow& flow, std::span<Command> commands);

}  // namespace pypto::profile
