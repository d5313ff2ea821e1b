// The profile of one launch. Times are in cycles, and are estimates; counts are exact.
#pragma once

#include "profile/replay.h"

namespace pypto::profile {

// What one line of source did on one pipe, over all cores of one kind.
struct Line {
  LocationId location{};
  Side side = Side::Vector;
  PipeType pipe = PipeType::S;
  Counters counters;
  double cycles = 0;
  double waiting = 0;
  double critical = 0;  // of the critical path
  LiveRegisters live;
};

struct Body {
  const Function* function;
  int64_t calls;
  LiveRegisters live;
  LiveRegisters budget;
};

struct Slot {
  const TileDeclaration* tile;
  int64_t index;
  int64_t address;
  int64_t bytes;
  int64_t uses;
};

// A helper that declares tiles says less about one than the line that calls it.
inline LocationId place_of(const Module& module, const TileDeclaration& tile) {
  const LocationId caller = module.at(tile.location).caller;
  return caller != LocationId::Unknown ? caller : tile.location;
}

struct Buffer {
  MemorySpace space;
  int64_t used = 0;  // bytes that some tile covers
  std::vector<Slot> slots;
};

// The mean over the cores of one kind that did anything.
struct PipeLoad {
  Side side;
  PipeType pipe;
  PipeTimes times;
};

struct Bottleneck {
  std::string name;  // a pipe, "GM", "L2", "launch" or "dependencies"
  std::string message;
  bool is_gm = false;
};

struct Report {
  Replay replay;
  std::vector<Line> lines;
  std::vector<Line> callers;  // with the cycles of the helpers and functions that they call, and no counts
  std::vector<Body> bodies;
  std::vector<Buffer> buffers;
  std::vector<PipeLoad> pipes;
  std::map<std::string, int64_t> paths;  // bytes
  double cube_peak = 0;                  // multiply-adds of one core in a cycle, for the dtypes used
  Bottleneck bottleneck;
};

// What advice needs of a report.
struct Outline {
  double cycles = 0;
  int64_t chip_blocks = 0;
  double shared_cycles = 0;  // for which memory or the queues of atomics were busy
  double mean_end = 1;       // of the blocks, as a share of the last one's
  bool is_cold = false;      // GM is the bottleneck, though all that it gave would fit in L2
  std::vector<SiteTimes> sites;
  std::array<int64_t, kSpaceCount> used_bytes{};
};

Report make_report(Recording& recording, L2Cache& l2, int64_t most_spans, int64_t chip_blocks);
Outline outline_of(const Recording& recording, const Report& report, int64_t chip_blocks);
Bottleneck find_bottleneck(const Recording& recording, const Replay& replay);

}  // namespace pypto::profile
