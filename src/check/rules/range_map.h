// A number for some ranges of bytes.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "check/races/stamp.h"

namespace pypto::check {

class RangeMap {
 public:
  bool empty() const { return runs_.empty(); }
  void clear() { runs_.clear(); }
  Range hull() const { return empty() ? Range{} : runs_.front().range.hull(runs_.back().range); }

  // Neighbours with the same number become one.
  void assign(Range range, int number = 0) {
    if (range.empty()) return;
    if (empty()) return runs_.push_back({range, number});
    const auto first = std::ranges::partition_point(runs_, [&](const Run& run) {
      return run.range.end < range.first || (run.range.end == range.first && run.number != number);
    });
    if (first != runs_.end() && first->number == number && first->range.contains(range)) return;
    auto end = first;
    while (end != runs_.end() &&
           (end->range.first < range.end || (end->range.first == range.end && end->number == number)))
      ++end;
    if (first == end) return void(runs_.insert(first, {range, number}));
    Run before{{first->range.first, range.first}, first->number};
    Run after{{range.end, (end - 1)->range.end}, (end - 1)->number};
    for (Run* rest : {&before, &after}) {
      if (rest->number == number && !rest->range.empty()) range = range.hull(std::exchange(rest->range, {}));
    }
    *first = {range, number};
    auto next = runs_.erase(first + 1, end);
    if (!after.range.empty()) next = runs_.insert(next, after);
    if (!before.range.empty()) runs_.insert(next - 1, before);
  }

  // Calls `visit(part, number)` for each part of the range that has one.
  template <class Visit>
  void for_each(Range range, const Visit& visit) const {
    auto run =
        std::ranges::partition_point(runs_, [&](const Run& one) { return one.range.end <= range.first; });
    for (; run != runs_.end() && run->range.first < range.end; ++run) visit(run->range & range, run->number);
  }
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const Run& run : runs_) visit(run.range);
  }

 private:
  struct Run {
    Range range;
    int number = 0;
  };

  std::vector<Run> runs_;  // ascending
};

}  // namespace pypto::check
