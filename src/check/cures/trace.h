// What each core of a launch issued, in program order, with the bytes that each command touched and the
// signals that it gave and took. That is enough to work out what other synchronisation would have ordered.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "check/cures/sync_call.h"
#include "check/races/stamp.h"
#include "machine/exec.h"

namespace pypto {
class Launch;
}

namespace pypto::check {

// A storage in GM by its number, or else one buffer of one block.
using MemoryId = uint32_t;
constexpr MemoryId kFirstBuffer = 1U << 16;
constexpr size_t kSharedScalarBuffer = kSpaceCount;
constexpr MemoryId buffer_id(int64_t block, size_t buffer) {
  return static_cast<MemoryId>(kFirstBuffer + block * (kSpaceCount + 1) + buffer);
}

struct TracedRange {
  MemoryId memory;
  Touch touch;
  Range range;
};

// The accesses of one command.
struct Work {
  const Instr* instr = nullptr;
  PipeType pipe = PipeType::S;
  uint64_t sequence = 0;  // in which the launch's works ran here
  std::vector<TracedRange> ranges;
  size_t merged = 0;  // how many of them are sorted and disjoint
};

struct TraceEvent {
  enum class Kind : uint8_t {
    Release,  // these four as in `SyncEvent`; `index` is the meeting that releases and acquires share
    Acquire,
    Barrier,
    Drain,
    Work,      // `index` is the core's work
    Step,      // the program comes to `instr`
    BackEdge,  // a trip of the loop `instr` ends
    Gap,       // the program passes the gap `index` between statements; see outline.h
  };

  Kind kind = Kind::Step;
  PipeType pipe = PipeType::S;
  SyncEvent::Family family = SyncEvent::Family::None;
  uint32_t index = 0;
  uint64_t serial = 0;
  const Instr* instr = nullptr;
};

// Two accesses inside one vector function or SIMT function that nothing orders.
struct BodyHazard {
  const Instr* earlier = nullptr;
  const Instr* later = nullptr;
  SyncCall::Kind cure = SyncCall::Kind::MemBar;  // or `SyncThreads`; `Fence` between blocks
  MemBarMode accesses = MemBarMode::VST_VLD;
  const Instr* loop = nullptr;  // in a vector function, the one in whose next trip the later comes

  auto operator<=>(const BodyHazard&) const = default;
};

// A scalar access to GM that needs a `dcci` beside it, for the sake of another access.
struct MissingFlush {
  LocationId access{};
  LocationId other{};
  bool goes_before = false;
  Side side = Side::Vector;
  std::string tensor;

  auto operator<=>(const MissingFlush&) const = default;
};

class Trace;

class CoreTrace {
 public:
  CoreTrace(Trace& trace, Side side, int64_t block, size_t place)
      : side(side), block(block), place(place), trace_(&trace) {}

  void issued(const Exec& x);
  void stepped(const Exec& x);  // a control step of the program
  void touched(const Exec& command, const TracedRange& touched);
  void synchronised(const Exec& x, const SyncEvent& event);
  // Scalar accesses to GM reach it, or see it afresh, only at a `dcci`.
  void cache_flushed(const Exec& dcci);
  void finish();

  Side side;
  int64_t block;
  size_t place;  // in its block
  std::vector<TraceEvent> events;
  std::vector<Work> works;
  TakenIds ids;
  std::set<const Instr*> awaiting_write_backs;

 private:
  struct OpenWork {
    uint64_t serial = ~uint64_t{0};
    uint32_t index = 0;
  };

  Work& work_of(const Exec& command);

  Trace* trace_;
  std::array<OpenWork, kPipeCount> open_;
  uint64_t next_serial_ = 0;
  std::vector<TracedRange> cached_stores_;
  std::optional<uint32_t> latest_flush_;  // while no other work has followed it
  bool is_writing_back_ = false;
};

// Each core's part belongs to the thread that runs it. The rest is thread-safe.
class Trace {
 public:
  Trace(const Launch& launch, bool has_steps);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  void finish(bool completed);
  // False if the launch stopped early, or was too long to keep.
  bool is_whole() const { return completed_ && !is_cut(); }
  bool is_cut() const { return size_.load(std::memory_order_relaxed) > kMostEntries; }
  bool has_races() const {
    return !racing_lines.empty() || !body_hazards.empty() || !missing_flushes.empty();
  }
  uint32_t meeting_count() const { return static_cast<uint32_t>(meetings_.size()); }
  int64_t size() const { return size_; }

  void raced(const Instr* earlier, const Instr* later, std::optional<MemoryId> between_cores);
  void raced(const BodyHazard& hazard);
  void raced(const MissingFlush& flush);

  const Module& module;
  const bool has_steps;  // as only cures need
  const size_t cores_per_block;
  std::vector<CoreTrace> cores;
  std::set<std::pair<const Instr*, const Instr*>> racing_lines;
  std::set<MemoryId> contested;  // between cores
  std::set<BodyHazard> body_hazards;
  std::set<MissingFlush> missing_flushes;

 private:
  friend class CoreTrace;
  static constexpr int64_t kMostEntries = 4'000'000;

  bool makes_room() { return size_.fetch_add(1, std::memory_order_relaxed) < kMostEntries; }
  uint32_t meeting_of(const SyncEvent& event, int64_t round);

  std::mutex mutex_;
  std::map<std::tuple<SyncEvent::Family, uint64_t, int64_t>, uint32_t> meetings_;
  std::unordered_map<uint64_t, int64_t> atomic_writes_;  // by element
  std::atomic<int64_t> size_{0};
  std::atomic<uint64_t> sequence_{0};
  bool completed_ = false;
};

}  // namespace pypto::check
