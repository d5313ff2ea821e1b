#include "analysis/threads/structure.h"

#include <algorithm>
#include <limits>
#include <unordered_set>

#include "ir/thread_ops.h"

namespace pypto {
namespace {

// Finds the variables that some path reads before it assigns them.
class DefiniteAssignment {
 public:
  explicit DefiniteAssignment(const Region& body) { follow(body, Assigned(std::in_place)); }
  std::unordered_set<const Value*> read_early;

 private:
  using Assigned =
      std::optional<std::vector<uint64_t>>;  // a bit for each variable; nothing: no path comes here

  static Assigned meet(Assigned a, const Assigned& b) {
    if (!a || !b) return a ? a : b;
    a->resize(std::min(a->size(), b->size()));
    std::ranges::transform(*a, *b, a->begin(), std::bit_and());
    return a;
  }

  // The word that holds the variable's bit, and that bit.
  std::pair<uint64_t&, uint64_t> bit_of(std::vector<uint64_t>& words, const Value* variable) {
    const size_t number = numbers_.try_emplace(variable, numbers_.size()).first->second;
    words.resize(std::max(words.size(), number / 64 + 1));
    return {words[number / 64], uint64_t{1} << (number % 64)};
  }

  Assigned follow(const Region& region, Assigned state) {
    for (const Instr* instr : region) {
      if (!state) break;
      for (const Value* arg : std::span(instr->args).subspan(is_assignment(*instr) ? 1 : 0)) {
        if (arg == nullptr || arg->role != Role::Variable) continue;
        if (const auto [word, bit] = bit_of(*state, arg); (word & bit) == 0) read_early.insert(arg);
      }
      if (is_assignment(*instr)) {
        const auto [word, bit] = bit_of(*state, instr->args[0]);
        word |= bit;
      } else if (instr->op == &kExit) {
        leaving_[instr->target] = meet(leaving_[instr->target], state);
        state.reset();
      } else if (instr->op == &kIf) {
        state = meet(follow(instr->regions[0], state), follow(instr->regions[1], state));
      } else if (!instr->regions.empty()) {
        const Assigned at_end = follow(instr->regions[0], state);
        if (instr->op != &kFor) state = meet(leaving_[instr], instr->op == &kBlock ? at_end : std::nullopt);
      }
    }
    return state;
  }

  std::unordered_map<const Value*, size_t> numbers_;
  std::unordered_map<const Instr*, Assigned> leaving_;
};

}  // namespace

Structure::Structure(const Function& body) {
  number(body.body, nullptr);
  for (const Value* variable : DefiniteAssignment(body.body).read_early)
    occurrences_[variable].may_be_unassigned = true;
  find_dead_assigns(body.body);
  for (const Value* value : values_) {
    const LiveRange range = live_range_of(*value);
    auto pause = std::ranges::upper_bound(pauses_, range.first, {}, &Place::end);
    for (; pause != pauses_.end() && (*pause)->end < range.last; ++pause) (*pause)->live.push_back(value);
  }
}

void Structure::mention(const Value* value, const Instr& instr, bool writes) {
  if (value == nullptr || !value->is(Kind::Scalar) || value->role == Role::Constant) return;
  const auto [entry, is_new] = occurrences_.try_emplace(value);
  if (is_new) values_.push_back(value);
  (writes ? entry->second.writes : entry->second.reads).push_back(&instr);
}

void Structure::number(const Region& region, const Instr* parent) {
  for (const Instr* instr : region) {
    places_[instr] = {parent, positions_, positions_};
    ++positions_;
    for (size_t i = 0; i < instr->args.size(); ++i)
      mention(instr->args[i], *instr, i == 0 && is_assignment(*instr));
    for (const Value* result : instr->results) mention(result, *instr, true);
    for (const Region& inner : instr->regions) number(inner, instr);
    if (!instr->regions.empty()) places_[instr].end = positions_++;
    if (is_loop(*instr) || is_barrier(thread_op(*instr))) pauses_.push_back(&places_[instr]);
    if (instr->op != &kExit) continue;
    for (const Instr* left = parent; left != instr->target; left = places_[left].parent)
      places_[left].escaped = true;
  }
}

void Structure::find_dead_assigns(const Region& region) {
  for (const Instr* instr : region) {
    for (const Region& inner : instr->regions) find_dead_assigns(inner);
  }
  if (region.empty() || region.back()->op != &kExit) return;
  for (size_t i = region.size() - 1; i-- > 0 && is_assignment(*region[i]);) {
    const Occurrences& variable = occurrences(*region[i]->args[0]);
    const auto next_read = std::ranges::upper_bound(variable.reads, places_[region[i]].begin, {},
                                                    [&](const Instr* read) { return places_[read].begin; });
    const bool read_on_the_way =
        next_read != variable.reads.end() && places_[*next_read].begin < places_[region.back()].begin;
    const Instr& left = *region.back()->target;
    places_[region[i]].dead =
        !variable.may_be_unassigned && !read_on_the_way && contains_all(left, variable.reads);
  }
}

bool Structure::contains(const Instr& construct, const Instr& instr) const {
  const int position = places_.at(&instr).begin;
  return position > places_.at(&construct).begin && position < places_.at(&construct).end;
}

bool Structure::contains_all(const Instr& construct, const std::vector<const Instr*>& instrs) const {
  return instrs.empty() || (contains(construct, *instrs.front()) && contains(construct, *instrs.back()));
}

bool Structure::is_local_to(const Value& value, const Instr& construct) const {
  const Occurrences& all = occurrences(value);
  return !all.may_be_unassigned && !all.writes.empty() && contains_all(construct, all.reads) &&
         contains_all(construct, all.writes);
}

bool Structure::is_local_to(const Value& value, std::span<Instr* const> neighbours) const {
  const auto are_inside = [&](const std::vector<const Instr*>& instrs) {
    return instrs.empty() || (position(*instrs.front()) >= position(*neighbours.front()) &&
                              position(*instrs.back()) <= places_.at(neighbours.back()).end);
  };
  const Occurrences& all = occurrences(value);
  return !all.may_be_unassigned && are_inside(all.reads) && are_inside(all.writes);
}

// From the first mention to the last, and over the whole of each loop that the value enters or leaves.
Structure::LiveRange Structure::live_range_of(const Value& value) const {
  const Occurrences& all = occurrences(value);
  if (all.may_be_unassigned) return {-1, positions_};
  LiveRange mentioned{std::numeric_limits<int>::max(), 0};
  for (const auto* instrs : {&all.reads, &all.writes}) {
    for (const Instr* instr : *instrs)
      mentioned = {std::min(mentioned.first, places_.at(instr).begin),
                   std::max(mentioned.last, places_.at(instr).begin)};
  }
  LiveRange range = mentioned;
  for (const auto* instrs : {&all.reads, &all.writes}) {
    for (const Instr* instr : *instrs) {
      for (const Instr* around = instr; around != nullptr; around = parent(*around)) {
        const Place& place = places_.at(around);
        if (!is_loop(*around) || (place.begin < mentioned.first && mentioned.last < place.end)) continue;
        range = {std::min(range.first, place.begin), std::max(range.last, place.end + 1)};
      }
    }
  }
  return range;
}

}  // namespace pypto
