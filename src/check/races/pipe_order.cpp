#include "check/races/pipe_order.h"

#include "check/cures/trace.h"
#include "machine/launch.h"

namespace pypto::check {
namespace {

using Action = SyncEvent::Action;
using Family = SyncEvent::Family;

// A cross-core counter holds at most 15 sets, and locks take strict turns.
constexpr size_t kRoundsKept = 32;

}  // namespace

void Released::add(const Clock& more, const Moment& releaser) {
  if (source.block == releaser.block) clock.join(more);
  else others = joined(others, more.exported(releaser.block));
}

void Released::pass_to(Clock& acquirer, const Moment& waiter, bool is_lock) const {
  // A lock does not wait for an unlock on its own pipe.
  if (is_lock && source.shares_agent(waiter)) return;
  if (source.block == waiter.block) acquirer.join(clock);
  else acquirer.import(clock.exported(source.block), waiter.block);
  if (others) acquirer.import(others, waiter.block);
}

Signals::Round& Signals::round_of(const SyncEvent& event) {
  const uint64_t channel = event.channel ^ static_cast<uint64_t>(event.family) << 61;
  Channels::value_type*& recent = recent_[channel * 0x9E3779B97F4A7C15 >> 58];
  if (recent == nullptr || recent->first != channel) recent = &*channels_.try_emplace(channel).first;
  std::vector<Round>& rounds = recent->second;
  const size_t slot = event.family == Family::Mutex ? 0 : static_cast<size_t>(event.round) % kRoundsKept;
  if (slot >= rounds.size()) rounds.resize(slot + 1);
  return rounds[slot];
}

void Signals::release(const SyncEvent& event, const Clock& clock, const Moment& source) {
  Round& round = round_of(event);
  if (round.number >= event.round) return round.released.add(clock, source);
  round.number = event.round;
  round.released.source = source;
  round.released.clock = clock;
  round.released.others.reset();
}

void Signals::acquire(const SyncEvent& event, Clock& clock, const Moment& waiter) {
  const Round& round = round_of(event);
  if (round.number >= 0) round.released.pass_to(clock, waiter, event.family == Family::Mutex);
}

PipeOrder::PipeOrder(const Core& core, Signals& block_signals, GridSignals& grid_signals, Trace* launch_trace)
    : trace(launch_trace != nullptr ? &launch_trace->cores[core.id] : nullptr),
      block_signals_(block_signals),
      grid_signals_(grid_signals),
      block_(static_cast<uint16_t>(core.block.index)),
      first_agent_(core.id % core.launch.cores_per_block() * kAgentsPerCore) {}

void PipeOrder::issued(const Exec& x) {
  if (trace != nullptr) trace->issued(x);
  Pipe& pipe = pipes_[static_cast<size_t>(x.pipe)];
  if (x.pipe == PipeType::S || pipe.scalar_version == scalar_version_) return;
  pipe.scalar_version = scalar_version_;
  if (x.core->idle(x.pipe)) pipe.clock.join(clock(PipeType::S));
  else pipe.issues.push_back({x.serial, clock(PipeType::S)});
}

PipeOrder::Pipe& PipeOrder::caught_up(const Exec& x) {
  Pipe& pipe = pipes_[static_cast<size_t>(x.pipe)];
  while (!pipe.issues.empty() && pipe.issues[pipe.next_issue].serial <= x.serial) {
    pipe.clock.join(pipe.issues[pipe.next_issue].clock);
    if (++pipe.next_issue < pipe.issues.size()) continue;
    pipe.issues.clear();
    pipe.next_issue = 0;
  }
  return pipe;
}

void PipeOrder::catch_up_in_time(const Exec& x) {
  Pipe& pipe = caught_up(x);
  if (x.pipe != PipeType::S && pipe.timed_serial == x.serial) return;
  pipe.timed_serial = x.serial;
  tick(x.pipe);
}

Moment PipeOrder::tick(PipeType pipe) {
  Pipe& state = pipes_[static_cast<size_t>(pipe)];
  ++state.time;
  if (keeps_order(pipe)) end_all(state.clock, pipe);
  if (pipe == PipeType::S) ++scalar_version_;
  return now(static_cast<size_t>(pipe), state.time);
}

void PipeOrder::end_all(Clock& clock, PipeType pipe) const {
  clock.near[first_agent_ + static_cast<size_t>(pipe)] = pipes_[static_cast<size_t>(pipe)].time;
}

void PipeOrder::synchronised(const Exec& x, const SyncEvent& event) {
  Pipe& pipe = caught_up(x);
  const Moment here = now(static_cast<size_t>(x.pipe), pipe.time);
  const bool crosses =
      event.family == Family::CrossCore || event.family == Family::SyncAll || event.family == Family::Atomic;
  std::unique_lock lock(grid_signals_.mutex, std::defer_lock);
  if (crosses) lock.lock();
  if (trace != nullptr) trace->synchronised(x, event);
  Signals& signals = crosses ? grid_signals_.signals : block_signals_;
  if (x.pipe == PipeType::S) {
    ++scalar_version_;
    if (event.action != Action::Acquire) pipe.clock.near[first_agent_ + kCacheAgent] = write_backs_;
  }
  switch (event.action) {
    case Action::Release: {
      if (keeps_order(x.pipe)) return signals.release(event, pipe.clock, here);
      Clock released = pipe.clock;
      end_all(released, x.pipe);
      signals.release(event, released, here);
      break;
    }
    case Action::Acquire: signals.acquire(event, pipe.clock, here); break;
    case Action::Barrier: end_all(pipe.clock, x.pipe); break;
    case Action::Drain:
      for (size_t other = 0; other < kPipeCount; ++other) {
        pipe.clock.join(pipes_[other].clock);
        end_all(pipe.clock, static_cast<PipeType>(other));
      }
      break;
  }
}

}  // namespace pypto::check
