#include "recording/history/slice.h"

#include <set>

namespace pypto::recording {
namespace {

using Ranges = std::vector<Range>;

bool overlaps(const Ranges& sorted, Range range) {
  const auto after = std::ranges::lower_bound(sorted, range.end, {}, &Range::first);
  return after != sorted.begin() && std::prev(after)->end > range.first;
}

// What a port writes of the wanted bits, by their positions in it. Of two writes to one place the later
// counts.
Ranges take(const Port& port, RangeSet& wanted) {
  Ranges taken;
  int64_t offset = 0;
  for (const Range range : port.ranges) offset += range.size();
  for (auto range = port.ranges.rbegin(); range != port.ranges.rend() && !wanted.empty(); ++range) {
    offset -= range->size();
    const int64_t shift = offset - range->first;
    wanted.for_each_in(*range, [&](Range part) { taken.push_back({part.first + shift, part.end + shift}); });
    wanted.remove(*range);
  }
  normalise(taken);
  return taken;
}

// The bits of an event's operands that some bits of one of its results need.
class Sources {
 public:
  explicit Sources(const Event& event) : event_(event) {
    for (std::vector<Ranges>& each : needed) each.resize(event.ports.size());
  }

  void add(int32_t out, const Ranges& bits, Purpose purpose) {
    taken_.assign(event_.ports.size(), {});
    for (const Move& move : event_.wiring->moves) {
      if (move.to_port == out) add(move, bits);
    }
    for (const Rule& rule : event_.wiring->rules) {
      if (rule.out.port == out) add(rule, bits);
    }
    for (size_t port = 0; port < taken_.size(); ++port) {
      normalise(taken_[port]);
      std::ranges::copy(taken_[port], std::back_inserter(needed[purpose][port]));
    }
    for (size_t port = 0; port < taken_.size(); ++port) {
      if (event_.ports[port].use == Use::Steers) add_steering(port, event_.ports[out], bits);
    }
  }

  std::array<std::vector<Ranges>, 2> needed;  // by purpose and port

 private:
  void add(const Move& move, const Ranges& bits) {
    const Range hull{move.to, move.target(move.count - 1).end};
    auto range = std::ranges::upper_bound(bits, hull.first, {}, &Range::end);
    for (; range != bits.end() && range->first < hull.end; ++range) {
      const Range pieces = move.pieces_in(*range);
      for (int64_t piece = pieces.first; piece < pieces.end; ++piece) {
        const Range part = move.target(piece) & *range;
        const int64_t shift = move.source(piece) - move.target(piece).first;
        if (!part.empty()) append(taken_[move.from_port], {part.first + shift, part.end + shift});
      }
    }
  }

  void add(const Rule& rule, const Ranges& bits) {
    std::set<std::pair<size_t, int64_t>> lines;  // that a product has taken already
    for (int64_t k = 0; k < rule.count; ++k) {
      if (!overlaps(bits, rule.out.bits_of(k))) continue;
      for (size_t i = 0; i < rule.terms.size(); ++i) {
        const Term& term = rule.terms[i];
        const Range part = rule.part(i, k);
        if (term.port == Term::kLiteral) continue;
        if (rule.form == Rule::Form::Product && i != Rule::kAddend && !lines.emplace(i, part.first).second)
          continue;
        Ranges& into = rule.form == Rule::Form::Ranking ? needed[kSteering][term.port] : taken_[term.port];
        for (int64_t at = part.first; at < part.end; ++at) append(into, term.bits_of(at));
      }
    }
  }

  void add_steering(size_t port, const Port& out, const Ranges& bits) {
    const Port& steer = event_.ports[port];
    Ranges& into = needed[kSteering][port];
    const auto add_for = [&](const Port& steered, const Ranges& ranges) {
      const int64_t unit = steered.rows == kWarpSize || steer.is_memory() ? steered.row_bits() : steered.size;
      for (const Range range : ranges) {
        for (int64_t at = range.first; at < range.end; at = (at / unit + 1) * unit)
          append(into, steering_bits(steer, steered, {at, std::min(range.end, (at / unit + 1) * unit)},
                                     event_.active));
      }
    };
    if (event_.facts->mixes_lanes) return into.push_back({0, steer.size});
    if (!steers_sources(steer, out)) return add_for(out, bits);
    bool has_source = false;
    for (size_t source = 0; source < taken_.size(); ++source) {
      if (taken_[source].empty() || event_.ports[source].is_memory() != steer.is_memory()) continue;
      add_for(event_.ports[source], taken_[source]);
      has_source = true;
    }
    if (!has_source) into.push_back({0, steer.size});
  }

