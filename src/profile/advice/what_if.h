// Replays a launch's traces with changes made.
#pragma once

#include "profile/advice/recost.h"
#include "profile/advice/reorder.h"
#include "profile/report.h"

namespace pypto::profile {

class WhatIf {
 public:
  WhatIf(const Recording& recording, const Outline& outline);

  // In cycles of the whole launch. It is 0 if they cannot be made, and negative if they do harm.
  double saving(std::vector<const Change*> changes);
  // The same for a change that may not outlive the call, and so is not remembered. Nothing if it cannot be
  // made.
  std::optional<double> try_out(const Change& change);

  const DataFlow flow;
  const Stages stages;

 private:
  double traced_cycles(Changes changes, Recoster& recoster);

  const Recording& recording_;
  const Outline& outline_;
  Recoster recoster_;
  const double traced_;
  std::map<std::vector<const Change*>, double> known_;
};

}  // namespace pypto::profile
