// The order of a launch's commands after changes to its slots, waits and stages.
#pragma once

#include "profile/advice/change.h"
#include "profile/advice/data_flow.h"

namespace pypto::profile {

// A stage of a mixed kernel's program ends when it has handed data over, if it then needs some back.
struct Stages {
  Stages(const Sites& sites, const DataFlow& flow);

  std::vector<int16_t> of_site;
  int16_t last = 0;                 // on either side
  SiteId first_consumer = kNoSite;  // of what the other side has made
  bool are_skewed = false;          // the kernel itself runs some stage late
};

struct Order {
  std::vector<CommandId> commands;  // as the programs issue them, core after core
  std::vector<Edge> waits;
  std::vector<bool> relaxed;  // sites whose own waits and barriers are gone
};

// Nothing if a command would come before one whose result it needs.
std::optional<Order> reorder(const DataFlow& flow, const Stages& stages, Changes changes);

}  // namespace pypto::profile
