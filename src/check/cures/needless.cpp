#include "check/cures/needless.h"

#include <algorithm>
#include <bit>

#include "check/cures/dependences.h"

namespace pypto::check {
namespace {

using Kind = TraceEvent::Kind;
using Family = SyncEvent::Family;

// More than these in place of one `bar_all` are hardly better.
constexpr size_t kMostReplacements = 2;

void report(Findings& findings, std::string_view what, const std::set<LocationId>& places,
            const std::vector<SyncCall>& narrower) {
  const LocationId first = *places.begin();
  findings.add({"needless-sync", Severity::Note, first, {}, static_cast<uint64_t>(first)}, [&] {
    Wording wording{cat({"this ", what, " orders nothing in this run"}),
                    places.size() > 1 ? "remove these lines together" : "remove it"};
    if (!narrower.empty()) {
      wording.message = cat({"this ", what, " orders more than this run needs"});
      wording.help = cat({"replace it by ", spell_all(narrower)});
    }
    wording.help += "; but other shapes may need it, so check those too";
    for (const LocationId place : places) wording.parties.push_back({place, ""});
    return wording;
  });
}

bool is_removable(const TraceEvent& event) {
  if (event.kind >= Kind::Work || !event.instr->op->has(Trait::Synchronises)) return false;
  if (event.family == Family::None) return event.kind == Kind::Drain || event.pipe != PipeType::S;
  return event.family == Family::Flag || event.family == Family::SyncAll;
}

// Instructions that can only go together, as a set and its wait do.
struct Unit {
  enum class Reach : uint8_t { Launch, Core, Pipe, TwoPipes };

  Reach reach = Reach::TwoPipes;
  std::set<const Instr*> instrs;
  std::set<LocationId> places;
};

Unit::Reach reach_of(const TraceEvent& event) {
  if (event.family == Family::SyncAll) return Unit::Reach::Launch;
  if (event.family == Family::Flag) return Unit::Reach::TwoPipes;
  return event.kind == Kind::Drain ? Unit::Reach::Core : Unit::Reach::Pipe;
}

// The widest first, so that a barrier is named before the flags that it makes redundant.
std::vector<Unit> units_of(const Trace& trace) {
  std::map<LocationId, LocationId> leaders;
  const auto leader_of = [&](LocationId place) {
    while (leaders.try_emplace(place, place).first->second != place) place = leaders[place];
    return place;
  };
  std::vector<LocationId> first_comers(trace.meeting_count());
  std::map<const Instr*, Unit::Reach> reaches;
  for (const CoreTrace& core : trace.cores) {
    for (const TraceEvent& event : core.events) {
      if (!is_removable(event)) continue;
      reaches.emplace(event.instr, reach_of(event));
      if (event.family == Family::None) continue;
      LocationId& first = first_comers[event.index];
      if (first == LocationId::Unknown) first = event.instr->location;
      const LocationId leader = leader_of(first);
      leaders[leader_of(event.instr->location)] = leader;
    }
  }
  std::map<LocationId, Unit> by_leader;
  for (const auto& [instr, reach] : reaches) {
    Unit& unit = by_leader[leader_of(instr->location)];
    unit.reach = std::min(unit.reach, reach);
    unit.instrs.insert(instr);
    unit.places.insert(instr->location);
  }
  std::vector<Unit> units;
  units.reserve(by_leader.size());
  for (auto& [leader, unit] : by_leader) units.push_back(std::move(unit));
  std::ranges::stable_sort(units, {}, &Unit::reach);
  return units;
}

class Pruner {
 public:
  explicit Pruner(const Trace& trace) : trace_(trace), needs_(observed_dependences(trace)) {
    const Ordering present(trace, {});
    std::erase_if(needs_, [&](const Dependence& one) { return !present.holds(one); });
    ids_.add(trace.module);
    for (const CoreTrace& core : trace.cores) ids_.add(core.ids);
  }

