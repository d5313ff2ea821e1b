#include "profile/replay.h"

#include <algorithm>
#include <limits>
#include <queue>

namespace pypto::profile {
namespace {

// Only transfers compete, so a pipe may run this many other entries ahead of the others' time.
constexpr int kEntriesPerTurn = 32;
// The ends of older entries than these then lie in every pipe's past.
constexpr int64_t kRememberedEnds = 4 * kEntriesPerTurn;

class Replayer {
 public:
  Replayer(Recording& recording, L2Cache& l2, int64_t most_spans, size_t cores)
      : recording_(recording),
        part_(recording.sites.part),
        l2_(l2),
        timeline_(recording.cores, cores, recording.cores_per_block(), most_spans),
        pipes_(cores * kPipeCount),
        stamps_(recording.storages.size()),
        next_log_(cores) {
    result_.cores.resize(cores);
    result_.sites.resize(recording.sites.size());
    for (size_t core = 0; core < cores; ++core)
      start(static_cast<int16_t>(core), recording.cores[core], part_.launch_cycles);
  }

  Replay run() {
    while (!ready_.empty()) {
      Pipe& pipe = *ready_.top().second;
      ready_.pop();
      take_turn(pipe);
    }
    result_.cycles = part_.launch_cycles;
    for (const Pipe& pipe : pipes_) {
      ensure(!recording_.completed || pipe.done == pipe.log->count(), {"the profiler's replay is stuck"});
      result_.cycles = std::max(result_.cycles, pipe.end);
    }
    result_.timeline = timeline_.finish();
    l2_.forget_stale();
    return std::move(result_);
  }

 private:
  struct Pipe {
    double origin = 0;  // when its block began
    double clock = 0;   // when it can start its next entry
    double end = 0;     // when all that it has started will have ended
    int64_t done = 0;
    std::vector<double> ends;
    std::vector<std::pair<int64_t, Pipe*>> sleepers;  // and the count that each needs
    std::vector<L2Access> footprints;                 // of its next work
    PipeLog* log = nullptr;
    PipeTimes* times = nullptr;
    int16_t core = 0;
    PipeType type = PipeType::S;
  };
  using Turn = std::pair<double, Pipe*>;

  Pipe& pipe_of(int64_t core, PipeType type) { return pipes_[core * kPipeCount + static_cast<size_t>(type)]; }
  void schedule(Pipe& pipe) { ready_.emplace(pipe.clock, &pipe); }
  bool is_ahead(const Pipe& pipe) const { return !ready_.empty() && pipe.clock > ready_.top().first; }

  void start(int16_t core, CoreLog& log, double time) {
    result_.cores[core].end = time;
    for (size_t index = 0; index < kPipeCount; ++index) {
      Pipe& pipe = pipes_[core * kPipeCount + index];
      pipe.core = core;
      pipe.type = static_cast<PipeType>(index);
      pipe.log = &log.pipes[index];
      pipe.times = &result_.cores[core].pipes[index];
      pipe.origin = pipe.clock = pipe.end = time;
      pipe.done = 0;
      if (pipe.log->count() == 0) continue;
      pipe.ends.resize(kRememberedEnds);
      schedule(pipe);
    }
  }

  // A SIMT kernel may have more blocks than the chip has cores. Each goes to the first that is free.
  void finish(const Pipe& pipe) {
    CoreTimes& core = result_.cores[pipe.core];
    core.end = std::max(core.end, pipe.end);
    const auto own = std::span(pipes_).subspan(pipe.core * kPipeCount, kPipeCount);
    const auto is_through = [](const Pipe& other) { return other.done == other.log->count(); };
    if (next_log_ < recording_.cores.size() && std::ranges::all_of(own, is_through))
      start(pipe.core, recording_.cores[next_log_++], core.end);
  }

  // When the first `count` entries of `other` have ended; nothing if `pipe` has to sleep until that is known.
  std::optional<double> end_of(Pipe& other, int64_t count, Pipe& pipe) {
    if (count == 0) return other.origin;
    if (other.done >= count)
      return other.done - count < kRememberedEnds ? other.ends[count % kRememberedEnds] : kLongAgo;
    other.sleepers.emplace_back(count, &pipe);
    return std::nullopt;
  }

  void take_turn(Pipe& pipe) {
    for (int entries = 0; const Byte* entry = pipe.log->peek(recording_.store); ++entries) {
      if (entries >= kEntriesPerTurn && is_ahead(pipe)) return schedule(pipe);
      switch (load<EntryKind>(entry)) {
        case EntryKind::L2Access:
          pipe.footprints.push_back(load<L2Access>(entry));
          pipe.log->skip(sizeof(L2Access));
          break;
        case EntryKind::Wait:
          if (!wait(pipe, load<Wait>(entry))) return;
          break;
        case EntryKind::Work:
          if (!work(pipe, load<Work>(entry))) return;
      }
    }
    finish(pipe);
  }

