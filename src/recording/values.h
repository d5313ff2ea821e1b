// What one line computed, each time that it ran.
#pragma once

#include "debug/views.h"
#include "recording/replay.h"

namespace pypto::recording {

struct LineValue {
  Occasion occasion;
  uint64_t call;   // the serial of the command that started a warp
  uint32_t lanes;  // of a warp: those that have an element
  debug::Elements elements;
};

struct LineValues {
  std::vector<LineValue> all;  // by launch, then by core, then in time
  bool has_run = false;        // even if it gave no value
};

// Throws `TooLarge` past `limit` bytes.
LineValues values_of_line(Replayer& replayer, int line, int64_t limit);

}  // namespace pypto::recording
