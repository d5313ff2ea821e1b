#include "profile/advice/advice.h"

#include <algorithm>

#include "machine/spaces.h"
#include "profile/advice/proposals.h"

namespace pypto::profile {
namespace {

using Set = std::vector<const Change*>;

// As shares of the launch's time.
constexpr double kWorthMentioning = 0.03;
constexpr double kNegligible = 0.015;
// Each costs a few replays.
constexpr size_t kMostChanges = 32;

Set without(Set set, const Change* change) {
  std::erase(set, change);
  return set;
}

bool has_overlap(const Set& set) { return std::ranges::find(set, Cure::Overlap, &Change::cure) != set.end(); }

class Adviser {
 public:
  Adviser(const Recording& recording, const Outline& outline)
      : outline_(outline), what_if_(recording, outline), changes_(propose(recording, outline, what_if_)) {}

  std::vector<Advice> run() {
    Set orders;
    Set others;
    for (const Change& change : changes_) {
      if (changes_launch(change.cure)) give({&change});
      else others.push_back(&change);
    }
    std::ranges::stable_sort(others, std::greater<>(), &Change::stake);
    others.resize(std::min(others.size(), kMostChanges));
    std::ranges::copy_if(others, std::back_inserter(orders),
                         [](const Change* change) { return changes_order(change->cure); });
    // Slots and waits are first judged on the commands as they are now.
    give_follow_up(search(orders));
    std::erase_if(others, [&](const Change* change) { return std::ranges::count(given_, change) > 0; });
    search(others);
    std::ranges::stable_sort(advice_, std::greater<>(), &Advice::saving);
    return std::move(advice_);
  }

 private:
  double alone(const Change* change) { return what_if_.saving({change}); }
  bool pays(const Set& set) { return what_if_.saving(set) >= kWorthMentioning * outline_.cycles; }

  // Takes out, one by one, the changes that the others can do without. Waits go first: a slot that makes
  // one needless is the plainer cure.
  Set pared(Set set) {
    const double whole = what_if_.saving(set);
    Set turns = set;
    std::ranges::stable_sort(turns, {}, [&](const Change* change) {
      return std::tuple(change->cure != Cure::NoWait, change->cure == Cure::Overlap, alone(change));
    });
    for (const Change* change : turns) {
      if (what_if_.saving(without(set, change)) >= whole - kNegligible * outline_.cycles)
        std::erase(set, change);
    }
    return set;
  }

  // Slots are added in one edit, so one stands alone only if it hardly gains from the others.
  bool stands_alone(const Change* change, const Set& set) {
    const double in_set = what_if_.saving(set) - what_if_.saving(without(set, change));
    return pays({change}) && alone(change) >= (change->cure == Cure::MoreSlots ? 0.85 : 0.5) * in_set;
  }

  // Returns the fewest of them that save as much as all.
  Set search(const Set& all) {
    if (!pays(all)) return {};
    Set needed = pared(all);
    Set together;
    for (const Change* change : needed) {
      if (!stands_alone(change, needed)) together.push_back(change);
    }
    together = pays(together) ? pared(together) : Set{};
    give(together);
    for (const Change* change : all) {
      if (std::ranges::count(together, change) == 0 && !is_included(*change)) give({change});
    }
    return needed;
  }

  // Overlapping the stages, which is judged first, gives their hand-offs a second slot.
  bool is_included(const Change& change) const {
    return change.cure == Cure::MoreSlots && change.count == 2 &&
           what_if_.flow.rotations[change.subject].is_hand_off && has_overlap(given_);
  }

  // A barrier may pay by itself, and also keep slots from paying.
  void give_follow_up(const Set& needed) {
    double given = 0;
    for (const Advice& advice : advice_)
      given += changes_order(advice.changes.front().cure) ? advice.saving : 0;
    if (!has_overlap(needed) && what_if_.saving(needed) > 1.25 * given) give(needed);
  }

  void give(Set set) {
    if (set.empty() || !pays(set)) return;
    Advice advice{.saving = what_if_.saving(set), .caveat = lack_of_room(set)};
    std::ranges::stable_sort(set, {}, [&](const Change* change) {
      return std::tuple(change->cure != Cure::Overlap, pays({change}) ? -alone(change) : 0, change->cure);
    });
    for (const Change* change : set) advice.changes.push_back(*change);
    given_.insert(given_.end(), set.begin(), set.end());
    advice_.push_back(std::move(advice));
  }

  std::string lack_of_room(const Set& set) const {
    auto bytes = outline_.used_bytes;
    const std::vector<Rotation>& rotations = what_if_.flow.rotations;
    for (size_t index = 0; index < rotations.size(); ++index) {
      const Rotation& rotation = rotations[index];
      int64_t slots = rotation.slots;
      for (const Change* change : set) {
        if (change->cure == Cure::MoreSlots && change->subject == index)
          slots = std::max(slots, change->count);
        if (change->cure == Cure::Overlap && rotation.is_hand_off) slots = std::max<int64_t>(slots, 2);
      }
      if (slots == rotation.slots) continue;
      const MemorySpace space = rotation.tile->type.space;
      if ((bytes[static_cast<size_t>(space)] += (slots - rotation.slots) * rotation.slot_bytes) >
          info(space).usable)
        return cat({buffer_name(space), " has no room for that, so make the tiles smaller first"});
    }
    return {};
  }

  const Outline& outline_;
  WhatIf what_if_;
  const std::vector<Change> changes_;
  Set given_;
  std::vector<Advice> advice_;
};

}  // namespace

std::vector<Advice> advise(const Recording& recording, const Outline& outline) {
  if (!recording.completed || recording.traces.empty()) return {};
  return Adviser(recording, outline).run();
}

}  // namespace pypto::profile
