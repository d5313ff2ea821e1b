#include "profile/timeline.h"

#include <algorithm>

namespace pypto::profile {
namespace {

constexpr size_t kSummariesPerPipe = 32;

void extend(TimeSpan& summary, const TimeSpan& later) {
  summary.end = later.end;
  summary.busy += later.busy;
  summary.commands += later.commands;
}

}  // namespace

// The first block, which a reader looks at first, gets a third of the room before the rest is shared.
Timeline::Timeline(std::span<const CoreLog> logs, size_t cores, int64_t cores_per_block, int64_t most_spans)
    : room_(cores), summaries_(cores * kPipeCount) {
  int64_t left = most_spans;
  for (int64_t core = 0; core < std::ssize(room_); ++core) {
    int64_t wanted = logs.size() > cores ? most_spans : 0;
    for (const PipeLog& pipe : logs[core].pipes) wanted += pipe.count();
    const int64_t share = left / (std::ssize(room_) - core);
    room_[core] =
        std::min(wanted, core < cores_per_block ? std::max(share, most_spans / 3 / cores_per_block) : share);
    left -= room_[core];
  }
}

void Timeline::summarise(const TimeSpan& span) {
  auto& [spans, commands_each] = summaries_[span.core * kPipeCount + static_cast<size_t>(span.pipe)];
  TimeSpan one = span;
  one.kind = SpanKind::Summary;
  one.busy = span.end - span.start;
  one.commands = 1;
  if (!spans.empty() && spans.back().commands < commands_each) return extend(spans.back(), one);
  if (spans.size() == kSummariesPerPipe) {
    for (size_t pair = 0; pair < spans.size() / 2; ++pair) {
      spans[pair] = spans[2 * pair];
      extend(spans[pair], spans[2 * pair + 1]);
    }
    spans.resize(spans.size() / 2);
    commands_each *= 2;
  }
  spans.push_back(one);
}

std::vector<TimeSpan> Timeline::finish() {
  for (const Summaries& pipe : summaries_) spans_.insert(spans_.end(), pipe.spans.begin(), pipe.spans.end());
  return std::move(spans_);
}

}  // namespace pypto::profile
