// Runs a recording on a model of the chip, in the order of the device's time. Each pipe works through
// its log; a command starts once it is issued and its waits are over; all cores share L2 and GM.
#pragma once

#include "profile/history.h"
#include "profile/l2_cache.h"
#include "profile/recorder.h"

namespace pypto::profile {

// All in cycles.
struct PipeTimes {
  double busy = 0;
  double waiting = 0;
};

struct CoreTimes {
  double end = 0;
  std::array<PipeTimes, kPipeCount> pipes;
};

struct SiteTimes {
  double waiting = 0;
  double throttled = 0;  // by L2 and GM, beyond its own cycles
};

struct Replay {
  double cycles = 0;  // with the launch's own
  std::vector<CoreTimes> cores;
  std::vector<SiteTimes> sites;
  double memory_cycles = 0;  // for which L2 and GM were busy
  double l2_cycles = 0;
  double gm_cycles = 0;
  double atomic_cycles = 0;
  double l2_bytes = 0;
  double missed_bytes = 0;
  int64_t slowest_block = 0;
  std::vector<TimeSpan> timeline;
  CriticalPath critical_path;
};

// `chip_blocks` is how many blocks of this kernel the chip can run at once. It notes in the traces when each
// command ran and what it asked of memory. Without spans, there is no critical path either.
Replay replay(Recording& recording, L2Cache& l2, int64_t most_spans, int64_t chip_blocks);
// Of other logs for the same kernel, whose demands on memory are known. Infinite if they deadlock. With
// `weights` each work stands for so many, and the result is the longest chain of works, counted so.
double replay_cycles(const Recording& recording, Logs& logs, int64_t chip_blocks,
                     std::span<const float> weights);

}  // namespace pypto::profile
