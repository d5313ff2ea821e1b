// The order among SIMT threads: barriers, syncs of lane groups, and publication by fence and atomic.
#pragma once

#include "check/context.h"
#include "check/races/pipe_order.h"
#include "check/races/publications.h"

namespace pypto::check {

// One core's part. Time on V advances at each barrier, fence and group sync.
class ThreadOrder {
 public:
  ThreadOrder(const Context& context, PipeOrder& pipes, Publications& publications)
      : context_(context), pipes_(pipes), publications_(publications) {}

  void launch_began(const Exec& call);
  void launch_ended();
  void barrier(const Exec& x);
  void fence(const Exec& x, bool reaches_device);
  void group_sync(const Exec& x);
  void atomic(const Exec& x, const Access& access, const Byte* buffer);

  // Whether a thread of the running launch made the access since the last barrier.
  bool is_concurrent(const Stamp& earlier) const {
    return earlier.has(Stamp::kByThread) && earlier.moment().shares_agent(phase_) &&
           earlier.time >= phase_.time;
  }
  // For an access that no barrier or pipe orders. Pass -1 for what is no thread.
  bool precedes(const Stamp& earlier, int earlier_thread, int thread) const;
  const Moment& phase() const { return phase_; }
  bool has_fine_order() const { return !acquired_by_any_.empty() || !warps_.empty(); }
  // Another thread meets the access, which is not concurrent. If it is of this launch, a barrier was needed.
  void relies_on_barrier(const Stamp& earlier) {
    if (unneeded_barrier_ != nullptr) note_needed(earlier);
  }

 private:
  using LaneTimes = std::array<uint32_t, kWarpSize>;

  // The times up to which accesses have been fenced, for the block and for the device.
  struct Fenced {
    uint32_t block = 0;
    uint32_t device = 0;
  };
  struct Thread {
    Fenced fenced;
    Acquired acquired;
  };
  // What a thread knows of each lane of its warp, through group syncs.
  struct Neighbours {
    LaneTimes ended{};
    std::array<Fenced, kWarpSize> fenced{};

    void join(const Neighbours& other);
  };
  using Warp = std::array<Neighbours, kWarpSize>;

  Thread& thread(const Exec& x, int lane);
  Warp* synced_warp(int warp) const;
  uint32_t advance();
  void forget_warps();
  void publish(const Exec& x, int lane, Publications::Element& element);
  void release(Publications::Element& element, int thread, Fenced fenced);
  void note_needed(const Stamp& earlier);

  const Context& context_;
  PipeOrder& pipes_;
  Publications& publications_;
  Moment phase_;  // of the last barrier, or the launch's start
  std::vector<Thread> threads_;
  std::vector<std::unique_ptr<Warp>> warps_;  // those with a group sync in this phase
  bool fenced_in_phase_ = false;
  std::optional<Publications::Times> all_fenced_;  // what a barrier had ordered before a fence
  Acquired acquired_by_all_;
  Acquired acquired_by_any_;

  const Instr* unneeded_barrier_ = nullptr;  // the last one, while nothing has needed it
  uint32_t ordered_anyway_ = 0;  // what is earlier has a needed barrier, or the launch's start, after it
};

}  // namespace pypto::check