  // What can take the unit's place. From then on it counts as replaced.
  std::optional<std::vector<SyncCall>> replacement(const Unit& unit) {
    if (awaits_write_back(unit)) return std::nullopt;
    std::vector<SyncCall> calls;
    TakenIds ids = ids_;
    for (size_t count = 0;; ++count) {
      for (const Instr* instr : unit.instrs) replaced_[instr] = calls;
      const std::optional<Dependence> lost = first_lost();
      if (!lost) break;
      if (count < kMostReplacements && can_narrow(unit, *lost) && add_order(calls, *lost, ids)) continue;
      for (const Instr* instr : unit.instrs) replaced_.erase(instr);
      return std::nullopt;
    }
    ids_ = ids;
    return calls;
  }

 private:
  bool awaits_write_back(const Unit& unit) const {
    return std::ranges::any_of(trace_.cores, [&](const CoreTrace& core) {
      return std::ranges::any_of(core.awaiting_write_backs,
                                 [&](const Instr* instr) { return unit.instrs.contains(instr); });
    });
  }

  std::optional<Dependence> first_lost() const {
    const Ordering order(trace_, {.replaced = &replaced_});
    const auto lost = std::ranges::find_if(needs_, [&](const Dependence& one) { return !order.holds(one); });
    return lost != needs_.end() ? std::optional(*lost) : std::nullopt;
  }

  // A line outside the sections has an instruction on each side, whose pipes differ.
  static bool can_narrow(const Unit& unit, const Dependence& lost) {
    return lost.from.core == lost.to.core && unit.reach == Unit::Reach::Core && unit.instrs.size() == 1;
  }

  bool add_order(std::vector<SyncCall>& calls, const Dependence& lost, TakenIds& ids) const {
    const PipeType from = work_at(trace_, lost.from).pipe;
    const PipeType to = work_at(trace_, lost.to).pipe;
    const std::vector<SyncCall> more =
        order_pipes(trace_.cores[lost.to.core].side, from, to, ids.free_flag(from, to));
    if (more[0].to == PipeType::ALL) return false;
    if (more[0].is_flag()) ids.add_flag(from, to, more[0].id);
    calls.insert(calls.end(), more.begin(), more.end());
    return true;
  }

  const Trace& trace_;
  std::vector<Dependence> needs_;
  std::map<const Instr*, std::vector<SyncCall>> replaced_;
  TakenIds ids_;
};

}  // namespace

BodyBarriers::Needs BodyBarriers::needed(const Instr& barrier, Needs needs) {
  const std::lock_guard lock(mutex_);
  return needs_[&barrier] |= needs;
}

std::vector<LocationId> BodyBarriers::report_needless(Findings& findings) const {
  std::vector<LocationId> kept;
  for (const auto& [barrier, needs] : needs_) {
    const bool is_wide =
        !barrier->args.empty() && barrier->args[0]->integer == static_cast<int>(MemBarMode::VV_ALL);
    const SyncCall narrower{.kind = SyncCall::Kind::MemBar,
                            .accesses = static_cast<MemBarMode>(std::countr_zero(needs))};
    if (needs == 0) report(findings, "barrier", {barrier->location}, {});
    else if (is_wide && std::has_single_bit(needs))
      report(findings, "barrier", {barrier->location}, {narrower});
    else kept.push_back(barrier->location);
  }
  return kept;
}

std::vector<LocationId> report_needless(const Trace& trace, Findings& findings) {
  const std::vector<Unit> units = units_of(trace);
  if (units.empty()) return {};
  std::vector<LocationId> kept;
  Pruner pruner(trace);
  for (const Unit& unit : units) {
    if (const auto calls = pruner.replacement(unit))
      report(findings, unit.reach == Unit::Reach::TwoPipes ? "flag" : "barrier", unit.places, *calls);
    else kept.insert(kept.end(), unit.places.begin(), unit.places.end());
  }
  return kept;
}

}  // namespace pypto::check
