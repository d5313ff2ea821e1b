#include "profile/register_model.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>

#include "ir/operands.h"

namespace pypto::profile {
namespace {

constexpr size_t kMostRememberedShares = size_t{1} << 20;

int64_t whole(double cycles) { return std::llround(cycles); }

uint64_t hash_of(SiteId call, std::span<const TracedStep> trace) {
  const auto mix = [](uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15;
    return hash ^ (hash >> 29);
  };
  uint64_t hash = mix(call, trace.size() << 32);
  for (size_t pair = 0; pair < trace.size() / 2; ++pair) hash = mix(hash, load<uint64_t>(trace.data(), pair));
  return trace.size() % 2 == 0 ? hash : mix(hash, trace.back());
}

// Ports of one kind. A later instruction may take a cycle that earlier ones left free.
class Ports {
 public:
  explicit Ports(double count) : count_(static_cast<int>(count)) {}

  // Returns the cycle at which the instruction starts. No later one is dispatched before `horizon`.
  int64_t take(int64_t ready, int64_t cycles, int64_t horizon) {
    if (horizon - first_ > kForgotten) forget(horizon);
    taken_ += cycles;
    size_t at = std::max(ready - first_, full_);
    const auto next_free = [&] {
      while (at < used_.size() && used_[at] == count_) ++at;
      if (at >= used_.size()) used_.resize(at + kForgotten);
    };
    next_free();
    const int64_t start = first_ + static_cast<int64_t>(at);
    for (; cycles > 0; --cycles) {
      next_free();
      ++used_[at++];
    }
    full_ = std::max(full_, horizon - first_);
    while (full_ < std::ssize(used_) && used_[full_] == count_) ++full_;
    return start;
  }

  int64_t busy_cycles() const { return taken_ / count_; }

 private:
  static constexpr int64_t kForgotten = 1024;

  void forget(int64_t horizon) {
    used_.erase(used_.begin(), used_.begin() + std::min<int64_t>(horizon - first_, std::ssize(used_)));
    full_ = std::max<int64_t>(0, full_ - (horizon - first_));
    first_ = horizon;
  }

  int count_;
  int64_t first_ = 0;  // the cycle of used_[0]
  int64_t full_ = 0;   // nothing before this index is free
  int64_t taken_ = 0;
  std::vector<int16_t> used_;
};

// What the runs of one step have asked of the vector unit, in cycles.
struct Demand {
  double held = 0;  // for which it kept all others back
  double ports = 0;
  double latency = 0;
};

class Pipeline {
 public:
  Pipeline(const Part& part, const Code& code, int copies)
      : part_(part),
        arithmetic_(part.vf_arithmetic_ports),
        loads_(part.vf_load_ports),
        stores_(part.vf_store_ports),
        copies_(copies),
        ready_((code.image.size() / kCellGrain + 1) * copies) {}

  void add(const Site& site, int64_t conflicts, Demand& demand) {
    const int64_t held_before = held_;
    if (site.starts_counted_loop) hold(whole(part_.vf_loop_cycles));
    const bool holds_all = site.timing->unit == Unit::Dispatch || site.timing->unit == Unit::Fence;
    for (copy_ = 0; copy_ < (holds_all ? 1 : copies_); ++copy_) add_copy(site, conflicts, demand);
    demand.held += static_cast<double>(held_ - held_before);
  }

  int64_t end() const { return std::max(end_, held_); }
  int64_t port_cycles() const {
    return held_ + std::max({arithmetic_.busy_cycles(), single_.busy_cycles(), loads_.busy_cycles(),
                             stores_.busy_cycles()});
  }

 private:
  static constexpr size_t kCellGrain = 8;

  // Registers are renamed, so only a read after a write waits. Memory is ordered by `mem_bar` alone.
  static bool carries(const Value* value) {
    return value != nullptr && (value->is(Kind::Register) || value->is(Kind::Mask));
  }
  int64_t& ready_at(const Step& step, size_t cell) {
    return ready_[step.cells[cell] / kCellGrain * copies_ + copy_];
  }

  void add_copy(const Site& site, int64_t conflicts, Demand& demand) {
    const Step& step = *site.step;
    int64_t ready = 0;
    for (size_t arg = 0; arg < step.arg_count; ++arg) {
      if (carries(step.instr->args[arg]) && use_of(*step.instr, arg) != Use::Writes)
        ready = std::max(ready, ready_at(step, arg));
    }
    if (site.is_instruction()) ready = execute(site, ready, conflicts, demand);
    for (size_t arg = 0; arg < step.arg_count; ++arg) {
      if (carries(step.instr->args[arg]) && is_written(use_of(*step.instr, arg))) ready_at(step, arg) = ready;
    }
    for (size_t i = 0; i < step.instr->results.size(); ++i) ready_at(step, step.arg_count + i) = ready;
  }

