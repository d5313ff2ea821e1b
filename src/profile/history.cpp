#include "profile/history.h"

#include <algorithm>
#include <deque>

namespace pypto::profile {
namespace {

constexpr size_t kMostSteps = 1000;

class MergedSteps {
 public:
  void add(const CriticalStep& step) {
    const auto [entry, is_new] = steps_.try_emplace({step.place, step.pipe}, step);
    if (is_new) return;
    CriticalStep& sum = entry->second;
    sum.start = std::min(sum.start, step.start);
    sum.end = std::max(sum.end, step.end);
    sum.cycles += step.cycles;
    sum.commands += step.commands;
  }

  std::vector<CriticalStep> after(std::vector<CriticalStep> steps) const {
    for (const auto& [key, step] : steps_) steps.push_back(step);
    std::ranges::stable_sort(steps, {}, &CriticalStep::start);
    return steps;
  }

 private:
  std::map<std::pair<uint32_t, PipeType>, CriticalStep> steps_;
};

// Takes the steps from the last to the first. The first are kept one by one, as the timeline keeps them.
class Steps {
 public:
  void prepend(const CriticalStep& step) {
    if (step.cycles <= 0) return;
    first_.push_front(step);
    if (first_.size() <= kMostSteps) return;
    later_.add(first_.back());
    first_.pop_back();
  }

  std::vector<CriticalStep> finish() const { return later_.after({first_.begin(), first_.end()}); }

 private:
  std::deque<CriticalStep> first_;
  MergedSteps later_;
};

}  // namespace

std::vector<CriticalStep> merged(std::span<const CriticalStep> steps) {
  MergedSteps sums;
  for (const CriticalStep& step : steps) sums.add(step);
  return sums.after({});
}

void History::begin_chunk() {
  if (count_ > 0) chunks_.push_back(store_.put(std::move(open_)));
  open_.clear();
  open_.reserve(kChunkEvents * sizeof(Event));
}

Event History::operator[](EventId id) {
  const auto chunk = static_cast<size_t>(id / kChunkEvents);
  if (chunk != read_chunk_) read_ = chunk < chunks_.size() ? store_.get(chunks_[chunk], buffer_) : open_;
  read_chunk_ = chunk;
  return load<Event>(read_.data(), id % kChunkEvents);
}

CriticalPath History::critical_path(EventId last, double end, const Sites& sites) {
  CriticalPath path{.site_cycles = std::vector<double>(sites.size())};
  Steps steps;
  critical_.assign(count_, false);
  const auto add = [&](const Event& event, PipeType pipe, double start) {
    const auto side = static_cast<size_t>(sites.side(event.site));
    (pipe == PipeType::S ? path.scalar_cycles[side] : path.site_cycles[event.site]) += end - start;
    steps.prepend({start, end, end - start, 1, event.site, event.core, pipe});
    end = start;
  };
  for (EventId id = last; id != kNoEvent;) {
    const Event event = (*this)[id];
    critical_[id] = true;
    // The time of a signal goes to the work that it reports.
    if (!event.is_marker) add(event, event.pipe, event.start);
    if (event.issuing > 0) add(event, PipeType::S, event.start - event.issuing);
    id = event.cause;
  }
  path.steps = steps.finish();
  return path;
}

}  // namespace pypto::profile
