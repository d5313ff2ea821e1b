// The counts and the time of one core's SIMT launches. A launch takes as long as the slowest of its
// warp schedulers, its memory unit, its cache misses, and the chain of latencies of one warp.
#pragma once

#include "machine/counting_listener.h"
#include "profile/command_log.h"
#include "profile/counters.h"

namespace pypto::profile {

class ThreadModel {
 public:
  explicit ThreadModel(const Sites& sites);

  void begin(SiteId call);
  void count_steps(std::span<const StepCount> steps);
  void count_access(const Exec& x, const Access& access);
  // Adds to the tallies of all sites, and gives the GM that went through L2. Returns the cycles.
  double end(std::span<Tally> tallies, std::vector<L2Access>& footprints);

 private:
  // The lines of L2 that a launch has read or written in one argument.
  struct Lines {
    std::vector<uint64_t> bits;
    std::vector<uint32_t> words;  // those that are not 0
    int64_t traffic = 0;
  };

  void count_run(Tally& tally, const Access& access);
  bool count_gm_lines(Tally& tally, const Access& access, std::span<const int64_t> lines);
  static void list(Lines& lines, L2Access shape, std::vector<L2Access>& footprints);

  const Sites& sites_;
  SiteId first_ = 0;
  const Step* steps_ = nullptr;
  std::vector<Tally> tallies_;
  std::vector<uint64_t> cache_;  // direct-mapped: the line that each place holds
  std::vector<std::array<Lines, 2>> arguments_;
  int64_t missed_accesses_ = 0;
  int64_t missed_lines_ = 0;
};

}  // namespace pypto::profile
