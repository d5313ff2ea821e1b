#include "check/cures/dependences.h"

#include <algorithm>
#include <functional>
#include <unordered_set>

#include "check/races/pipe_order.h"

namespace pypto::check {
namespace {

// How far a producer may get ahead of its consumer, since an event's counter holds at most 15 sets.
constexpr size_t kLongestLead = 14;
constexpr size_t kEveryAccess = ~size_t{0};

struct Toucher {
  WorkId work;
  Touch touch;

  bool writes() const { return touch == Touch::Write || touch == Touch::Update; }
  bool changes() const { return touch != Touch::Read; }
  auto operator<=>(const Toucher&) const = default;
};
using Touchers = std::vector<Toucher>;
using Dependences = std::vector<Dependence>;

uint64_t hash_of(const Toucher& toucher) {
  uint64_t hash = (uint64_t{toucher.work.core} << 34 | uint64_t{toucher.work.index} << 2 |
                   static_cast<uint64_t>(toucher.touch)) +
                  1;
  for (int round = 0; round < 3; ++round) hash = (hash ^ hash >> 31) * 0x9E3779B97F4A7C15;
  return hash;
}

// Calls `visit` once for each set of works that touch some byte together, if one of them changes it.
void for_each_sharing(const Trace& trace, const std::function<void(MemoryId, Touchers)>& visit) {
  struct Edge {
    MemoryId memory;
    int64_t address;
    Toucher toucher;
  };
  std::vector<Edge> edges;
  for (uint32_t core = 0; core < trace.cores.size(); ++core) {
    for (uint32_t index = 0; index < trace.cores[core].works.size(); ++index) {
      for (const auto& [memory, touch, range] : trace.cores[core].works[index].ranges) {
        edges.push_back({memory, range.first, {{core, index}, touch}});
        edges.push_back({memory, range.end, {{core, index}, touch}});
      }
    }
  }
  const auto place = [](const Edge& edge) { return std::pair(edge.memory, edge.address); };
  std::ranges::sort(edges, {}, place);
  std::set<Toucher> active;
  std::unordered_set<uint64_t> seen;
  uint64_t hash = 0;
  for (size_t next = 0; next < edges.size(); ++next) {
    const Edge& edge = edges[next];
    if (active.erase(edge.toucher) == 0) active.insert(edge.toucher);
    hash ^= hash_of(edge.toucher);
    if (active.size() < 2 || place(edges[next + 1]) == place(edge) || !seen.insert(hash).second) continue;
    if (std::ranges::any_of(active, &Toucher::changes)) visit(edge.memory, {active.begin(), active.end()});
  }
}

// For accesses to one byte, in their order.
Dependences chain(const Trace& trace, const Touchers& touchers) {
  Dependences found;
  const auto same_pipe = [&](const Toucher& a, const Toucher& b) {
    return a.work.core == b.work.core && work_at(trace, a.work).pipe == work_at(trace, b.work).pipe;
  };
  Touchers live;  // the last writer, and each pipe's latest read and atomic since
  for (const Toucher& next : touchers) {
    for (const Toucher& earlier : live) {
      const bool commute = earlier.touch == next.touch && !next.writes();
      const bool is_given = same_pipe(earlier, next) && keeps_order(work_at(trace, next.work).pipe);
      if (!commute && !is_given && earlier.work != next.work) found.push_back({next.work, earlier.work});
    }
    std::erase_if(live, [&](const Toucher& earlier) {
      return next.writes() || (earlier.touch == next.touch && same_pipe(earlier, next));
    });
    live.push_back(next);
  }
  return found;
}

Dependences as_they_ran(const Trace& trace, Touchers touchers) {
  std::ranges::stable_sort(touchers, {},
                           [&](const Toucher& one) { return work_at(trace, one.work).sequence; });
  return chain(trace, touchers);
}

void sort_out(Dependences& dependences) {
  std::ranges::sort(dependences);
  dependences.erase(std::unique(dependences.begin(), dependences.end()), dependences.end());
}

class Intentions {
 public:
  using Handoff = std::pair<const Instr*, const Instr*>;

