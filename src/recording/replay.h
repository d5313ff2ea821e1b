// Runs a recorded launch again, on copies of its memory, under a listener.
#pragma once

#include "debug/writers.h"
#include "machine/counting_listener.h"
#include "recording/recording.h"
#include "runtime/host.h"

namespace pypto::recording {

using debug::Trip;

// Who ran an instruction, and when.
struct Occasion {
  int launch = 0;
  int line = 0;  // in `Lines`
  Side side = Side::Vector;
  int64_t core = 0;  // as the kernel counts
  int warp = -1;     // outside SIMT functions
  std::vector<Trip> trips;
};
// "vector core 2, thread 5, row = 16"
std::string describe(const Occasion& occasion, int lane);

// Of a warp's access: those that have a row.
uint32_t lanes_of(const Span& span);

// A listener throws this once it has seen enough.
struct Enough {};

class ReplayListener : public CountingListener {
 public:
  bool is_thread_safe() const override { return !Repeatability::of(*launch_->executable).shares_memory; }
  bool needs_steps() const final;
  bool knows(const Exec& /*call*/) final { return !needs_steps(); }
  void ran(const Exec& /*call*/, std::span<const StepCount> /*steps*/) final {}
  void issued(Exec& x) final;
  void began(Exec& x) final;
  void ended(Exec& x) final;

 protected:
  // What a listener needs to hear of a body. It may be told more.
  enum class Detail : uint8_t { None, Writes, Steps };

  virtual void step_began(Exec& /*x*/) {}
  // Unless it waits or pauses.
  virtual void step_ended(Exec& /*x*/) {}
  // The program is about to go on while this command is still queued.
  virtual void running_ahead(const Exec& /*command*/) {}

  void ask_for(Detail detail, const Exec& call) const;  // as it begins
  Occasion occasion_of(const Exec& x) const;
  const RecordedLaunch& launch() const { return *launch_; }
  const KernelFacts& facts() const { return *facts_; }

 private:
  friend class Replayer;
  void note_running_ahead(Core& core);

  const RecordedLaunch* launch_ = nullptr;
  const KernelFacts* facts_ = nullptr;
  int number_ = 0;
  bool is_alone_ = true;
};

class Replayer {
 public:
  Replayer(Recording& recording, Host& host, int threads, Engine engine)
      : recording(recording), threads(threads), host_(host), engine_(engine) {}

  // Returns the launch's memory as it left it, or as it stood at a fault.
  Memory run(int number, ReplayListener& listener);
  Memory run(int number);  // as fast as the launch itself
  void poll() { host_.poll(); }

  Recording& recording;
  const int threads;
  bool was_cut_short = false;  // the latest replay, by a fault or by its listener

 private:
  Memory fresh_memory(const RecordedLaunch& launch);
  Memory run_under(const RecordedLaunch& launch, Listener* listener);

  Host& host_;
  Engine engine_;
  Memory spare_;
};

}  // namespace pypto::recording
