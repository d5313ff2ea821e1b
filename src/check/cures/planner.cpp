#include "check/cures/planner.h"

#include <algorithm>
#include <list>

#include "check/cures/body_cures.h"
#include "check/cures/candidates.h"
#include "check/cures/dependences.h"
#include "check/cures/flushes.h"

namespace pypto::check {
namespace {

using Dependences = std::vector<Dependence>;

// Lower is better.
struct Score {
  double excess = 0;  // the pairs of works that it orders for nothing, for each dependence that it meets
  int64_t unmet = 0;
  int64_t sections = 0;         // that must be opened for it
  bool is_conditional = false;  // other shapes may pass it by
  int64_t steps = 0;

  auto operator<=>(const Score&) const = default;
};

bool is_adjacent_flag(const Cure& cure) {
  return cure.lines[0].call.is_flag() && cure.lines.size() == 2 && cure.lines[0].gap == cure.lines[1].gap;
}

// Adds cures one at a time, each the one that takes least overlap away, and then drops those that later ones
// have made redundant.
class Planner {
 public:
  Planner(std::span<const std::shared_ptr<Trace>> traces, Outline& outline) : outline_(outline) {
    for (const auto& trace : traces) {
      if (trace->is_whole()) runs_.emplace_back(*trace, outline, plan.uses);
    }
    for (Run& run : runs_) {
      if (!run.trace.racing_lines.empty()) cure(run);
    }
    drop_redundant();
    give_ids();
  }

  Plan plan;

 private:
  using Lines = std::pair<const Instr*, const Instr*>;

  // What candidates for one dependence are measured against.
  struct Trial {
    const Run& run;
    Dependence seed;
    std::optional<int64_t> block;
    Dependences unmet;
    uint64_t strictness = 0;
    std::optional<std::pair<Score, Cure>> best;
  };

  static Lines lines_of(const Run& run, const Dependence& one) {
    return {work_at(run.trace, one.from).instr, work_at(run.trace, one.to).instr};
  }

  // Those between cores first, since they may order pipes too. Then the nearest, which others follow from.
  static auto urgency(const Run& run, const Dependence& one) {
    const bool is_local = one.from.core == one.to.core;
    const int64_t distance = int64_t{run.position(one.to).event} - run.position(one.from).event;
    return std::tuple(is_local, run.trace.cores[one.from.core].block == run.trace.cores[one.to.core].block,
                      is_local ? distance : run.position(one.to).event);
  }

  void cure(Run& run) {
    run.dependences = intended_dependences(run.trace, run.positions);
    std::erase_if(run.dependences, [&](const Dependence& one) {
      const auto [from, to] = lines_of(run, one);
      return outline_.is_silenced(run.trace.module, from->location) ||
             outline_.is_silenced(run.trace.module, to->location);
    });
    std::set<Lines> hopeless;
    for (Dependences unmet = run.dependences;;) {
      const Ordering order(run.trace, {.cures = plan.cures});
      std::erase_if(unmet, [&](const Dependence& one) {
        return order.holds(one) || hopeless.contains(lines_of(run, one));
      });
      if (unmet.empty()) return;
      const Dependence seed =
          std::ranges::min(unmet, {}, [&](const Dependence& one) { return urgency(run, one); });
      if (std::optional<Cure> best = best_for(run, seed, unmet)) plan.cures.push_back(std::move(*best));
      else hopeless.insert(lines_of(run, seed));
    }
  }

  std::optional<Cure> best_for(const Run& run, const Dependence& seed, const Dependences& unmet) {
    const auto block_of = [&](WorkId work) { return run.trace.cores[work.core].block; };
    Trial trial{run, seed};
    if (block_of(seed.from) == block_of(seed.to)) trial.block = block_of(seed.to);
    std::ranges::copy_if(unmet, std::back_inserter(trial.unmet), [&](const Dependence& one) {
      return !trial.block || (block_of(one.from) == trial.block && block_of(one.to) == trial.block);
    });
    trial.strictness = Ordering(run.trace, {plan.cures, run.dependences, nullptr, trial.block}).strictness();
    Dependences alike;
    std::ranges::copy_if(run.dependences, std::back_inserter(alike),
                         [&](const Dependence& one) { return lines_of(run, one) == lines_of(run, seed); });
    const Candidates candidates = candidates_for(run, outline_, seed, alike);
    for (const Cure& candidate : candidates.plain) weigh(trial, candidate);
    for (const Cure& candidate : candidates.overlapped) {
      if (!trial.best || trial.best->first.excess > 0) weigh(trial, candidate);
    }
    return trial.best ? std::optional(std::move(trial.best->second)) : std::nullopt;
  }

  bool is_allowed(const Cure& cure) const {
    const auto can_stand = [&](const Insertion& line) {
      const GapUse& use = plan.uses[line.gap];
      return outline_.is_open(line.gap) && use.by_side[static_cast<size_t>(line.side)] &&
             !(use.is_shared() && use.in_section);
    };
    return std::ranges::all_of(cure.lines, can_stand) &&
           std::ranges::all_of(runs_, [&](const Run& run) { return run.balances(cure); });
  }

  // One id of each pair of pipes is left for the flags that can share it.
  bool has_ids(const Cure& cure) const {
    const SyncCall& call = cure.lines[0].call;
    if (!call.is_flag() || is_adjacent_flag(cure)) return true;
    int wanted = cure.lines[0].ids + 1;
    for (const Cure& other : plan.cures) {
      const Insertion& its = other.lines[0];
      const bool competes = its.call == call && its.side == cure.lines[0].side && other.module == cure.module;
      if (competes && !is_adjacent_flag(other)) wanted += its.ids;
    }
    return taken_for(cure, {}).free_flag(call.from, call.to, wanted) >= 0;
  }

