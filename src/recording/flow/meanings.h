// Finds what a lane function would give if nothing rounded.
#pragma once

#include "numeric/cast.h"
#include "numeric/kernels.h"
#include "numeric/wide.h"

namespace pypto::recording {

// Null for those that work on the bits of a number.
const Meaning* meaning_of(const LaneKernel& kernel);
const Meaning& meaning_of(std::string_view lane_function);
const Meaning& integral_meaning(Rounding rounding);

}  // namespace pypto::recording
