#include "check/cures/ordering.h"

#include <algorithm>
#include <numeric>

#include "check/races/pipe_order.h"

namespace pypto::check {
namespace {

using Kind = TraceEvent::Kind;
using Family = SyncEvent::Family;

constexpr auto kS = static_cast<size_t>(PipeType::S);
constexpr uint32_t kNone = ~0U;

struct Action {
  Kind kind;
  bool is_lock;
  uint32_t index;
  uint32_t issued_after;  // so many actions of S
};

struct Meeting {
  uint32_t missing = 0;  // releases
  bool is_released = false;
  Released released;
};

struct Queue {
  std::vector<Action> actions;
  size_t next = 0;
  Clock clock;
  uint32_t time = 0;
  uint32_t caught_up = 0;
};

struct CoreQueues {
  uint32_t number = 0;
  std::array<Queue, kPipeCount> pipes;
  std::vector<Clock> scalar_clocks;  // after each action of S
};

}  // namespace

Insertion::Rank Insertion::rank() const {
  if (call.waits()) return precedes_its_set ? Rank::LoweringWait : Rank::Wait;
  return call.sets() ? Rank::Set : Rank::Barrier;
}

std::vector<std::string> Insertion::spell(const Names& names) const {
  const Names fixed{names.language, names.registers};
  if (ids == 1) return std::vector(times, check::spell(call, fixed));
  std::vector<std::string> lines;
  if (times == 1) lines.push_back(check::spell(call, names));
  for (SyncCall each = call; times > 1 && each.id < call.id + ids; ++each.id)
    lines.push_back(check::spell(each, fixed));
  if (call.sets())
    lines.push_back(times > 1 ? cat({names.turn, " = 0"})
                              : cat({names.turn, " = (", names.turn, " + 1) % ", ids}));
  return lines;
}

Placement place(std::span<const Cure> cures) {
  Placement placement;
  for (size_t cure = 0; cure < cures.size(); ++cure) {
    for (const Insertion& line : cures[cure].lines) placement[line.gap].emplace_back(cure, &line);
  }
  for (auto& [gap, lines] : placement)
    std::ranges::stable_sort(lines, {}, [](const auto& line) { return line.second->rank(); });
  return placement;
}

class Ordering::Replay {
 public:
  Replay(Ordering& result, const Trace& trace, const Changes& changes)
      : result_(result),
        trace_(trace),
        changes_(changes),
        placement_(place(changes.cures)),
        slots_(trace.meeting_count(), kNone) {
    result.timings_.resize(trace.cores.size());
    for (uint32_t core = 0; core < trace.cores.size(); ++core) {
      if (takes_part(core)) enqueue(core);
    }
  }

  void run() {
    for (bool has_moved = true; has_moved;) {
      has_moved = result_.hangs_ = false;
      for (CoreQueues& core : cores_) {
        for (size_t pipe = 0; pipe < kPipeCount; ++pipe) {
          Queue& queue = core.pipes[pipe];
          for (; queue.next < queue.actions.size() && attempt(core, pipe); ++queue.next) has_moved = true;
          result_.hangs_ |= queue.next < queue.actions.size();
        }
      }
    }
  }

 private:
  bool takes_part(uint32_t core) const {
    return !changes_.only_block || trace_.cores[core].block == *changes_.only_block;
  }

  void enqueue(uint32_t number) {
    const CoreTrace& core = trace_.cores[number];
    cores_.emplace_back().number = number;
    result_.timings_[number].resize(core.works.size());
    counts_.assign(changes_.cures.size(), {});
    for (const TraceEvent& event : core.events) {
      if (event.kind == Kind::Gap) enqueue_gap(core, event.index);
      else if (event.kind == Kind::Work) push(event.pipe, event.kind, event.index);
      else if (event.kind < Kind::Work) enqueue_signal(event);
    }
  }

  void enqueue_signal(const TraceEvent& event) {
    if (changes_.replaced != nullptr && changes_.replaced->contains(event.instr)) {
      uint32_t meeting = kNone;
      for (const SyncCall& call : changes_.replaced->at(event.instr)) {
        if (call.sets()) meeting = new_meeting();
        push(call, meeting);
      }
    } else if (event.family == Family::None) {
      push(event.pipe, event.kind, 0);
    } else {
      if (slots_[event.index] == kNone) slots_[event.index] = new_meeting();
      push(event.pipe, event.kind, slots_[event.index], event.family == Family::Mutex);
    }
  }

  void enqueue_gap(const CoreTrace& core, uint32_t gap) {
    const auto found = placement_.find(gap);
    if (found == placement_.end()) return;
    for (const auto& [cure, line] : found->second) {
      if (line->side != core.side) continue;
      std::vector<uint32_t>& rounds = rounds_[{cure, scope_of(line->call, core)}];
      for (int time = 0; time < line->times; ++time, ++result_.inserted_steps_) {
        const size_t round = counts_[cure][line->call.waits() ? 1 : 0]++;
        if (round == rounds.size()) rounds.push_back(new_meeting());
        push(line->call, rounds[round]);
      }
    }
  }

  // The same for all cores that meet.
  int64_t scope_of(const SyncCall& call, const CoreTrace& core) const {
    if (call.kind == SyncCall::Kind::SyncAll || call.mode == CrossCoreSyncMode::INTER_BLOCK) return 0;
    return call.is_event() ? core.block : cores_.back().number;
  }

  uint32_t new_meeting() {
    meetings_.emplace_back();
    return static_cast<uint32_t>(meetings_.size() - 1);
  }