  bool wait(Pipe& pipe, const Wait& wait) {
    // Blocks that run in waves can only wait for their own pipes.
    const bool in_waves = recording_.cores.size() > result_.cores.size();
    const auto core = in_waves ? pipe.core : static_cast<int16_t>(wait.until.core);
    Pipe& other = pipe_of(core, wait.until.pipe);
    const bool is_own = &recording_.cores[wait.until.core][wait.until.pipe] == other.log;
    const auto ended = is_own ? end_of(other, wait.until.count, pipe) : kLongAgo;
    if (!ended) return false;
    const double seen = *ended + (core == pipe.core ? 0 : part_.handoff_cycles);
    if (seen > pipe.clock) {
      timeline_.add({.start = pipe.clock,
                     .end = seen,
                     .place = wait.site,
                     .core = pipe.core,
                     .awaited_core = core,
                     .kind = SpanKind::Wait,
                     .pipe = pipe.type,
                     .awaited_pipe = wait.until.pipe});
      pipe.times->waiting += seen - pipe.clock;
      result_.sites[wait.site].waiting += seen - pipe.clock;
      pipe.clock = seen;
    }
    complete(pipe, pipe.clock, sizeof(Wait));
    return true;
  }

  bool work(Pipe& pipe, const Work& work) {
    const auto issued = end_of(pipe_of(pipe.core, PipeType::S), work.issued.after, pipe);
    if (!issued) return false;
    const double start = pipe.clock = std::max(pipe.clock, *issued + work.issued.cycles);
    if (!pipe.footprints.empty() && is_ahead(pipe)) {
      schedule(pipe);
      return false;
    }
    pipe.clock += work.cycles;
    if (!pipe.footprints.empty()) {
      const double served = use_memory(pipe.footprints, start);
      result_.sites[work.site].throttled += std::max(0.0, served - pipe.clock);
      pipe.clock = std::max(pipe.clock, served);
      pipe.footprints.clear();
    }
    pipe.times->busy += pipe.clock - start;
    if (!work.is_marker)
      timeline_.add(
          {.start = start, .end = pipe.clock, .place = work.site, .core = pipe.core, .pipe = pipe.type});
    complete(pipe, pipe.clock + work.latency, sizeof(Work));
    return true;
  }

  // L2 and GM serve the chip's transfers in the order in which they start. Returns when this one is through.
  double use_memory(std::span<const L2Access> footprints, double start) {
    double cycles = 0;
    double hits = 0;
    for (const L2Access& footprint : footprints) {
      L2Cache::Stamps*& stamps = stamps_[footprint.argument];
      const Storage& storage = recording_.storages[footprint.argument];
      if (stamps == nullptr) stamps = &l2_.storage(storage.address, storage.size);
      const double missed = l2_.touch(*stamps, footprint);
      const double run = std::max(static_cast<double>(footprint.bytes), part_.burst_bytes);
      const double rate =
          part_.bytes_per_cycle(footprint.writes ? part_.gm_write_gb_per_s : part_.gm_read_gb_per_s);
      cycles += missed / rate * (footprint.rows > 1 ? std::max(1.0, part_.gm_least_run_bytes / run) : 1);
      hits += static_cast<double>(footprint.traffic) - missed;
      result_.l2_bytes += static_cast<double>(footprint.traffic);
      result_.missed_bytes += missed;
    }
    cycles += std::max(hits, 0.0) / part_.bytes_per_cycle(part_.l2_gb_per_s);
    result_.memory_cycles += cycles;
    return memory_free_ = std::max(memory_free_, start) + cycles;
  }

  void complete(Pipe& pipe, double end, size_t entry_bytes) {
    pipe.log->skip(entry_bytes);
    pipe.end = std::max(pipe.end, end);
    pipe.ends[++pipe.done % kRememberedEnds] = pipe.end;
    if (pipe.sleepers.empty()) return;
    std::erase_if(pipe.sleepers, [&](const auto& sleeper) {
      if (sleeper.first <= pipe.done) schedule(*sleeper.second);
      return sleeper.first <= pipe.done;
    });
  }

  static constexpr double kLongAgo = std::numeric_limits<double>::lowest();

  Recording& recording_;
  const Part& part_;
  L2Cache& l2_;
  Timeline timeline_;
  std::vector<Pipe> pipes_;
  std::vector<L2Cache::Stamps*> stamps_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> ready_;
  size_t next_log_;
  double memory_free_ = 0;
  Replay result_;
};

}  // namespace

Replay replay(Recording& recording, L2Cache& l2, int64_t most_spans, int64_t chip_blocks) {
  const int64_t cores = std::min(recording.blocks, chip_blocks) * recording.cores_per_block();
  return Replayer(recording, l2, most_spans, cores).run();
}

}  // namespace pypto::profile