  const Event& event_;
  std::vector<Ranges> taken_;  // by port
};

void want(const Event& event, const Port& port, Ranges positions, Purpose purpose, Slice& slice) {
  if (positions.empty() || port.space.area == Area::None) return;
  normalise(positions);
  RangeSet& wanted = slice.wanted[event.home_of(port)][purpose];
  auto next = positions.begin();
  port.for_each_range([&](Range range, int64_t offset) {
    while (next != positions.end() && next->end <= offset) ++next;
    for (auto each = next; each != positions.end() && each->first < offset + range.size(); ++each) {
      const Range part = Range{each->first - offset + range.first, each->end - offset + range.first} & range;
      wanted.add(part);
      if (port.space.area == Area::Global) slice.reads[port.argument].add(part);
    }
  });
}

// Returns whether it wrote anything that is wanted.
bool step_back(Event& event, Slice& slice) {
  std::optional<Sources> sources;
  for (auto out = static_cast<int32_t>(event.ports.size()); out-- > 0;) {
    const Port& port = event.ports[out];
    const auto home = port.use == Use::Writes ? slice.wanted.find(event.home_of(port)) : slice.wanted.end();
    if (home == slice.wanted.end()) continue;
    for (const Purpose purpose : {kValue, kSteering}) {
      const Ranges bits = take(port, home->second[purpose]);
      if (bits.empty()) continue;
      if (!sources) sources.emplace(event);
      if (event.wiring) sources->add(out, bits, purpose);
      event.carries_value |= purpose == kValue;
    }
  }
  for (size_t port = 0; sources && port < event.ports.size(); ++port) {
    for (const Purpose purpose : {kValue, kSteering})
      want(event, event.ports[port], std::move(sources->needed[purpose][port]), purpose, slice);
  }
  return sources.has_value();
}

}  // namespace

void slice_tape(std::vector<Event> tape, Slice& slice) {
  for (; !tape.empty(); tape.pop_back()) {
    Event& event = tape.back();
    const bool matters = step_back(event, slice);
    if (event.enters_body) {
      std::erase_if(slice.wanted, [&](const auto& entry) {
        return entry.first.area >= Area::Cells && entry.first.owner == event.core &&
               entry.first.index != kProgramFrame;
      });
    }
    if (matters && !event.wiring) slice.missing.emplace_back(event.block, event.command);
    else if (matters) slice.events.push_back(std::move(event));
  }
  std::ranges::reverse(slice.events);
}

void drop_uninformed(std::vector<Event>& events) {
  std::map<Home, RangeSet> informed;
  const auto is_informed = [&](const Event& event, const Port& port) {
    const auto found = informed.find(event.home_of(port));
    return port.space.area == Area::Global ||
           (found != informed.end() &&
            std::ranges::any_of(port.ranges, [&](Range range) { return found->second.overlaps(range); }));
  };
  std::vector<Event> kept;
  for (Event& event : events) {
    bool has_any = false;
    for (int32_t i = 0; i < std::ssize(event.ports); ++i) {
      if (event.ports[i].use == Use::Writes || !is_informed(event, event.ports[i])) continue;
      has_any = true;
      if (event.ports[i].use == Use::Steers) event.informed.push_back(i);
    }
    for (const Port& port : event.ports) {
      has_any |= port.space.area == Area::Global;
      if (port.use != Use::Writes || port.space.area == Area::Global) continue;
      RangeSet& own = informed[event.home_of(port)];
      for (const Range range : port.ranges) has_any ? own.add(range) : own.remove(range);
    }
    if (has_any || event.carries_value) kept.push_back(std::move(event));
  }
  events = std::move(kept);
}

}  // namespace pypto::recording
