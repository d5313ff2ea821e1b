// The order among SIMT threads: barriers, syncs of lane groups, and publication by fence and atomic.
#pragma once

#include "check/races/pipe_order.h"
#include "check/races/stamp.h"

namespace pypto::check {

// What threads have published. A fence followed by an atomic is a release, and releases are numbered
// in the order in which they ran. An atomic that reads release n is taken to acquire all up to n, at
// any address. That is transitive at no cost, and errs only towards silence.
class Publications {
 public:
  static constexpr int kAllThreads = 0xFFFF;
  using Times = std::array<uint32_t, kAgentsPerCore>;  // of the releasing core's pipes

  // Returns the release's number.
  uint64_t release(const Moment& core, int thread, const Times& times, bool reaches_device);
  bool covers(uint64_t acquired, const Moment& earlier, int thread, bool same_core) const;
  // The latest release that an atomic on the address has passed on.
  uint64_t& at(const Byte* address) { return latest_[address]; }

 private:
  struct Release {
    uint64_t number;
    Times times;
    bool reaches_device;
  };

  std::unordered_map<uint64_t, std::vector<Release>> by_thread_;
  std::unordered_map<const Byte*, uint64_t> latest_;
  uint64_t count_ = 0;
};

// One core's part. Time on V advances at each barrier, fence and group sync.
class ThreadOrder {
 public:
  ThreadOrder(PipeOrder& pipes, Publications& publications) : pipes_(pipes), publications_(publications) {}

  void launch_began(const Exec& call);
  void launch_ended();
  void barrier();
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
  bool has_fine_order() const { return acquired_by_any_ != 0 || !synced_.empty(); }

 private:
  struct Thread {
    uint32_t fenced = 0;  // the time of its latest fence, until an atomic releases it
    bool reaches_device = false;
    uint64_t acquired = 0;
    uint64_t released = 0;
  };

  Thread& thread(const Exec& x, int lane);
  uint32_t advance();

  PipeOrder& pipes_;
  Publications& publications_;
  Moment phase_;  // of the last barrier, or the launch's start
  std::vector<Thread> threads_;
  // For each thread and each lane of its warp, the time of their last common sync.
  std::vector<uint32_t> synced_;
  bool fenced_in_phase_ = false;
  uint32_t all_fenced_ = 0;  // as `Thread::fenced`, for what a barrier had ordered before a fence
  uint64_t all_released_ = 0;
  uint64_t acquired_by_all_ = 0;
  uint64_t acquired_by_any_ = 0;
};

}  // namespace pypto::check
