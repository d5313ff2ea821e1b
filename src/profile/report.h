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

struct Advice {
  std::string code;
  std::string message;
  std::string help;
  LocationId location{};
  double share = 0;  // of the launch's time that is at stake, roughly
};

struct Bottleneck {
  enum class Cause : uint8_t { Launch, Gm, L2, VectorPipe, OtherPipe, Dependencies };

  Cause cause = Cause::Launch;
  std::string name;  // a pipe, "GM", "L2", "launch" or "dependencies"
  std::string message;
};

struct Report {
  Replay replay;
  std::vector<Line> lines;
  std::vector<Body> bodies;
  std::vector<Buffer> buffers;
  std::vector<PipeLoad> pipes;
  std::map<std::string, int64_t> paths;    // bytes
  std::array<int64_t, 2> working_cores{};  // for each side
  double cube_peak = 0;                    // multiply-adds of one core in a cycle, for the dtypes used
  Bottleneck bottleneck;
  std::vector<Advice> advice;
};

Report make_report(Recording& recording, L2Cache& l2, int64_t most_spans, int64_t chip_blocks);

Bottleneck find_bottleneck(const Recording& recording, const Report& report);
// The weightiest first.
std::vector<Advice> advise(const Recording& recording, const Report& report, int64_t chip_blocks);

}  // namespace pypto::profile
