// Notes on a kernel's text, for mistakes that no run shows.
#pragma once

#include "check/findings.h"
#include "ir/module.h"

namespace pypto::check {

void lint(const Module& module, Findings& findings);

}  // namespace pypto::check