  // In the handoff `reversed`, the reader comes first.
  Intentions(const Trace& trace, const Positions& positions, const Ordering& present, Handoff reversed)
      : trace_(trace), positions_(positions), present_(present), reversed_(reversed) {
    for_each_sharing(trace, [&](MemoryId memory, const Touchers& touchers) { add_byte(memory, touchers); });
    sort_out(found);
    limit_leads();
    sort_out(found);
  }

  Dependences found;
  std::vector<Handoff> reversible;  // those through GM, where a first read may be of the launch's input

 private:
  const Position& position(WorkId id) const { return positions_[id.core][id.index]; }
  Side side(WorkId id) const { return trace_.cores[id.core].side; }
  const Instr* instr(WorkId id) const { return work_at(trace_, id).instr; }

  void add_byte(MemoryId memory, Touchers touchers) {
    std::ranges::stable_sort(
        touchers, {}, [&](const Toucher& one) { return std::pair(one.work.core, position(one.work).event); });
    std::vector<Touchers> cores;
    for (const Toucher& toucher : touchers) {
      if (cores.empty() || cores.back().back().work.core != toucher.work.core) cores.emplace_back();
      cores.back().push_back(toucher);
    }
    for (const Touchers& core : cores) add_within_core(core);
    if (cores.size() == 1 || !trace_.contested.contains(memory) || add_as_they_ran(touchers)) return;
    for (const Side kind : {Side::Vector, Side::Cube}) add_within_side(touchers, kind);
    for (const Touchers& cube : cores) {
      for (const Touchers& vector : cores) {
        if (side(cube[0].work) == Side::Cube && side(vector[0].work) == Side::Vector)
          add_handoff(cube, vector, memory);
      }
    }
  }

  void add_within_core(const Touchers& touchers) {
    for (const Dependence& one : chain(trace_, touchers)) {
      // Transfers that overtake each other are harmless if they are dead or equal, which the checker knows.
      if (work_at(trace_, one.from).pipe != work_at(trace_, one.to).pipe ||
          trace_.racing_lines.contains({instr(one.from), instr(one.to)}))
        found.push_back(one);
    }
  }

  void add_between_cores(const Touchers& ordered) {
    for (const Dependence& one : chain(trace_, ordered)) {
      if (one.from.core != one.to.core && position(one.from).progress != position(one.to).progress)
        found.push_back(one);
    }
  }

  // Where events or a flag in GM already give the direction, all that can be missing is that the flag waits
  // for the transfer. Returns false, and adds nothing, if they do not.
  bool add_as_they_ran(const Touchers& touchers) {
    Dependences needed;
    for (const Dependence& one : as_they_ran(trace_, touchers)) {
      if (one.from.core == one.to.core) continue;
      const std::optional<WorkId> flag = present_.holds(one) ? std::nullopt : next_flag(one.from);
      if (flag && present_.holds({one.to, *flag})) needed.push_back({*flag, one.from});
      else if (present_.holds(one)) needed.push_back(one);
      else return false;
    }
    found.insert(found.end(), needed.begin(), needed.end());
    return true;
  }

  // The first scalar write after the work that releases something.
  std::optional<WorkId> next_flag(WorkId after) const {
    std::optional<WorkId> latest;
    for (const TraceEvent& event :
         std::span(trace_.cores[after.core].events).subspan(position(after).event)) {
      if (event.kind == TraceEvent::Kind::Work) latest = WorkId{after.core, event.index};
      if (event.kind == TraceEvent::Kind::Release && event.family == SyncEvent::Family::Atomic) return latest;
    }
    return std::nullopt;
  }

  void add_within_side(Touchers touchers, Side kind) {
    std::erase_if(touchers, [&](const Toucher& one) { return side(one.work) != kind; });
    std::ranges::stable_sort(touchers, {},
                             [&](const Toucher& one) -> const auto& { return position(one.work).progress; });
    // Cores that write it at the same line need parts of their own, or atomics. A barrier would only hide
    // that.
    Touchers writers;
    std::ranges::copy_if(touchers, std::back_inserter(writers), &Toucher::writes);
    const auto collide = [&](const Toucher& a, const Toucher& b) {
      return a.work.core != b.work.core && position(a.work).progress == position(b.work).progress;
    };
    if (std::ranges::adjacent_find(writers, collide) != writers.end()) return;
    if (has_one_producer(touchers))
      std::stable_partition(touchers.begin(), touchers.end(), std::mem_fn(&Toucher::changes));
    add_between_cores(touchers);
  }