  void weigh(Trial& trial, const Cure& candidate) {
    if (!is_allowed(candidate)) return;
    plan.cures.push_back(candidate);
    const std::optional<Score> score = score_of_last(trial);
    plan.cures.pop_back();
    if (score && (!trial.best || *score < trial.best->first) && has_ids(candidate))
      trial.best = {*score, candidate};
  }

  std::optional<Score> score_of_last(const Trial& trial) const {
    const Trace& trace = trial.run.trace;
    const Ordering order(trace, {.cures = plan.cures, .only_block = trial.block});
    if (order.hangs() || !order.holds(trial.seed)) return std::nullopt;
    const Ordering ideal(trace, {plan.cures, trial.run.dependences, nullptr, trial.block});
    if (ideal.hangs()) return std::nullopt;
    const int64_t met =
        std::ranges::count_if(trial.unmet, [&](const Dependence& one) { return order.holds(one); });
    const int64_t sections = std::ranges::count_if(
        plan.cures.back().lines, [&](const Insertion& line) { return plan.uses[line.gap].is_shared(); });
    const double excess = static_cast<double>(ideal.strictness()) - static_cast<double>(trial.strictness);
    return Score{excess / static_cast<double>(met), std::ssize(trial.unmet) - met, sections,
                 plan.cures.back().is_conditional, order.inserted_steps()};
  }

  int64_t count_met() const {
    int64_t met = 0;
    for (const Run& run : runs_) {
      if (run.dependences.empty()) continue;
      const Ordering order(run.trace, {.cures = plan.cures});
      met += std::ranges::count_if(run.dependences, [&](const Dependence& one) { return order.holds(one); });
    }
    return met;
  }

  void drop_redundant() {
    const int64_t met = count_met();
    for (auto cure = plan.cures.begin(); cure != plan.cures.end();) {
      Cure dropped = std::move(*cure);
      cure = plan.cures.erase(cure);
      if (count_met() < met) cure = plan.cures.insert(cure, std::move(dropped)) + 1;
    }
  }

  // The ids of every launch that runs the cure: a helper may serve several kernels.
  TakenIds taken_for(const Cure& cure, std::span<const Cure> earlier) const {
    TakenIds taken;
    for (const Run& run : runs_) {
      if (!runs_it(run, cure)) continue;
      taken.add(run.trace.module);
      for (const CoreTrace& core : run.trace.cores) taken.add(core.ids);
      for (const Cure& other : plan.cures) {
        if (other.lines[0].call.kind == SyncCall::Kind::SyncAll) taken.add_sync_all();
      }
      for (const Cure& other : earlier) {
        const SyncCall& call = other.lines[0].call;
        if (call.id < 0 || !runs_it(run, other)) continue;
        for (int turn = 0; call.is_flag() && turn < other.lines[0].ids; ++turn)
          taken.add_flag(call.from, call.to, call.id + turn);
        if (call.is_event()) taken.add_event(call.id);
      }
    }
    return taken;
  }

  static bool runs_it(const Run& run, const Cure& cure) {
    for (uint32_t core = 0; core < run.trace.cores.size(); ++core) {
      if (!run.passes(core, cure.lines[0].gap).empty()) return true;
    }
    return false;
  }

  // A flag that is lowered at once can share its id with another such, in another gap.
  static int shared_id(const Cure& cure, std::span<const Cure> earlier) {
    const Insertion& line = cure.lines[0];
    for (const Cure& other : earlier) {
      const Insertion& its = other.lines[0];
      if (is_adjacent_flag(cure) && is_adjacent_flag(other) && its.call.from == line.call.from &&
          its.call.to == line.call.to)
        return its.call.id;
    }
    return -1;
  }

  void give_ids() {
    std::stable_partition(plan.cures.begin(), plan.cures.end(),
                          [](const Cure& cure) { return !is_adjacent_flag(cure); });
    for (size_t next = 0; next < plan.cures.size(); ++next) {
      Cure& cure = plan.cures[next];
      const SyncCall call = cure.lines[0].call;
      if (!call.sets()) continue;
      const auto earlier = std::span(plan.cures).first(next);
      const TakenIds taken = taken_for(cure, earlier);
      int id = call.is_flag() ? taken.free_flag(call.from, call.to, cure.lines[0].ids) : taken.free_event();
      if (id < 0) id = shared_id(cure, earlier);
      for (Insertion& line : cure.lines) line.call.id = id;
      if (id < 0 && is_adjacent_flag(cure))
        cure.lines = {{cure.lines[0].gap, cure.lines[0].side, SyncCall{}}};
    }
    std::erase_if(plan.cures, [](const Cure& cure) { return cure.lines[0].call.id < 0; });
  }

  Outline& outline_;
  std::list<Run> runs_;
};

}  // namespace

Plan plan_cures(std::span<const std::shared_ptr<Trace>> traces, Outline& outline) {
  // A flag that works orders much, and leaves less for the rest to do.
  Plan plan{.cures = plan_poll_flushes(traces, outline)};
  if (plan.cures.empty()) plan = Planner(traces, outline).plan;
  plan.uses.resize(outline.gap_count());
  for (Cure& cure : plan_body_cures(traces, outline)) plan.cures.push_back(std::move(cure));
  // Where a flush belongs depends on the other synchronisation, so that comes first.
  if (plan.cures.empty()) plan.cures = plan_flushes(traces, outline);
  return plan;
}

}  // namespace pypto::check
