// What is worth changing in a launch, with what the model says that it would save.
#pragma once

#include "profile/advice/change.h"
#include "profile/report.h"

namespace pypto::profile {

struct Advice {
  std::vector<Change> changes;  // several if they pay only together; the leading one first
  double saving = 0;            // in cycles
  std::string caveat;           // on the room that the changes need
};

// The largest saving first.
std::vector<Advice> advise(const Recording& recording, const Outline& outline);

}  // namespace pypto::profile
