// Every write of a launch to GM, from a replay that follows no values.
#pragma once

#include "recording/replay.h"

namespace pypto::recording {

// Counts the commands of a block as they first begin. Call it for each of them, with each attempt.
int64_t command_number(const Exec& command);

struct Store {
  // Of a warp's: the one that wrote a row.
  int lane_of(int64_t row) const;

  Occasion occasion;
  int64_t block = 0;
  int64_t command = 0;  // see `command_number`
  int64_t sequence = 0;
  std::vector<Range> ranges;  // of host bytes
  int64_t row_bytes = 0;
  uint32_t lanes = 0;
  bool is_tail = false;  // its tile's valid shape is less than the tile
};

struct Stores {
  std::vector<Store> all;  // in the order in which they ran
  Memory after;
};

// Without `details`, one store stands for all that a command or a warp wrote in a row: it has no more than
// its block, command, warp and ranges, and the stores are in no order.
Stores find_stores(Replayer& replayer, int launch, bool details);

}  // namespace pypto::recording
