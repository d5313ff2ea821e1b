#include "check/cures/candidates.h"

#include <algorithm>

namespace pypto::check {
namespace {

using enum CrossCoreSyncMode;

// Of the gaps between two works, this many nearest to each are tried.
constexpr size_t kNearGaps = 12;
constexpr int64_t kMostPrimed = 14;
constexpr int64_t kMostRotatingIds = 4;

class Finder {
 public:
  Finder(const Run& run, Outline& outline, const Dependence& seed, std::span<const Dependence> alike)
      : run_(run),
        outline_(outline),
        seed_(seed),
        alike_(alike),
        source_(run.trace.cores[seed.from.core]),
        target_(run.trace.cores[seed.to.core]),
        from_(work_at(run.trace, seed.from)),
        to_(work_at(run.trace, seed.to)),
        from_path_(outline.path(run.trace.module, from_.instr->location)),
        to_path_(outline.path(run.trace.module, to_.instr->location)) {
    if (seed.from.core == seed.to.core) add_flags();
    else if (source_.block == target_.block && source_.side != target_.side) add_events();
    else add_meetings();
  }

  Candidates found;

 private:
  Cure cure(std::vector<Insertion> lines) const {
    const bool is_conditional =
        seed_.from.core == seed_.to.core && std::ranges::any_of(lines, [&](const Insertion& line) {
          return is_in_own_branch(from_path_, to_path_, line.gap) ||
                 is_in_own_branch(to_path_, from_path_, line.gap);
        });
    return {
        std::move(lines), &run_.trace.module, {from_.instr->location, to_.instr->location}, is_conditional};
  }

  // Whether the gap lies in a branch or a loop round the one work, and not round the other.
  bool is_in_own_branch(const Path& own, const Path& other, uint32_t gap) const {
    bool has_branched = false;
    for (auto level = std::ranges::mismatch(own, other).in1; level != own.end(); ++level) {
      const Suite& suite = outline_.suite_of(*level);
      if (suite.first_gap <= gap && gap <= suite.last_gap) return has_branched;
      has_branched |= outline_.at(*level).body >= 0 && outline_.at(*level).kind != Statement::Kind::Section;
    }
    return false;
  }

  // Only a suite round one of the two will do: another may not run for other shapes.
  const Suite* enclosing_suite(uint32_t gap) const {
    for (const Path* path : {&from_path_, &to_path_}) {
      for (const Level& level : *path) {
        const Suite& suite = outline_.suite_of(level);
        if (suite.first_gap <= gap && gap <= suite.last_gap) return &suite;
      }
    }
    return nullptr;
  }

  // Without repeats, and without the middle if there are many.
  std::vector<uint32_t> gaps_among(std::span<const TraceEvent> events) const {
    std::vector<uint32_t> gaps;
    const auto take = [&](auto next, auto end) {
      for (const size_t most = gaps.size() + kNearGaps; next != end && gaps.size() < most; ++next) {
        if (next->kind == TraceEvent::Kind::Gap && enclosing_suite(next->index) != nullptr &&
            std::ranges::count(gaps, next->index) == 0)
          gaps.push_back(next->index);
      }
    };
    take(events.begin(), events.end());
    take(events.rbegin(), events.rend());
    return gaps;
  }

  // The outermost loop round the gap: priming goes before it, and draining after. Null if there is none.
  const Statement* loop_round(const Path& path, uint32_t gap) const {
    for (const Level& level : path) {
      const Suite& suite = outline_.suite_of(level);
      if (suite.first_gap <= gap && gap <= suite.last_gap) break;
      const Statement& statement = outline_.at(level);
      if (statement.kind == Statement::Kind::Loop) return statement.may_jump_out ? nullptr : &statement;
    }
    return nullptr;
  }

  void add_flags() {
    const uint32_t first = run_.position(seed_.from).event;
    const uint32_t last = run_.position(seed_.to).event;
    if (last < first) return;
    const std::vector<uint32_t> gaps = gaps_among(std::span(source_.events).subspan(first, last - first));
    const std::vector<SyncCall> calls = order_pipes(source_.side, from_.pipe, to_.pipe);
    for (const uint32_t gap : gaps) {
      std::vector<Insertion> lines;
      lines.reserve(calls.size());
      for (const SyncCall& call : calls) lines.push_back({gap, source_.side, call});
      found.plain.push_back(cure(lines));
      if (!calls[0].is_flag()) continue;
      for (const uint32_t other : gaps) {
        if (enclosing_suite(other) == enclosing_suite(gap)) add_split_flag(calls[0], gap, other);
      }
    }
    if (calls[0].is_flag()) add_back_edges(calls[0]);
  }

