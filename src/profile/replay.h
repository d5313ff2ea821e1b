// Runs a recording on a model of the chip, in the order of the device's time. Each pipe works through
// its log; a command starts once it is issued and its waits are over; all cores share L2 and GM.
#pragma once

#include "profile/l2_cache.h"
#include "profile/recorder.h"
#include "profile/timeline.h"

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
  double l2_bytes = 0;
  double missed_bytes = 0;
  std::vector<TimeSpan> timeline;
};

// Uses the logs up. `chip_blocks` is how many blocks of this kernel the chip can run at once.
Replay replay(Recording& recording, L2Cache& l2, int64_t most_spans, int64_t chip_blocks);

}  // namespace pypto::profile
