// The changes that a launch's counts and traces suggest. Whether they save anything is not known yet.
#pragma once

#include "profile/advice/what_if.h"
#include "profile/report.h"

namespace pypto::profile {

std::vector<Change> propose(const Recording& recording, const Outline& outline, WhatIf& what_if);

}  // namespace pypto::profile
