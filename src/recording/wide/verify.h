// Holds the wirings against what the instructions really did. The tests ask for it.
#pragma once

#include <set>

#include "recording/replay.h"

namespace pypto::recording {

// A message for each operation and kind of disagreement in a launch.
std::set<std::string> verify_wirings(Replayer& replayer, int launch);

}  // namespace pypto::recording
