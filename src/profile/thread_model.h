// The counts and the time of one core's SIMT launches.
#pragma once

#include "machine/counting_listener.h"
#include "profile/atomic_queues.h"
#include "profile/command_log.h"
#include "profile/counters.h"
#include "profile/warp_sectors.h"

namespace pypto::profile {

// The cost of one of `calls` launches that have these counts together. It shares the cycles out among
// `steps`.
Cost time_threads(const Part& part, std::span<const Site> body, std::span<Tally> steps, int64_t calls,
                  int64_t widening = 1);  // the times as many warps as the function has

class ThreadModel {
 public:
  ThreadModel(const Sites& sites, AtomicQueues& queues);

  void begin(SiteId call);
  void count_steps(std::span<const StepCount> steps);
  void count_access(const Exec& x, const Access& access);
  // Adds to the tallies of all sites, and gives the GM that went through L2.
  Cost end(std::span<Tally> tallies, std::vector<L2Access>& footprints);

 private:
  // The sectors of L2 that a launch has read or written in one argument.
  struct Lines {
    std::vector<uint64_t> bits;
    std::vector<uint32_t> words;  // those that are not 0
    int64_t traffic = 0;
  };

  void count_run(Tally& tally, const Access& access);
  void count_atomics(Tally& tally, const Exec& x, const Access& access, std::span<const int64_t> addresses);
  void count_gm_lines(Tally& tally, const Access& access, std::span<const int64_t> lines);
  static void list(Lines& lines, L2Access shape, std::vector<L2Access>& footprints);

  const Sites& sites_;
  AtomicQueues& queues_;
  SiteId call_ = 0;
  const Step* steps_ = nullptr;
  std::vector<Tally> tallies_;
  std::vector<uint64_t> cache_;  // direct-mapped: the line that each place holds
  std::vector<std::array<Lines, 2>> arguments_;
  // What this launch's atomics have done in each queue.
  struct Queue {
    int32_t turns = 0;
    uint32_t words = 0;  // a bit for each four bytes
  };
  std::vector<Queue> own_queues_;
  int32_t most_turns_ = 0;
  WarpSectors warp_;
};

}  // namespace pypto::profile