  // Whether one core writes the byte once, in a branch that the readers never take, nor it theirs. The order
  // of such branches in the text means nothing.
  bool has_one_producer(const Touchers& touchers) const {
    if (std::ranges::count_if(touchers, &Toucher::changes) != 1) return false;
    const WorkId writer = std::ranges::find_if(touchers, &Toucher::changes)->work;
    const auto runs = [&](WorkId core, WorkId line) {
      return std::ranges::count(trace_.cores[core.core].works, instr(line), &Work::instr) > 0;
    };
    return std::ranges::none_of(touchers, [&](const Toucher& one) {
      return !one.changes() && (runs(one.work, writer) || runs(writer, one.work));
    });
  }

  // The level of the outermost loop that makes a new trip between the two.
  size_t trip_between(const Toucher& a, const Toucher& b) const {
    const auto& first = position(a.work).progress;
    const auto& second = position(b.work).progress;
    const auto [here, there] = std::ranges::mismatch(first, second);
    const bool is_trip = here != first.end() && there != second.end() && here->first == there->first;
    return is_trip ? here - first.begin() : kEveryAccess - 1;
  }

  // The ways to cut a core's accesses into turns, by the number of turns.
  std::map<size_t, std::vector<Touchers>> turns_of(const Touchers& touchers) const {
    std::set<size_t> depths{0};
    for (size_t next = 1; next < touchers.size(); ++next)
      depths.insert(trip_between(touchers[next - 1], touchers[next]) + 1);
    std::map<size_t, std::vector<Touchers>> ways;
    for (const size_t depth : depths) {
      std::vector<Touchers> turns{{touchers[0]}};
      for (size_t next = 1; next < touchers.size(); ++next) {
        if (touchers[next - 1].work != touchers[next].work &&
            trip_between(touchers[next - 1], touchers[next]) < depth)
          turns.emplace_back();
        turns.back().push_back(touchers[next]);
      }
      ways.emplace(turns.size(), turns);
    }
    return ways;
  }

  // The writes with which it starts, if it goes on to read.
  static Touchers take_fill(Touchers& touchers) {
    const auto read =
        std::ranges::find_if(touchers, [](const Toucher& one) { return one.touch != Touch::Write; });
    if (read == touchers.end()) return {};
    Touchers fill(touchers.begin(), read);
    touchers.erase(touchers.begin(), read);
    return fill;
  }

  // The two take turns, as many as their loops allow. With `patches`, the second fills the byte before each
  // turn of the first.
  Touchers by_turns(const Touchers& leader, const Touchers& follower, bool patches) const {
    const auto first = turns_of(leader);
    const auto second = turns_of(follower);
    // Each has a way with one turn, so the search ends. The last turn may go unanswered.
    auto answers = second.rbegin();
    while (!first.contains(answers->first) && !first.contains(answers->first + 1)) ++answers;
    const std::vector<Touchers>& leads = first.lower_bound(answers->first)->second;
    Touchers ordered;
    for (size_t turn = 0; turn < leads.size(); ++turn) {
      Touchers answer = turn < answers->first ? answers->second[turn] : Touchers{};
      if (patches) std::ranges::copy(take_fill(answer), std::back_inserter(ordered));
      ordered.insert(ordered.end(), leads[turn].begin(), leads[turn].end());
      ordered.insert(ordered.end(), answer.begin(), answer.end());
    }
    return ordered;
  }

  // Whether the one core only writes, and the other starts by writing all of that too, and then reads. On the
  // chip the patch would be for nothing unless it came second.
  bool is_patch(const Touchers& writer, const Touchers& reader, MemoryId memory) const {
    const auto writes = [](const Toucher& one) { return one.touch == Touch::Write; };
    if (memory < kFirstBuffer || !std::ranges::all_of(writer, writes) || !writes(reader[0]) ||
        std::ranges::all_of(reader, writes))
      return false;
    return std::ranges::all_of(work_at(trace_, writer[0].work).ranges, [&](const TracedRange& patch) {
      const auto covers = [&](const TracedRange& fill) {
        return fill.memory == memory && fill.touch == Touch::Write && fill.range.contains(patch.range);
      };
      return patch.memory != memory || std::ranges::any_of(work_at(trace_, reader[0].work).ranges, covers);
    });
  }