  // As authors write it: the wait just before the one access, the set just after the other, and an id for
  // each slot. The variable that picks the id must live in the function that has the loop.
  void add_back_edges(const SyncCall& set) {
    const Statement* loop = nullptr;
    for (size_t depth = 0; depth < std::min(from_path_.size(), to_path_.size()); ++depth) {
      const Level& from = from_path_[depth];
      const Level& to = to_path_[depth];
      if (!outline_.are_siblings(from, to)) return;
      if (depth > 0 && to.caller != to_path_[depth - 1].caller) loop = nullptr;
      if (loop != nullptr)
        add_back_edge(set, outline_.at(from).gap_before + 1, outline_.at(to).gap_before, *loop);
      if (from != to) return;
      if (loop == nullptr && outline_.at(to).kind == Statement::Kind::Loop) loop = &outline_.at(to);
    }
  }

  void add_back_edge(const SyncCall& set, uint32_t set_gap, uint32_t wait_gap, const Statement& loop) {
    if (set_gap <= wait_gap || loop.may_jump_out ||
        !outline_.is_straight(*enclosing_suite(set_gap), wait_gap, set_gap))
      return;
    const Side side = source_.side;
    const SyncCall wait = set.matching_wait();
    for (auto ids = static_cast<int>(std::min(slack(set_gap, wait_gap), kMostRotatingIds)); ids > 0; --ids) {
      found.plain.push_back(cure({{set_gap, side, set, 1, false, ids},
                                  {wait_gap, side, wait, 1, false, ids},
                                  {loop.gap_before, side, set, ids, false, ids},
                                  {loop.gap_before + 1, side, wait, ids, false, ids}}));
    }
  }

  // Set and wait share a suite, so they run equally often whatever the shapes. If the wait comes first it
  // takes the set of the trip before.
  void add_split_flag(const SyncCall& set, uint32_t set_gap, uint32_t wait_gap) {
    const auto [first, last] = std::minmax(set_gap, wait_gap);
    if (!outline_.is_straight(*enclosing_suite(first), first, last)) return;
    const Side side = source_.side;
    const SyncCall wait = set.matching_wait();
    if (set_gap < wait_gap)
      return found.overlapped.push_back(cure({{set_gap, side, set}, {wait_gap, side, wait}}));
    if (const Statement* loop = loop_round(to_path_, wait_gap)) {
      found.overlapped.push_back(cure({{set_gap, side, set},
                                       {wait_gap, side, wait, 1, set_gap == wait_gap},
                                       {loop->gap_before, side, set},
                                       {loop->gap_before + 1, side, wait}}));
    }
  }

  // For each suite round the work, the gap next to it, innermost first. But a helper comes after its caller,
  // since other kernels may call it without the other half of an event.
  std::vector<uint32_t> gaps_beside(const Path& path, bool after) const {
    std::vector<uint32_t> gaps;
    int64_t function = 0;  // where its gaps start
    for (size_t depth = 0; depth < path.size(); ++depth) {
      if (depth > 0 && path[depth].caller != path[depth - 1].caller) function = std::ssize(gaps);
      gaps.insert(gaps.begin() + function, outline_.at(path[depth]).gap_before + (after ? 1 : 0));
    }
    return gaps;
  }

  // How many sets can be given in advance, if each wait is still to come after the set that it needs.
  int64_t slack(uint32_t set_gap, uint32_t wait_gap) const {
    int64_t least = kMostPrimed;
    for (const Dependence& one : alike_) {
      if (run_.trace.cores[one.from.core].block != run_.trace.cores[one.to.core].block) continue;
      const auto before = [&](WorkId work, uint32_t gap) {
        const std::span<const uint32_t> passes = run_.passes(work.core, gap);
        return std::ranges::lower_bound(passes, run_.position(work).event) - passes.begin();
      };
      least = std::min<int64_t>(least, before(one.to, wait_gap) - 1 - before(one.from, set_gap));
    }
    return least;
  }

  // The gaps before and after the outermost loop, and those at the two ends of the section.
  std::vector<std::pair<uint32_t, uint32_t>> brackets(const Path& path, uint32_t gap) const {
    std::vector<std::pair<uint32_t, uint32_t>> pairs;
    if (const Statement* loop = loop_round(path, gap))
      pairs.emplace_back(loop->gap_before, loop->gap_before + 1);
    for (size_t level = 0; level + 1 < path.size(); ++level) {
      if (outline_.at(path[level]).kind == Statement::Kind::Loop) break;
      const Suite& suite = outline_.suite_of(path[level + 1]);
      if (outline_.at(path[level]).kind == Statement::Kind::Section)
        pairs.emplace_back(suite.first_gap, suite.last_gap);
    }
    return pairs;
  }

  void add_events() {
    for (const CrossCoreSyncMode mode : {INTRA_BLOCK, UNICAST_BLOCK}) {
      const SyncCall set{SyncCall::Kind::SetEvent, from_.pipe, to_.pipe, 0, mode};
      for (const uint32_t set_gap : gaps_beside(from_path_, true)) {
        for (const uint32_t wait_gap : gaps_beside(to_path_, false)) add_event(set, set_gap, wait_gap);
      }
    }
  }