  // Returns when its result can be used.
  int64_t execute(const Site& site, int64_t ready, int64_t conflicts, Demand& demand) {
    const Timing& timing = *site.timing;
    const double factor = site.lane_bytes == 8 && timing.flops > 0 ? part_.vf_64_bit_factor : 1;
    const double lost = std::min(conflicts * part_.bank_conflict_cycles, kMostLostCycles);
    const int64_t extra = whole(lost + timing.interval * (factor - 1));
    const int64_t interval = whole(timing.interval) + extra;

    const int64_t room = make_room();
    hold(site.spills * whole(part_.vf_spill_cycles));
    if (room > dispatch_ || ++dispatched_ > part_.vf_dispatch_width) {
      dispatch_ = std::max(room, dispatch_ + 1);
      dispatched_ = 1;
    }
    int64_t start = std::max(ready, dispatch_);
    switch (timing.unit) {
      case Unit::Load:
        // A bank that makes one load wait cannot serve the other port either.
        start = loads_.take(start, conflicts > 0 ? 1 : interval, dispatch_);
        if (conflicts > 0) start = conflicted_.take(start, interval, dispatch_);
        break;
      case Unit::Store: start = stores_.take(start, interval, dispatch_); break;
      case Unit::Single: start = single_.take(start, interval, dispatch_); [[fallthrough]];
      case Unit::Arithmetic: start = arithmetic_.take(start, interval, dispatch_); break;
      case Unit::Fence: start = dispatch_ = std::max(start, end_); [[fallthrough]];
      default: hold(interval);
    }
    demand.ports += static_cast<double>(interval) / ports_for(timing.unit, conflicts);
    demand.latency += timing.to_use;
    window_.push(start);
    end_ = std::max(end_, start + extra + whole(timing.latency));
    return start + extra + whole(timing.to_use);
  }

  // Returns the cycle from which the window has room for another instruction.
  int64_t make_room() {
    if (static_cast<double>(window_.size()) < part_.vf_window) return 0;
    const int64_t left = window_.top();
    window_.pop();
    return left;
  }

  double ports_for(Unit unit, int64_t conflicts) const {
    switch (unit) {
      case Unit::Arithmetic: return part_.vf_arithmetic_ports;
      case Unit::Load: return conflicts > 0 ? 1 : part_.vf_load_ports;
      case Unit::Store: return part_.vf_store_ports;
      case Unit::Single: return 1;
      default: return std::numeric_limits<double>::infinity();
    }
  }

  void hold(int64_t cycles) {
    dispatch_ += cycles;
    held_ += cycles;
  }

  static constexpr double kMostLostCycles = 4096;

  const Part& part_;
  Ports arithmetic_;
  Ports single_{1};
  Ports loads_;
  Ports conflicted_{1};
  Ports stores_;
  int copies_;
  int copy_ = 0;
  std::vector<int64_t> ready_;
  // An instruction leaves it when it starts.
  std::priority_queue<int64_t, std::vector<int64_t>, std::greater<>> window_;
  int64_t dispatch_ = 0;
  int dispatched_ = 0;
  int64_t held_ = 0;
  int64_t end_ = 0;
};

// A step bears the cycles for which it held the others back. The time that the ports need is shared by
// the use of them, and what remains, which is waiting, by latency.
std::vector<float> share_out(std::span<const Demand> demands, double cycles, double port_cycles) {
  Demand all;
  for (const Demand& demand : demands)
    all = {all.held + demand.held, all.ports + demand.ports, all.latency + demand.latency};
  const double waiting = all.latency > 0 ? std::max(cycles - port_cycles, 0.0) : 0;
  const double working = cycles - all.held - waiting;
  std::vector<float> shares;
  for (const Demand& demand : demands) {
    const double share = demand.held + working * demand.ports / std::max(all.ports, 0.5) +
                         waiting * demand.latency / std::max(all.latency, 1.0);
    // Sixteenths add up exactly, in whatever order the cores end.
    shares.push_back(static_cast<float>(std::round(16 * share) / 16));
  }
  return shares;
}

}  // namespace

CallTiming schedule_call(const Part& part, std::span<const Site> body, std::span<const TracedStep> trace,
                         int copies) {
  Pipeline pipeline(part, *body.front().code, copies);
  std::vector<Demand> demands(body.size());
  for (const TracedStep step : trace)
    pipeline.add(body[step_of(step)], step >> kConflictShift, demands[step_of(step)]);
  const auto cycles = static_cast<double>(pipeline.end());
  const auto port_cycles = static_cast<double>(pipeline.port_cycles());
  return {cycles, port_cycles, share_out(demands, cycles, port_cycles)};
}

void RegisterModel::add_cycles(SiteId call, std::span<const TracedStep> trace, CallCounts& counts) {
  const uint64_t hash = hash_of(call, trace);
  std::unique_lock lock(mutex_);
  auto found = schedules_.find(hash);
  if (found == schedules_.end()) {
    lock.unlock();
    CallTiming made = schedule_call(sites_.part, sites_.body(call), trace);
    lock.lock();
    // Host threads decide the order of the calls, which must not show in the result.
    LongestCall& longest = longest_[sites_[call].body];
    if (made.cycles > longest.cycles ||
        (made.cycles == longest.cycles && std::ranges::lexicographical_compare(longest.trace, trace)))
      longest = {made.cycles, {trace.begin(), trace.end()}};
    if (remembered_ > kMostRememberedShares) {
      schedules_.clear();
      remembered_ = 0;
    }
    remembered_ += made.shares.size() + sizeof(CallTiming);
    found = schedules_.try_emplace(hash, std::move(made)).first;
  }
  const CallTiming& known = found->second;
  counts.cycles += known.cycles;
  counts.port_cycles += known.port_cycles;
  for (size_t pc = 0; pc < known.shares.size(); ++pc) counts.steps[pc].cycles += known.shares[pc];
}

}  // namespace pypto::profile
