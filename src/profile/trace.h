// One core's commands as they ended, with what each waited for and touched. The adviser changes traces and
// replays them. A long one holds only windows: the start of the block, and of each later phase.
#pragma once

#include "machine/exec.h"
#include "profile/command_log.h"

namespace pypto::profile {

struct TracedCommand {
  enum class Barrier : uint8_t { None, Pipe, Core };

  SiteId site = 0;
  PipeType pipe = PipeType::S;
  bool is_marker = false;
  Barrier barrier = Barrier::None;
  uint8_t window = 0;
  int32_t serial = 0;  // its place in the program's order, by which waits and uses name it
  int32_t trip = 0;    // of its site's shared loop
  int32_t order = -1;  // among the commands of its block, as they ended
  float scalar = 0;    // cycles of the program since the command before
  Cost cost;
  // These come from the replay, and stay 0 on pipe S.
  float start = 0;
  float end = 0;
  MemoryDemand demand;
};

struct TracedWait {
  int32_t command;
  int32_t core;  // the rest is of what it waited for
  int32_t awaited;
};

// Of a tile, or of rows of GM.
struct TracedUse {
  int32_t command;
  Use use;
  MemorySpace space;
  uint16_t owner;  // the sub-block, or the first argument with that storage
  int64_t start;
  int64_t bytes = 0;  // the rest is only for GM
  int64_t rows = 1;
  int64_t pitch = 0;

  int64_t end() const { return start + (rows - 1) * pitch + bytes; }
};

struct CoreTrace {
  Side side = Side::Vector;
  std::vector<int64_t> runs;  // of each site, if some commands are left out
  std::vector<TracedCommand> commands;
  std::vector<TracedWait> waits;
  std::vector<TracedUse> uses;
};

}  // namespace pypto::profile
