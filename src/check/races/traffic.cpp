#include "check/races/traffic.h"

#include <algorithm>

#include "check/footprint.h"
#include "check/races/global_memory.h"
#include "machine/launch.h"

namespace pypto::check {
namespace {

constexpr size_t kFewRanges = 256;

bool overlap(const std::vector<Range>& some, const std::vector<Range>& others) {
  for (auto one = some.begin(), other = others.begin(); one != some.end() && other != others.end();) {
    if (!(*one & *other).empty()) return true;
    if (one->end <= other->first) ++one;
    else ++other;
  }
  return false;
}

}  // namespace

void Passage::add(Range range) {
  if (!ranges.empty() && ranges.back().end == range.first) ranges.back().end = range.end;
  else if (!range.empty()) ranges.push_back(range);
  if (ranges.size() > 2 * merged + kFewRanges) merge();
}

void Passage::merge() {
  std::ranges::sort(ranges, {}, &Range::first);
  merged = 0;
  for (const Range range : ranges) {
    if (merged > 0 && range.first <= ranges[merged - 1].end)
      ranges[merged - 1] = ranges[merged - 1].hull(range);
    else ranges[merged++] = range;
  }
  ranges.resize(merged);
}

Passage& Traffic::passage_of(const Exec& x, int64_t argument, Touch touch) {
  const LocationId location = x.instr().location;
  Passage*& recent = recent_[static_cast<size_t>(location) % recent_.size()];
  if (recent != nullptr && recent->location == location && recent->argument == argument &&
      recent->touch == touch)
    return *recent;
  const auto [entry, is_new] = passages_.try_emplace({location, argument, touch});
  const Launch& launch = x.core->launch;
  if (is_new) entry->second = {location, argument, touch, false, launch.parameter_number(argument)};
  recent = &entry->second;
  return *recent;
}

bool Traffic::covers_argument(const Exec& x, int64_t argument, Touch touch) {
  return passage_of(x, argument, touch).is_whole;
}

void Traffic::add(const Exec& x, const Access& access, Touch touch, const GlobalMemory& gm) {
  Passage& passage = passage_of(x, access.owner, touch);
  if (passage.is_whole) return;
  if (passage.name.empty()) passage.name = gm.name(access.owner);
  const Launch& launch = x.core->launch;
  const auto start =
      static_cast<int64_t>(reinterpret_cast<uintptr_t>(launch.arguments[access.owner].storage));
  if (is_exact_ || (x.lanes == 1 && passage.ranges.size() < kFewRanges))
    return for_each_range(
        access, [&](Range range, int64_t) { passage.add({start + range.first, start + range.end}); });
  const Range whole = gm.extent(access.owner);
  const int64_t shift = gm.view(access.owner).shift;
  passage.ranges.clear();
  passage.add({start + whole.first - shift, start + whole.end - shift});
  passage.is_whole = true;
}

void Traffic::absorb(Traffic& core) {
  const std::lock_guard lock(mutex_);
  passages_.merge(core.passages_);
  for (const auto& [key, passage] : core.passages_) {
    Passage& known = passages_.at(key);
    for (const Range range : passage.ranges) known.add(range);
  }
  core.passages_.clear();
  core.recent_ = {};
}

void Traffic::finish() {
  for (auto& [key, passage] : passages_) passage.merge();
}

std::vector<std::pair<const Passage*, const Passage*>> Traffic::clashes(const Traffic& other) const {
  std::vector<std::pair<const Passage*, const Passage*>> found;
  for (const auto& [key, own] : passages_) {
    for (const auto& [other_key, its] : other.passages_) {
      const bool commute = own.touch == its.touch && (own.touch == Touch::Read || own.touch == Touch::Atomic);
      if (!commute && overlap(own.ranges, its.ranges)) found.emplace_back(&own, &its);
    }
  }
  std::ranges::sort(found, {}, [](const auto& pair) {
    return std::tuple(pair.first->location, pair.second->location, pair.first->argument,
                      pair.second->argument);
  });
  return found;
}

}  // namespace pypto::check
