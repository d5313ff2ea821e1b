// Writes one core's trace.
#pragma once

#include "profile/recorder.h"

namespace pypto::profile {

// Which commands of a block are traced. When a window is full, the next opens once a site that none has
// sampled has taken a noticeable share of the time.
class TraceWindows {
 public:
  void begin(size_t sites, int64_t commands_per_core, int64_t cores);

  bool is_open() const { return left_ > 0; }
  uint8_t number() const { return number_; }
  void count_work(SiteId site, float cycles);
  void count_wait();
  int32_t count_command(SiteId site);  // returns its order

 private:
  void open(int64_t commands);

  int64_t size_ = 0;
  int64_t later_size_ = 0;
  int64_t left_ = 0;
  int64_t waits_left_ = 0;
  int32_t ended_ = 0;
  uint8_t number_ = 0;
  double cycles_ = 0;
  std::vector<float> unseen_cycles_;  // of each site; negative once it has been sampled
};

class Tracer {
 public:
  // What is known of a command when it is issued.
  struct Issue {
    int32_t trip = 0;
    float scalar = 0;
  };

  Tracer(Recording& recording, Core& core);

  void took_control_step(SiteId site) {
    const Site& step = recording_.sites[site];
    if (step.shared_loop == site) ++trip_;
    else if (step.step->kind == StepKind::ForBegin && step.shared_loop != kNoSite &&
             recording_.sites[step.shared_loop].step->instr == step.step->instr)
      trip_ = 0;
  }
  Issue issued(double scalar_cycles) const { return {trip_, static_cast<float>(scalar_cycles)}; }
  void waited(const Exec& x, const Progress& until) {
    if (has(x) && until.command >= 0 && until.command < INT32_MAX) add_wait(x, until);
  }
  void met_barrier(const Exec& x, TracedCommand::Barrier barrier) {
    barriers_[static_cast<size_t>(x.pipe)] = barrier;
  }
  void accessed(const Exec& x, const Access& access) {
    if (has(x)) add_use(x, access);
  }
  // Of work, which `cost` is for, or of a marker. Returns its place in the trace, or -1.
  int64_t ended(const Exec& x, SiteId site, Issue issue, const Cost* cost,
                std::span<const L2Access> footprints);
  void finish(std::span<const Tally> tallies);

 private:
  bool has(const Exec& x) const { return trace_ != nullptr && windows_.is_open() && x.serial < INT32_MAX; }
  static int32_t index(const Exec& x) { return static_cast<int32_t>(x.serial); }
  void add_wait(const Exec& x, const Progress& until);
  void add_use(const Exec& x, const Access& access);
  void add_tile_use(const TracedUse& added);
  void add_uses_of_call(const Exec& x, const Site& call, std::span<const L2Access> footprints);

  const Recording& recording_;
  CoreTrace* trace_ = nullptr;
  TraceWindows& windows_;  // of the block
  std::array<TracedCommand::Barrier, kPipeCount> barriers_{};
  int32_t trip_ = 0;
  bool is_whole_ = true;
};

}  // namespace pypto::profile
