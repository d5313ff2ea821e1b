// Writes one core's trace.
#pragma once

#include "profile/recorder.h"

namespace pypto::profile {

class Tracer {
 public:
  Tracer(Recording& recording, Core& core);

  void took_control_step(SiteId site) {
    const Site& step = recording_.sites[site];
    if (step.shared_loop == site) ++trip_;
    else if (step.step->kind == StepKind::ForBegin && step.shared_loop != kNoSite &&
             recording_.sites[step.shared_loop].step->instr == step.step->instr)
      trip_ = 0;
  }
  void issued(const Exec& x, SiteId site, double scalar_cycles) {
    if (has(x)) add(x, site, scalar_cycles);
    else if (trace_ != nullptr) trace_->is_whole = false;
  }
  void waited(const Exec& x, const Progress& until) {
    if (has(x) && until.command >= 0 && until.command < INT32_MAX)
      trace_->waits.push_back({index(x), until.core, static_cast<int32_t>(until.command)});
  }
  void met_barrier(const Exec& x, TracedCommand::Barrier barrier) {
    if (has(x)) trace_->commands[x.serial].barrier = barrier;
  }
  void accessed(const Exec& x, const Access& access) {
    if (has(x)) add_use(x, access);
  }
  void worked(const Exec& x, const Cost& cost, std::span<const L2Access> footprints);
  void ended(const Exec& x) {
    if (has(x)) trace_->commands[x.serial].order = ended_++;
  }

 private:
  bool has(const Exec& x) const { return x.serial < room_; }
  static int32_t index(const Exec& x) { return static_cast<int32_t>(x.serial); }
  void add(const Exec& x, SiteId site, double scalar_cycles);
  void add_use(const Exec& x, const Access& access);
  void add_tile_use(const TracedUse& added);

  const Recording& recording_;
  CoreTrace* trace_ = nullptr;
  int32_t& ended_;  // commands of the block
  uint64_t room_ = 0;
  int32_t trip_ = 0;
};

}  // namespace pypto::profile