  void add_event(const SyncCall& set, uint32_t set_gap, uint32_t wait_gap) {
    const auto primed = static_cast<int>(slack(set_gap, wait_gap));
    const Insertion setter{set_gap, source_.side, set};
    const Insertion waiter{wait_gap, target_.side, set.matching_wait()};
    if (primed < 0) return;
    found.plain.push_back(cure({setter, waiter}));
    if (primed == 0) return;
    for (const auto& start : brackets(from_path_, set_gap)) {
      for (const auto& end : brackets(to_path_, wait_gap)) {
        found.plain.push_back(cure({setter,
                                    waiter,
                                    {start.first, source_.side, setter.call, primed},
                                    {end.second, target_.side, waiter.call, primed}}));
      }
    }
  }

  // All who take part both give and take, at one gap or at one each.
  void add_meetings() {
    std::vector<SyncCall> calls{sync_all_of(source_.side, target_.side)};
    if (run_.trace.module.is_mixed() && source_.side == target_.side) {
      const SyncCall set{SyncCall::Kind::SetEvent, from_.pipe, to_.pipe, 0,
                         source_.block == target_.block ? INTER_SUBBLOCK : INTER_BLOCK};
      calls = {set, set.matching_wait()};
    }
    const auto at = [&](std::initializer_list<std::pair<uint32_t, Side>> places) {
      std::vector<Insertion> lines;
      for (const auto& [gap, side] : places) {
        for (const SyncCall& call : calls) lines.push_back({gap, side, call});
      }
      found.plain.push_back(cure(lines));
    };
    if (source_.side == target_.side) {
      for (const uint32_t gap :
           gaps_among(std::span(source_.events).subspan(run_.position(seed_.from).event)))
        at({{gap, source_.side}});
    }
    for (const uint32_t after : gaps_beside(from_path_, true)) {
      for (const uint32_t before : gaps_beside(to_path_, false)) {
        if (after != before || source_.side != target_.side)
          at({{after, source_.side}, {before, target_.side}});
      }
    }
  }

  const Run& run_;
  Outline& outline_;
  const Dependence& seed_;
  const std::span<const Dependence> alike_;
  const CoreTrace& source_;
  const CoreTrace& target_;
  const Work& from_;
  const Work& to_;
  const Path& from_path_;
  const Path& to_path_;
};

}  // namespace

Run::Run(Trace& trace, Outline& outline, std::vector<GapUse>& uses)
    : trace(trace), positions(mark_gaps(trace, outline, uses)) {
  for (const CoreTrace& core : trace.cores) {
    auto& passes = passes_.emplace_back();
    for (uint32_t event = 0; event < core.events.size(); ++event) {
      if (core.events[event].kind == TraceEvent::Kind::Gap) passes[core.events[event].index].push_back(event);
    }
  }
}

std::span<const uint32_t> Run::passes(uint32_t core, uint32_t gap) const {
  const auto found = passes_[core].find(gap);
  return found != passes_[core].end() ? std::span(found->second) : std::span<const uint32_t>();
}

bool Run::alternates(uint32_t core, const Cure& cure) const {
  std::vector<std::pair<uint32_t, Insertion::Rank>> calls;
  for (const Insertion& line : cure.lines) {
    if (line.side != trace.cores[core].side) continue;
    for (const uint32_t event : passes(core, line.gap))
      calls.insert(calls.end(), line.times, {event, line.rank()});
  }
  std::ranges::sort(calls);
  int raised = 0;
  for (const auto& [event, rank] : calls) {
    raised += rank == Insertion::Rank::Set ? 1 : -1;
    if (raised < 0 || raised > cure.lines[0].ids) return false;
  }
  return raised == 0;
}

bool Run::balances(const Cure& cure) const {
  const SyncCall& call = cure.lines[0].call;
  const bool spans_blocks = call.kind == SyncCall::Kind::SyncAll || call.mode == INTER_BLOCK;
  std::map<int64_t, size_t> rounds;  // by block
  for (uint32_t core = 0; core < trace.cores.size(); ++core) {
    if (call.is_flag() && !alternates(core, cure)) return false;
    if (!call.is_event() && !spans_blocks) continue;
    const CoreTrace& traced = trace.cores[core];
    std::optional<size_t> count;
    for (const Insertion& line : cure.lines) {
      if (line.side == traced.side) count = count.value_or(0) + passes(core, line.gap).size() * line.times;
    }
    if (!count) continue;
    const bool stands_by = call.mode == UNICAST_BLOCK && traced.place == 2;
    if (*count != (stands_by ? 0 : rounds.try_emplace(spans_blocks ? 0 : traced.block, *count).first->second))
      return false;
  }
  return true;
}

Candidates candidates_for(const Run& run, Outline& outline, const Dependence& seed,
                          std::span<const Dependence> alike) {
  return Finder(run, outline, seed, alike).found;
}

}  // namespace pypto::check