  // The reader fills the background once for all trips, or in each.
  Touchers as_patches(const Touchers& writer, const Touchers& reader) const {
    Touchers rest = reader;
    Touchers ordered = take_fill(rest);
    const auto fills = [&](const Toucher& one) { return instr(one.work) == instr(reader[0].work); };
    if (std::ranges::any_of(rest, fills)) return by_turns(writer, reader, true);
    std::ranges::copy(by_turns(writer, rest, false), std::back_inserter(ordered));
    return ordered;
  }

  Touchers order_of_handoff(const Touchers& cube, const Touchers& vector, MemoryId memory) {
    if (is_patch(cube, vector, memory)) return as_patches(cube, vector);
    if (is_patch(vector, cube, memory)) return as_patches(vector, cube);
    const auto eagerness = [](const Touchers& core) {
      return std::pair(core[0].touch == Touch::Write, std::ranges::any_of(core, &Toucher::changes));
    };
    const Handoff name{instr(cube[0].work), instr(vector[0].work)};
    if (memory < kFirstBuffer && std::ranges::count(reversible, name) == 0) reversible.push_back(name);
    const bool cube_starts = (eagerness(cube) >= eagerness(vector)) != (name == reversed_);
    return cube_starts ? by_turns(cube, vector, false) : by_turns(vector, cube, false);
  }

  void add_handoff(const Touchers& cube, const Touchers& vector, MemoryId memory) {
    if (std::ranges::none_of(cube, &Toucher::changes) && std::ranges::none_of(vector, &Toucher::changes))
      return;
    for (const Dependence& one : chain(trace_, order_of_handoff(cube, vector, memory))) {
      if (one.from.core != one.to.core) found.push_back(one);
    }
  }

  void limit_leads() {
    std::map<std::tuple<uint32_t, uint32_t, const Instr*, const Instr*>, Dependences> streams;
    for (const Dependence& one : found) {
      const bool in_block = trace_.cores[one.from.core].block == trace_.cores[one.to.core].block;
      if (!in_block || side(one.from) == side(one.to) || present_.holds(one)) continue;
      Dependences& stream = streams[{one.from.core, one.to.core, instr(one.from), instr(one.to)}];
      if (stream.empty() || (stream.back().from < one.from && stream.back().to < one.to))
        stream.push_back(one);
    }
    for (const auto& [name, stream] : streams) {
      for (size_t late = kLongestLead; late < stream.size(); ++late)
        found.push_back({stream[late].from, stream[late - kLongestLead].to});
    }
  }

  const Trace& trace_;
  const Positions& positions_;
  const Ordering& present_;
  const Handoff reversed_;
};

}  // namespace

std::vector<Dependence> observed_dependences(const Trace& trace) {
  Dependences found;
  for_each_sharing(trace, [&](MemoryId, Touchers touchers) {
    const Dependences more = as_they_ran(trace, std::move(touchers));
    found.insert(found.end(), more.begin(), more.end());
  });
  sort_out(found);
  return found;
}

std::vector<Dependence> intended_dependences(const Trace& trace, const Positions& positions) {
  const Ordering present(trace, {});
  const auto is_possible = [&](const Dependences& all) { return !Ordering(trace, {.imposed = all}).hangs(); };
  Intentions plain(trace, positions, present, {});
  if (is_possible(plain.found)) return plain.found;
  // Two sides that each wait for the other's data: one must start with what the launch was given.
  for (const Intentions::Handoff& handoff : plain.reversible) {
    const Intentions other(trace, positions, present, handoff);
    if (is_possible(other.found)) return other.found;
  }
  std::erase_if(plain.found, [&](const Dependence& one) {
    return one.from.core != one.to.core || present.holds({one.from, one.to});
  });
  return plain.found;
}

}  // namespace pypto::check
