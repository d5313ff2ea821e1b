#pragma once

#include <algorithm>
#include <map>

#include "recording/flow/ports.h"

namespace pypto::recording {

// Sorts them, and joins those that touch.
inline void normalise(std::vector<Range>& ranges) {
  std::ranges::sort(ranges, {}, &Range::first);
  size_t kept = 0;
  for (const Range range : ranges) {
    if (range.empty()) continue;
    if (kept > 0 && range.first <= ranges[kept - 1].end) ranges[kept - 1] = ranges[kept - 1].hull(range);
    else ranges[kept++] = range;
  }
  ranges.resize(kept);
}

inline void append(std::vector<Range>& ranges, Range range) {
  if (!ranges.empty() && ranges.back().first <= range.first && range.first <= ranges.back().end)
    ranges.back() = ranges.back().hull(range);
  else ranges.push_back(range);
}

class RangeSet {
 public:
  bool empty() const { return ends_.empty(); }

  void add(Range range) {
    auto next = ends_.upper_bound(range.end);
    while (next != ends_.begin() && std::prev(next)->second >= range.first) {
      const Range known{std::prev(next)->first, std::prev(next)->second};
      if (known.contains(range)) return;
      range = range.hull(known);
      ends_.erase(std::prev(next));
    }
    ends_.emplace_hint(next, range.first, range.end);
  }

  // Calls `visit(part)` for what it has of the range, in ascending order.
  template <class Visit>
  void for_each_in(Range range, const Visit& visit) const {
    auto at = ends_.upper_bound(range.first);
    if (at != ends_.begin() && std::prev(at)->second > range.first) --at;
    for (; at != ends_.end() && at->first < range.end; ++at) visit(Range{at->first, at->second} & range);
  }
  bool overlaps(Range range) const {
    const auto after = ends_.lower_bound(range.end);
    return after != ends_.begin() && std::prev(after)->second > range.first;
  }

  void remove(Range range) {
    while (overlaps(range)) {
      const auto last = std::prev(ends_.lower_bound(range.end));
      const Range known{last->first, last->second};
      if (known.first < range.first) last->second = range.first;
      else ends_.erase(last);
      if (known.end > range.end) ends_.emplace(range.end, known.end);
    }
  }

 private:
  std::map<int64_t, int64_t> ends_;  // by first
};

}  // namespace pypto::recording
