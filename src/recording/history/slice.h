// Walks a tape backwards, and keeps what some bits depend on.
#pragma once

#include "recording/history/range_set.h"
#include "recording/history/tape.h"

namespace pypto::recording {

// Bits whose source is sought: as the element's value, or for deciding where that goes.
enum Purpose : uint8_t { kValue, kSteering };
using Wanted = std::array<RangeSet, 2>;

struct Slice {
  std::map<Home, Wanted> wanted;  // at the tape's end, and after slicing at its start
  std::vector<Event> events;
  std::map<int64_t, RangeSet> reads;  // of GM, by argument
  std::vector<std::pair<int64_t, int64_t>>
      missing;  // the block and number of commands that must be traced too
};

void slice_tape(std::vector<Event> tape, Slice& slice);

// Fills in `Event::informed`, and drops the events that only steer and owe nothing to an argument.
void drop_uninformed(std::vector<Event>& events);

}  // namespace pypto::recording
