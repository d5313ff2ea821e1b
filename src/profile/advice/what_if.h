// Replays a launch's traces with changes made.
#pragma once

#include "profile/advice/recost.h"
#include "profile/advice/reorder.h"

namespace pypto::profile {

class WhatIf {
 public:
  // `cycles` is what the whole launch took.
  WhatIf(const Recording& recording, double cycles, int64_t chip_blocks);

  // In cycles of the whole launch. It is 0 if they cannot be made, and negative if they do harm.
  double saving(std::vector<const Change*> changes);
  // The same for a change that may not outlive the call, and so is not remembered. Nothing if it cannot be
  // made.
  std::optional<double> try_out(const Change& change);

  const DataFlow flow;
  const Stages stages;

 private:
  double traced_cycles(Changes changes);
  double beyond_trace(Changes changes) const;

  const Recording& recording_;
  const int64_t chip_blocks_;
  Recoster recoster_;
  std::vector<int64_t> traced_runs_;  // of each site
  const double cycles_;
  const double traced_;
  std::map<std::vector<const Change*>, double> known_;
};

}  // namespace pypto::profile
