// Which commands are known to have ended when a command starts: the happens-before order of pipes.
#pragma once

#include <mutex>
#include <unordered_map>

#include "check/races/clock.h"
#include "machine/exec.h"

namespace pypto::check {

class CoreTrace;
class Trace;

// Transfers on these two may overtake each other.
constexpr bool keeps_order(PipeType pipe) { return pipe != PipeType::MTE2 && pipe != PipeType::MTE3; }

// What the releases of one round pass on.
struct Released {
  void add(const Clock& more, const Moment& releaser);
  void pass_to(Clock& acquirer, const Moment& waiter, bool is_lock) const;

  Moment source;        // of the first release
  Clock clock;          // of the releases in that block
  Clock::Table others;  // of those in other blocks
};

// The clocks that releases have left for their acquires. Only a channel's latest rounds are kept; an
// acquire that comes later still takes a newer one, which can hide a race but never makes one up.
class Signals {
 public:
  void release(const SyncEvent& event, const Clock& clock, const Moment& source);
  void acquire(const SyncEvent& event, Clock& clock, const Moment& waiter);

 private:
  struct Round {
    int64_t number = -1;
    Released released;
  };

  Round& round_of(const SyncEvent& event);

  using Channels = std::unordered_map<uint64_t, std::vector<Round>>;
  Channels channels_;
  std::array<Channels::value_type*, 64> recent_{};
};

struct GridSignals {
  std::mutex mutex;
  Signals signals;
};

// One core's part.
class PipeOrder {
 public:
  PipeOrder(const Core& core, Signals& block_signals, GridSignals& grid_signals, Trace* launch_trace);

  void issued(const Exec& x);
  void synchronised(const Exec& x, const SyncEvent& event);

  // The moment of the running command's accesses.
  Moment moment_of(const Exec& x) {
    const Pipe& pipe = pipes_[static_cast<size_t>(x.pipe)];
    if (!pipe.issues.empty() || x.pipe == PipeType::S || pipe.timed_serial != x.serial) catch_up_in_time(x);
    return now(static_cast<size_t>(x.pipe), pipe.time);
  }
  // Starts a new moment inside a command.
  Moment tick(PipeType pipe);
  // Of the scalar cache. Only an explicit signal from S waits for one to end.
  void write_back() { ++write_backs_; }
  Moment last_write_back() const { return now(kCacheAgent, write_backs_); }

  const Clock& clock(PipeType pipe) const { return pipes_[static_cast<size_t>(pipe)].clock; }
  bool precedes(const Moment& earlier, PipeType pipe) const { return clock(pipe).has_seen(earlier, block_); }

  CoreTrace* const trace;  // may be null

 private:
  // What S knew when it issued the commands from `serial` on.
  struct Issue {
    uint64_t serial;
    Clock clock;
  };
  struct Pipe {
    Clock clock;
    uint32_t time = 0;
    uint64_t timed_serial = ~uint64_t{0};
    uint64_t scalar_version = 0;
    std::vector<Issue> issues;
    size_t next_issue = 0;
  };

  Pipe& caught_up(const Exec& x);
  void catch_up_in_time(const Exec& x);
  Moment now(size_t agent, uint32_t time) const {
    return {time, block_, static_cast<uint8_t>(first_agent_ + agent)};
  }
  void end_all(Clock& clock, PipeType pipe) const;

  Signals& block_signals_;
  GridSignals& grid_signals_;
  const uint16_t block_;
  const size_t first_agent_;
  std::array<Pipe, kPipeCount> pipes_;
  uint32_t write_backs_ = 0;
  uint64_t scalar_version_ = 0;  // grows whenever the clock of S does
};

}  // namespace pypto::check
