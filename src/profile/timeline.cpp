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

Timeline::Timeline(std::span<const int64_t> wanted, int64_t cores_per_block, int64_t favoured,
                   int64_t most_spans)
    : room_(wanted.size()), summaries_(wanted.size() * kPipeCount) {
  const int64_t cores = std::ssize(wanted);
  int64_t left = most_spans;
  for (int64_t turn = 0; turn < cores; ++turn) {
    const int64_t core = (favoured * cores_per_block + turn) % cores;
    const int64_t share = left / (cores - turn);
    room_[core] = std::min(
        wanted[core], turn < cores_per_block ? std::max(share, most_spans / 3 / cores_per_block) : share);
    left -= room_[core];
  }
  spans_.reserve(most_spans - left);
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
