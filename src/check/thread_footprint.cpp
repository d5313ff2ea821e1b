#include "check/thread_footprint.h"

#include <algorithm>
#include <utility>

namespace pypto::check {

void ThreadFootprint::accessing(const Exec& x, const Access& access) {
  Trail& trail = trails_[x.step];
  if (trail.stamp.empty()) {
    trail = {races_.stamp_of(x, access), context_.range_of(x.tile(access.arg))};
    // The footprint stands for the call as a whole, and names no thread.
    trail.size_log = std::exchange(trail.stamp.size_log, 0);
    trail.stamp.flags = 0;
    trail.is_touched.resize(trail.tile.size() >> trail.size_log);
  }
  for_each_range(access, [&](Range range, int64_t /*row*/) {
    const int64_t offset = range.first - trail.tile.first;
    is_confined_ = is_confined_ && trail.tile.contains(range) && (offset & ((1 << trail.size_log) - 1)) == 0;
    if (is_confined_)
      std::fill_n(&trail.is_touched[offset >> trail.size_log], range.size() >> trail.size_log, 1);
  });
}

void ThreadFootprint::ran(const Exec& call, std::span<const StepCount> steps) {
  for (size_t pc = 0; pc < steps.size(); ++pc) {
    const Step& step = call.step->callee->steps[pc];
    const bool chooses =
        step.kind == StepKind::Branch || step.kind == StepKind::ForBegin || step.kind == StepKind::ForNext;
    if (chooses && steps[pc].runs != 0 && inputs_.steered_by_data.contains(step.instr))
      took_every_way_ &= steps[pc].jumping_lanes != 0 && steps[pc].jumping_lanes != steps[pc].active_lanes;
  }
}

std::optional<CallFootprint> ThreadFootprint::finish() const {
  if (!is_confined_ || races_.comparisons() != comparisons_before_) return std::nullopt;
  CallFootprint footprint{.took_every_way = took_every_way_};
  for (const auto& [step, trail] : trails_) {
    std::vector<Range>& ranges = footprint.visits.emplace_back(Visit{trail.stamp}).ranges;
    const std::vector<Byte>& touched = trail.is_touched;
    for (auto first = std::ranges::find(touched, 1); first != touched.end();) {
      const auto end = std::find(first, touched.end(), 0);
      ranges.push_back({trail.tile.first + ((first - touched.begin()) << trail.size_log),
                        trail.tile.first + ((end - touched.begin()) << trail.size_log)});
      first = std::find(end, touched.end(), 1);
    }
    std::ranges::copy(ranges, std::back_inserter(trail.stamp.writes() ? footprint.written : footprint.read));
  }
  // Loads first, so that they meet the stamps of the commands that wrote their bytes.
  std::stable_partition(footprint.visits.begin(), footprint.visits.end(),
                        [](const Visit& visit) { return !visit.stamp.writes(); });
  return footprint;
}

}  // namespace pypto::check
