// What all cores share: the bandwidth of L2, that of GM, and the queues of atomics. Each serves commands in
// the order in which they start.
#pragma once

#include <algorithm>

#include "profile/command_log.h"

namespace pypto::profile {

class SharedMemory {
 public:
  struct Times {
    double through;  // when the pipe is free again
    double end;
  };

  explicit SharedMemory(const Part& part) : part_(part) {}

  Times serve(const Cost& cost, const MemoryDemand& demand, double start) {
    if (demand.missed > 0) {
      if (awake_ < 0) {
        awake_ = start + part_.gm_first_miss_factor * cost.latency;
        waking_ = awake_ - start;
      }
      start = std::max(start, awake_);
    }
    const double own = cost.cycles + cost.missing * demand.missed;
    double through = start + own;
    if (demand.l2 > 0 || demand.gm > 0) {
      const double before = std::max({l2_free_, gm_free_, start});
      through = std::max({through, take(l2_free_, start, demand.l2), take(gm_free_, start, demand.gm)});
      busy_ += std::max({l2_free_, gm_free_, before}) - before;
    }
    through = std::max(through, take(atomics_free_, start + own * cost.queued_from, demand.atomics));
    // Threads have waited for their misses already.
    const double missed = cost.missing > 0 ? 0 : demand.missed;
    return {through, through + cost.latency * (1 + part_.gm_miss_factor * missed)};
  }

  double busy_cycles() const { return busy_ + waking_; }  // L2 or GM
  double waking_cycles() const { return waking_; }

 private:
  static double take(double& free, double start, double cycles) {
    return cycles > 0 ? free = std::max(free, start) + cycles : start;
  }

  const Part& part_;
  double l2_free_ = 0;
  double gm_free_ = 0;
  double atomics_free_ = 0;
  double awake_ = -1;
  double waking_ = 0;
  double busy_ = 0;
};

}  // namespace pypto::profile