  void push(const SyncCall& call, uint32_t meeting) {
    if (call.sets()) return push(call.from, Kind::Release, meeting);
    if (call.waits()) return push(call.to, Kind::Acquire, meeting);
    if (call.to != PipeType::ALL) return push(call.to, Kind::Barrier, 0);
    push(PipeType::S, Kind::Drain, 0);
    if (call.kind != SyncCall::Kind::SyncAll) return;
    push(PipeType::S, Kind::Release, meeting);
    push(PipeType::S, Kind::Acquire, meeting);
  }

  void push(PipeType pipe, Kind kind, uint32_t index, bool is_lock = false) {
    auto& pipes = cores_.back().pipes;
    if (kind == Kind::Release) ++meetings_[index].missing;
    pipes[static_cast<size_t>(pipe)].actions.push_back(
        {kind, is_lock, index, static_cast<uint32_t>(pipes[kS].actions.size())});
  }

  Moment now(const CoreQueues& core, size_t pipe) const {
    const CoreTrace& traced = trace_.cores[core.number];
    return {core.pipes[pipe].time, static_cast<uint16_t>(traced.block),
            static_cast<uint8_t>(traced.place * kAgentsPerCore + pipe)};
  }

  bool attempt(CoreQueues& core, size_t pipe) {
    Queue& queue = core.pipes[pipe];
    const Action& action = queue.actions[queue.next];
    if (action.issued_after > core.scalar_clocks.size()) return false;
    if (pipe != kS && action.issued_after > queue.caught_up) {
      queue.caught_up = action.issued_after;
      queue.clock.join(core.scalar_clocks[action.issued_after - 1]);
    }
    if (!act(core, pipe, action)) return false;
    if (pipe == kS) core.scalar_clocks.push_back(queue.clock);
    return true;
  }

  bool act(CoreQueues& core, size_t pipe, const Action& action) {
    Clock& clock = core.pipes[pipe].clock;
    const Moment here = now(core, pipe);
    switch (action.kind) {
      case Kind::Work: return work(core, pipe, {core.number, action.index});
      case Kind::Drain: return drain(core, action);
      case Kind::Barrier: clock.near[here.agent] = here.time; return true;
      case Kind::Release: release(meetings_[action.index], clock, here); return true;
      default: break;
    }
    const Meeting& meeting = meetings_[action.index];
    if (meeting.missing == 0 && meeting.is_released) meeting.released.pass_to(clock, here, action.is_lock);
    return meeting.missing == 0;
  }

  static void release(Meeting& meeting, Clock clock, const Moment& here) {
    clock.near[here.agent] = here.time;
    if (meeting.is_released) meeting.released.add(clock, here);
    else meeting.released = {here, std::move(clock)};
    meeting.is_released = true;
    --meeting.missing;
  }

  bool drain(CoreQueues& core, const Action& action) const {
    for (size_t pipe = 0; pipe < kPipeCount; ++pipe) {
      const Queue& queue = core.pipes[pipe];
      if (pipe != kS && queue.next < queue.actions.size() &&
          queue.actions[queue.next].issued_after <= action.issued_after)
        return false;
    }
    Clock& clock = core.pipes[kS].clock;
    for (size_t pipe = 0; pipe < kPipeCount; ++pipe) {
      clock.join(core.pipes[pipe].clock);
      clock.near[now(core, pipe).agent] = core.pipes[pipe].time;
    }
    return true;
  }

  bool work(CoreQueues& core, size_t pipe, WorkId id) {
    Queue& queue = core.pipes[pipe];
    for (const Dependence& imposed :
         std::span(std::ranges::lower_bound(changes_.imposed, id, {}, &Dependence::to),
                   std::ranges::upper_bound(changes_.imposed, id, {}, &Dependence::to))) {
      if (!takes_part(imposed.from.core)) continue;
      Timing source = result_.timings_[imposed.from.core][imposed.from.index];
      if (source.moment.time == 0) return false;
      source.start.near[source.moment.agent] = source.moment.time;
      Released{source.moment, std::move(source.start)}.pass_to(queue.clock, now(core, pipe), false);
    }
    ++queue.time;
    const Moment here = now(core, pipe);
    if (keeps_order(here.pipe())) queue.clock.near[here.agent] = here.time;
    result_.timings_[id.core][id.index] = {here, queue.clock};
    return true;
  }

  Ordering& result_;
  const Trace& trace_;
  const Changes& changes_;
  const Placement placement_;
  std::vector<uint32_t> slots_;  // for each meeting of the trace, its place in `meetings_`
  std::vector<Meeting> meetings_;
  std::vector<CoreQueues> cores_;
  std::map<std::pair<size_t, int64_t>, std::vector<uint32_t>> rounds_;  // by cure and scope
  std::vector<std::array<size_t, 2>> counts_;  // for each cure, the sets and waits of the core in hand
};

Ordering::Ordering(const Trace& trace, const Changes& changes) { Replay(*this, trace, changes).run(); }

bool Ordering::holds(const Dependence& dependence) const {
  const Timing& from = timings_[dependence.from.core][dependence.from.index];
  const Timing& to = timings_[dependence.to.core][dependence.to.index];
  return from.moment.time != 0 && to.start.has_seen(from.moment, to.moment.block);
}

uint64_t Ordering::strictness() const {
  uint64_t pairs = 0;
  const std::vector<uint32_t>* table = nullptr;
  uint64_t in_table = 0;
  for (const std::vector<Timing>& core : timings_) {
    for (const Timing& timing : core) {
      pairs = std::accumulate(timing.start.near.begin(), timing.start.near.end(), pairs);
      if (!timing.start.far) continue;
      if (timing.start.far.get() != table) {
        table = timing.start.far.get();
        in_table = std::accumulate(table->begin(), table->end(), uint64_t{0});
      }
      pairs += in_table;
    }
  }
  return pairs;
}

}  // namespace pypto::check
