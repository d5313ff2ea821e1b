#include "profile/advice/recost.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "ir/thread_ops.h"
#include "profile/banks.h"
#include "profile/thread_model.h"

namespace pypto::profile {
namespace {

const Timing kGone{.name = "gone", .unit = Unit::None};
// So many calls in one stand for a loop of them.
constexpr int kMergedCalls = 16;

double factor(double after, double before) { return before > 0 ? after / before : 1; }
void scale(int64_t& count, double by) { count = std::llround(real(count) * by); }

int64_t missed_lines(std::span<const Tally> steps) {
  int64_t lines = 0;
  for (const Tally& step : steps) lines += step.missed_lines;
  return lines;
}

Factors factors_between(const Cost& before, const Cost& after) {
  return {.cycles = factor(after.cycles - after.setup, before.cycles - before.setup),
          .missing = factor(after.missing, before.missing),
          .atomics = factor(after.queued, before.queued)};
}

void coalesce(Tally& step) {
  step.warp_gm_lines = std::min(step.warp_gm_lines, needed_lines(step));
  step.missed_lines = std::min(step.missed_lines, step.warp_gm_lines);
  step.missed_accesses = step.missed_lines > 0 ? step.warp_gm_accesses : 0;
}

void fill_warps(Tally& step) {
  if (step.lanes == 0) return;
  const double active = factor(real(step.active_lanes), real(step.lanes));
  for (int64_t* count : {&step.runs, &step.warp_gm_lines, &step.warp_gm_accesses}) scale(*count, active);
  step.missed_lines = std::min(step.missed_lines, std::max(step.warp_gm_lines, needed_lines(step)));
  step.missed_accesses = std::min(step.missed_accesses, step.warp_gm_accesses);
}

void change_threads(Cure cure, Site& site, Tally& step) {
  switch (cure) {
    case Cure::NoConflicts: step.bank_conflicts = 0; return;
    case Cure::NoSpills: site.spills = 0; return;
    case Cure::MoreThreads: return;
    case Cure::FullLanes: return fill_warps(step);
    case Cure::Coalesce: return coalesce(step);
    case Cure::AtomicsInUb:
      step.ub_atomics = step.active_lanes;
      step.queued_cycles = step.merged_cycles;
      step.warp_gm_lines = step.missed_lines = step.missed_accesses = step.repeated_turns = 0;
      return;
    default:  // one thread of each warp stands for those that collided
      step.ub_atomics -= step.atomic_collisions;
      step.atomic_collisions = 0;
  }
}

// The back-edge of the outermost loop round the step that runs most often, if it makes several trips.
std::optional<size_t> main_loop(std::span<const Site> body, std::span<const Tally> steps) {
  const auto busiest = static_cast<size_t>(std::ranges::max_element(steps, {}, &Tally::runs) - steps.begin());
  size_t end = body.size();
  while (--end > busiest && !(is_back_edge(*body[end].step) && body[end].step->target <= busiest)) {
  }
  if (!is_back_edge(*body[end].step) || steps[end].runs < 2 * steps.front().runs) return std::nullopt;
  return end;
}

void repeat_steps(std::span<const Site> body, size_t loop, int64_t inside, int64_t outside,
                  std::span<Tally> steps) {
  for (size_t pc = 0; pc < body.size(); ++pc) {
    const bool is_shared = pc >= body[loop].step->target && pc <= loop;
    steps[pc].add(Tally(steps[pc]), (is_shared ? inside : outside) - 1);
  }
}

}  // namespace

void scale(Command& command, const Factors& factors) {
  const auto multiply = [](float& value, double by) { value = static_cast<float>(value * by); };
  Cost& cost = command.cost;
  cost.cycles = static_cast<float>(cost.setup + (cost.cycles - cost.setup) * factors.cycles);
  multiply(cost.missing, factors.missing);
  multiply(command.demand.l2, factors.l2);
  multiply(command.demand.gm, factors.gm);
  multiply(command.demand.atomics, factors.atomics);
}

Tally all_calls_like(const Recording& recording, SiteId call) {
  Tally sum;
  for (SiteId id = 0; id < recording.sites.size(); ++id) {
    if (recording.sites[id].step->callee == recording.sites[call].step->callee)
      sum.add(recording.tallies[id]);
  }
  return sum;
}

int64_t needed_lines(const Tally& tally) {
  return std::max(tally.warp_gm_accesses,
                  std::max(tally.gm_read_bytes, tally.gm_write_bytes) / kCacheLineBytes);
}

// The longest call stands for all.
Factors Recoster::of_registers(SiteId call, Changes changes) const {
  const SiteId first = sites_[call].body;
  const LongestCall& longest = recording_.longest_calls.at(first);
  std::vector<Site> body(sites_.body(call).begin(), sites_.body(call).end());
  std::vector<bool> is_padded(body.size());
  int copies = 1;
  int calls = 1;
  double active = 1;
  for (const Change* change : changes) {
    Tally all;
    if (change->cure == Cure::MergeCalls) calls = kMergedCalls;
    if (change->cure == Cure::Interleave) copies = 2;
    if (change->cure == Cure::LargerTiles)
      calls = static_cast<int>(std::min<int64_t>(change->count, kMergedCalls));
    for (const SiteId site : change->sites) {
      if (site < first || site >= first + body.size()) continue;
      all.add(recording_.tallies[site]);
      if (change->cure == Cure::NoConflicts) is_padded[site - first] = true;
      if (change->cure == Cure::NoInstruction) body[site - first].timing = &kGone;
      if (change->cure == Cure::NoSpills) body[site - first].spills = 0;
    }
    if (change->cure == Cure::FullLanes) active = factor(real(all.active_lanes), real(all.lanes));
  }
  std::vector<TracedStep> trace;
  for (int turn = 0; turn < calls; ++turn) {
    for (const TracedStep step : longest.trace) {
      const TracedStep pc = step_of(step);
      trace.push_back(is_padded[pc]
                          ? std::min<TracedStep>(step, pc | least_conflicts(body[pc]) << kConflictShift)
                          : step);
    }
  }
  const double cycles = schedule_call(sites_.part, body, trace, copies).cycles / (copies * calls);
  return {.cycles = active * factor(cycles, longest.cycles)};
}

// The average launch stands for all.
Factors Recoster::of_threads(SiteId call, Changes changes) const {
  const SiteId first = sites_[call].body;
  const int64_t calls = all_calls_like(recording_, call).runs;
  std::vector<Site> body(sites_.body(call).begin(), sites_.body(call).end());
  std::vector<Tally> steps(&recording_.tallies[first], &recording_.tallies[first] + body.size());
  const Cost before = time_threads(sites_.part, body, steps, calls);
  const int64_t lines = missed_lines(steps);
  const std::optional<size_t> loop = main_loop(body, steps);
  bool merges = false;
  int64_t widening = 1;
  for (const Change* change : changes) {
    merges |= change->cure == Cure::AtomicsInUb;
    if (change->cure == Cure::MoreThreads) widening = change->count;
    for (const SiteId site : change->sites) {
      if (site >= first && site < first + body.size())
        change_threads(change->cure, body[site - first], steps[site - first]);
    }
  }
  if (loop && widening > 1) repeat_steps(body, *loop, 1, widening, steps);
  Cost after = time_threads(sites_.part, body, steps, calls, widening);
  // The counters are cleared before one barrier, and added to GM after another.
  if (merges) after.cycles += static_cast<float>(2 * sites_.part.simt_barrier_cycles);
  Factors factors = factors_between(before, after);
  factors.l2 = factor(real(missed_lines(steps)), real(lines));
  return factors;
}

std::optional<Factors> Recoster::with_blocks(SiteId call, int64_t blocks) const {
  const std::span<const Site> body = sites_.body(call);
  std::vector<Tally> steps(&recording_.tallies[sites_[call].body],
                           &recording_.tallies[sites_[call].body] + body.size());
  const int64_t calls = all_calls_like(recording_, call).runs;
  const Cost before = time_threads(sites_.part, body, steps, calls);
  const std::optional<size_t> loop = main_loop(body, steps);
  if (!loop) return std::nullopt;
  const double trips = real(steps[*loop].runs) / real(steps.front().runs);
  blocks = std::min(blocks, static_cast<int64_t>(trips * real(recording_.blocks)));
  repeat_steps(body, *loop, recording_.blocks, blocks, steps);
  Factors factors = factors_between(before, time_threads(sites_.part, body, steps, calls * blocks));
  factors.l2 = factors.gm = real(recording_.blocks) / real(blocks);
  return factors;
}

int64_t Recoster::trips_of_threads(SiteId call) const {
  const std::span<const Site> body = sites_.body(call);
  const auto steps = std::span(recording_.tallies).subspan(sites_[call].body, body.size());
  const std::optional<size_t> loop = main_loop(body, steps);
  if (!loop || body[*loop].step->kind != StepKind::ForNext) return 0;
  const Values of_thread = values_derived(
      *body.front().code, [](const Instr& instr) { return thread_op(instr) == ThreadOp::LinearThreadIdx; });
  const Instr& range = *body[*loop].step->instr;
  // Threads that take turns start apart, and all make the same stride.
  const Value* stride = range.args[2];
  const bool take_turns =
      of_thread.contains(range.args[0]) && !of_thread.contains(stride) &&
      !(stride->is_constant() && stride->integer < block_shape(body.front().code->function).threads());
  return take_turns ? steps[*loop].runs / steps.front().runs : 0;
}

Factors Recoster::factors_of(SiteId call, Changes changes) {
  const SiteId first = sites_[call].body;
  std::vector<const Change*> own;
  for (const Change* change : changes) {
    const auto is_in_body = [&](SiteId site) {
      return site >= first && site < first + sites_.body(call).size();
    };
    if (change->cure == Cure::MergeCalls
            ? change->has(call)
            : changes_body(change->cure) && std::ranges::any_of(change->sites, is_in_body))
      own.push_back(change);
  }
  if (own.empty()) return {};
  const auto [entry, is_new] = known_.try_emplace({first, own});
  if (is_new)
    entry->second = sites_[call].step->callee->lanes > 1 ? of_threads(call, own) : of_registers(call, own);
  return entry->second;
}

void Recoster::lengthen_bursts(Command& command) const {
  const Part& part = sites_.part;
  const Tally& tally = recording_.tallies[command.site];
  const Timing& path = part.path(tally.from, tally.to);
  const double bytes = command.demand.l2 * part.bytes_per_cycle(part.l2_gb_per_s);
  command.cost.setup = static_cast<float>(part.issue_cycles + path.setup);
  command.cost.cycles = static_cast<float>(
      std::max(command.cost.setup + bytes / path.bytes_per_cycle, part.transfer_least_cycles));
  if (tally.from != MemorySpace::DDR) return;
  command.demand.gm =
      std::min(command.demand.gm, static_cast<float>(bytes / part.bytes_per_cycle(part.gm_read_gb_per_s)));
}

void Recoster::enlarge(const Change& change, std::span<Command> commands) const {
  const double times = real(change.count);
  std::map<SiteId, double> of_calls;
  for (Command& command : commands) {
    const Site& site = sites_[command.site];
    if (command.is_marker || command.pipe == PipeType::S || !change.has(site.shared_loop)) continue;
    Factors factors{times, times, times, times, times};
    if (site.step->callee != nullptr) {
      const auto [entry, is_new] = of_calls.try_emplace(site.body);
      if (is_new) entry->second = of_registers(command.site, std::array{&change}).cycles;
      factors.cycles *= entry->second;
    }
    scale(command, factors);
    const Tally& tally = recording_.tallies[command.site];
    if (tally.bursts == 0) continue;
    // A run that is alone in its transfer grows. Otherwise there are more of them.
    const Command more_runs = command;
    lengthen_bursts(command);
    if (tally.bursts <= tally.commands) continue;
    command.demand = more_runs.demand;
    command.cost.cycles =
        std::max(command.cost.cycles, command.cost.setup + more_runs.cost.cycles - more_runs.cost.setup);
  }
}

// One loop does them all, as fast as its ports allow. It starts with the first and ends with the last.
void Recoster::fuse(std::span<Command> run) const {
  const Part& part = sites_.part;
  double cycles = 0;
  double vectors = 0;
  double latency = 0;
  for (Command& command : run) {
    const Site& site = sites_[command.site];
    const Timing& timing = *site.fused;
    const double own = factor(command.cost.cycles - command.cost.setup, site.timing->per_vector);
    vectors = std::max(vectors, own);
    cycles += own * timing.interval / part.vf_arithmetic_ports;
    latency += timing.latency;
    command.cost = {};
  }
  run.back().cost.cycles =
      static_cast<float>(part.vf_call_cycles + latency + std::max(cycles, vectors / part.vf_store_ports));
}

void Recoster::apply(Changes changes, std::span<Command> commands) {
  struct Edit {
    std::optional<Factors> factors;
    std::optional<Cure> cure;
  };
  std::vector<Edit> edits(sites_.size());
  for (const Change* change : changes) {
    if (change->cure == Cure::LargerTiles) return enlarge(*change, commands);
    if (changes_order(change->cure) || changes_body(change->cure)) continue;
    for (const SiteId site : change->sites) edits[site].cure = change->cure;
  }
  const bool is_warm = std::ranges::find(changes, Cure::WarmL2, &Change::cure) != changes.end();
  size_t fused = 0;
  for (size_t id = 0; id < commands.size(); ++id) {
    Command& command = commands[id];
    auto& [factors, cure] = edits[command.site];
    const bool is_followed = id + 1 < commands.size() && commands[id + 1].shares_pipe(command);
    if (sites_[command.site].step->callee != nullptr) {
      if (!factors) factors = factors_of(command.site, changes);
      scale(command, *factors);
      if (factors->atomics < 1) command.cost.queued_from = 1;
    }
    if (is_warm) command.demand.gm = command.demand.missed = 0;
    if (cure == Cure::LongBursts) lengthen_bursts(command);
    if (cure == Cure::MergeCalls && is_followed && commands[id + 1].site == command.site) {
      command.cost.cycles -= std::exchange(command.cost.setup, 0);
      commands[id + 1].scalar = 0;
    }
    if (cure != Cure::Fuse) continue;
    ++fused;
    if (is_followed && edits[commands[id + 1].site].cure == Cure::Fuse) continue;
    if (fused > 1) fuse(commands.subspan(id + 1 - fused, fused));
    fused = 0;
  }
}

}  // namespace pypto::profile
