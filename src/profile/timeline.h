// What each pipe did when, in a bounded number of spans. A core that has used up its share of them
// goes on in summaries, each of which stands for many commands.
#pragma once

#include "profile/command_log.h"

namespace pypto::profile {

enum class SpanKind : uint8_t { Work, Wait, Summary };

// Python reads these as packed records; see `_profile/results.py`.
struct TimeSpan {
  double start = 0;  // in cycles
  double end = 0;
  double busy = 0;       // of a summary
  int64_t commands = 0;  // of a summary
  uint32_t place = 0;    // its site, and in a report its line
  int16_t core = 0;
  int16_t awaited_core = 0;
  SpanKind kind = SpanKind::Work;
  PipeType pipe = PipeType::S;
  PipeType awaited_pipe = PipeType::S;
  bool is_critical = false;
  std::array<Byte, 4> padding{};
};
static_assert(sizeof(TimeSpan) == 48);

class Timeline {
 public:
  // `wanted` spans for each core. Those of the `favoured` block get a third of the room before the rest is
  // shared.
  Timeline(std::span<const int64_t> wanted, int64_t cores_per_block, int64_t favoured, int64_t most_spans);

  void add(const TimeSpan& span) {
    if (--room_[span.core] >= 0) spans_.push_back(span);
    else if (span.kind == SpanKind::Work) summarise(span);
  }
  std::vector<TimeSpan> finish();

 private:
  struct Summaries {
    std::vector<TimeSpan> spans;
    int64_t commands_each = 1;
  };

  void summarise(const TimeSpan& span);

  std::vector<int64_t> room_;
  std::vector<Summaries> summaries_;
  std::vector<TimeSpan> spans_;
};

}  // namespace pypto::profile
