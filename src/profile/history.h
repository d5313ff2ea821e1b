// All that happened in a replay, in the order in which it was decided. Each work names the one that held it
// up last, so the critical path is read off backwards. Long histories go to the recording's temporary file.
#pragma once

#include "profile/timeline.h"

namespace pypto::profile {

using EventId = int64_t;
constexpr EventId kNoEvent = -1;

struct Event {
  double start = 0;
  double end = 0;  // when its pipe was free again
  EventId cause = kNoEvent;
  float issuing = 0;  // cycles of the scalar program between its cause and its start
  SiteId site = 0;
  int16_t core = 0;
  int16_t awaited_core = 0;
  SpanKind kind = SpanKind::Work;
  PipeType pipe = PipeType::S;
  PipeType awaited_pipe = PipeType::S;
  bool is_marker = false;
};

// A command on the critical path, or with `commands` above 1 all later ones of its site.
struct CriticalStep {
  double start = 0;
  double end = 0;     // when the next could start
  double cycles = 0;  // of the path
  int64_t commands = 1;
  uint32_t place = 0;  // its site, and in a report its line
  int16_t core = 0;
  PipeType pipe = PipeType::S;
  std::array<Byte, 1> padding{};
};
static_assert(sizeof(CriticalStep) == 40);

struct CriticalPath {
  std::vector<CriticalStep> steps;
  std::vector<double> site_cycles;
  std::array<double, 2> scalar_cycles{};  // of each side's program, which `site_cycles` leaves out
};

// One step for each place and pipe.
std::vector<CriticalStep> merged(std::span<const CriticalStep> steps);

class History {
 public:
  explicit History(ChunkStore& store) : store_(store) {}

  EventId add(const Event& event) {
    if (count_ % kChunkEvents == 0) begin_chunk();
    const auto* bytes = reinterpret_cast<const Byte*>(&event);
    open_.insert(open_.end(), bytes, bytes + sizeof(Event));
    return count_++;
  }
  int64_t size() const { return count_; }
  Event operator[](EventId id);

  // The path that leads to `last`, which ended at `end`.
  CriticalPath critical_path(EventId last, double end, const Sites& sites);
  bool is_critical(EventId id) const { return critical_[id]; }  // once that is known

 private:
  static constexpr int64_t kChunkEvents = 1024;

  void begin_chunk();

  ChunkStore& store_;
  std::vector<ChunkStore::Chunk> chunks_;
  std::vector<Byte> open_;
  int64_t count_ = 0;
  size_t read_chunk_ = SIZE_MAX;
  std::span<const Byte> read_;
  std::vector<Byte> buffer_;
  std::vector<bool> critical_;
};

}  // namespace pypto::profile
