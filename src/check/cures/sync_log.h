// What the checker keeps of a launch's synchronisation, for questions that only its end or later launches can
// answer.
#pragma once

#include "check/cures/needless.h"
#include "check/options.h"
#include "check/races/traffic.h"

namespace pypto::check {

struct SyncLog {
  void launch_began(const Launch& launch, const Options& options);
  void launch_ended(Findings& findings, bool completed);

  // Set before the launch.
  bool is_for_cures = false;
  std::shared_ptr<Traffic> traffic;

  std::shared_ptr<Trace> trace;  // null if nobody will ask
  BodyBarriers barriers;
  std::vector<LocationId> needed;  // the barriers and flags that get no `needless-sync`
};

}  // namespace pypto::check
