#include "profile/replay.h"

#include <algorithm>
#include <limits>
#include <queue>
#include <utility>

#include "profile/shared_memory.h"

namespace pypto::profile {
namespace {

// Only transfers compete, so a pipe may run this many other entries ahead of the others' time.
constexpr int kEntriesPerTurn = 32;
// The ends of older entries than these then lie in every pipe's past.
constexpr int64_t kRememberedEnds = 4 * kEntriesPerTurn;

// A time, and the work that decided it.
struct Moment {
  double time = 0;
  EventId cause = kNoEvent;

  void delay_to(const Moment& other) {
    if (other.time > time) *this = other;
  }
};

constexpr Moment kLongAgo{std::numeric_limits<double>::lowest()};

// What only the replay of a recording has.
struct Recorded {
  L2Cache* l2 = nullptr;
  std::span<CoreTrace> traces;
  int64_t most_spans = 0;
};

// How long the chain that leads to each work is, if each link counts as often as its weight says.
class WeightedChains {
 public:
  EventId add(const Moment& start, float weight) {
    links_.push_back({start.time, length(start), weight});
    return std::ssize(links_) - 1;
  }

  double length(const Moment& end) const {
    if (end.cause == kNoEvent) return end.time;
    const Link& last = links_[end.cause];
    return last.length + last.weight * (end.time - last.start);
  }

 private:
  struct Link {
    double start;
    double length;
    float weight;
  };

  std::vector<Link> links_;
};

class Replayer {
 public:
  Replayer(const Recording& recording, Logs& logs, int64_t chip_blocks, Recorded recorded,
           std::span<const float> weights = {})
      : recording_(recording),
        part_(recording.sites.part),
        logs_(logs),
        recorded_(recorded),
        weights_(weights),
        memory_(part_),
        history_(logs.store),
        serial_share_(recording.atomic_queues.serial_share(part_)),
        next_log_(std::min<size_t>(logs.cores.size(), chip_blocks * recording.cores_per_block)),
        spans_(next_log_),
        pipes_(next_log_ * kPipeCount),
        stamps_(recording.storages.size()) {
    result_.cores.resize(next_log_);
    result_.sites.resize(recording.sites.size());
    for (size_t core = 0; core < next_log_; ++core)
      start(static_cast<int16_t>(core), core, part_.launch_cycles, kNoEvent);
  }

  Replay run() {
    while (!ready_.empty()) {
      Pipe& pipe = *ready_.top().second;
      ready_.pop();
      take_turn(pipe);
    }
    Moment last{part_.launch_cycles};
    for (const Pipe& pipe : pipes_) {
      if (pipe.end.time > last.time) result_.slowest_block = pipe.core / recording_.cores_per_block;
      last.delay_to(pipe.end);
    }
    result_.cycles = last.time;
    result_.memory_cycles = memory_.busy_cycles();
    result_.gm_cycles += memory_.waking_cycles();
    if (!weights_.empty()) return {.cycles = longest_chain()};
    result_.critical_path = history_.critical_path(last.cause, last.time, recording_.sites);
    result_.timeline = timeline();
    return std::move(result_);
  }

  bool is_stuck() const { return !std::ranges::all_of(pipes_, &Pipe::is_through); }

 private:
  struct Pipe {
    Moment origin;  // when its block began
    Moment clock;   // when it can start its next entry
    Moment end;     // when all that it has started will have ended
    int64_t done = 0;
    std::vector<Moment> ends;
    std::vector<std::pair<int64_t, Pipe*>> sleepers;  // and the count that each needs
    std::vector<L2Access> footprints;                 // of its next work
    MemoryDemand known;                               // likewise
    const PipeLog* log = nullptr;
    PipeLog::Reader reader;
    std::span<TracedCommand> trace;
    PipeTimes* times = nullptr;
    int16_t core = 0;
    PipeType type = PipeType::S;

    bool is_through() const { return done == log->count(); }
    TracedCommand* traced(const Work& work) const {
      return work.command >= 0 && work.command < std::ssize(trace) ? &trace[work.command] : nullptr;
    }
  };
  using Turn = std::pair<double, Pipe*>;

  Pipe& pipe_of(int64_t core, PipeType type) { return pipes_[core * kPipeCount + static_cast<size_t>(type)]; }
  void schedule(Pipe& pipe) { ready_.emplace(pipe.clock.time, &pipe); }
  bool is_ahead(const Pipe& pipe) const { return !ready_.empty() && pipe.clock.time > ready_.top().first; }

  double longest_chain() const {
    double longest = 0;
    for (const Pipe& pipe : pipes_) longest = std::max(longest, chains_.length(pipe.end));
    return longest;
  }

  void start(int16_t core, size_t log, double time, EventId cause) {
    // Blocks of threads are handed out one after another.
    const auto block = static_cast<int64_t>(log) / recording_.cores_per_block;
    if (recording_.sites.starts_threads)
      time = std::max(time, part_.launch_cycles + static_cast<double>(block) * part_.simt_block_cycles);
    result_.cores[core].end = time;
    for (size_t index = 0; index < kPipeCount; ++index) {
      Pipe& pipe = pipes_[core * kPipeCount + index];
      pipe.core = core;
      pipe.type = static_cast<PipeType>(index);
      pipe.log = &logs_.cores[log].pipes[index];
      pipe.reader = PipeLog::Reader(pipe.log);
      pipe.trace =
          log < recorded_.traces.size() ? recorded_.traces[log].commands : std::span<TracedCommand>();
      pipe.times = &result_.cores[core].pipes[index];
      pipe.origin = pipe.clock = pipe.end = {time, cause};
      pipe.done = 0;
      if (pipe.log->count() == 0) continue;
      pipe.ends.resize(std::min(kRememberedEnds, pipe.log->count() + 1));
      schedule(pipe);
    }
  }

  // A SIMT kernel may have more blocks than the chip has cores. Each goes to the first that is free.
  void finish(const Pipe& pipe) {
    CoreTimes& core = result_.cores[pipe.core];
    core.end = std::max(core.end, pipe.end.time);
    const auto own = std::span(pipes_).subspan(pipe.core * kPipeCount, kPipeCount);
    if (next_log_ == logs_.cores.size() || !std::ranges::all_of(own, &Pipe::is_through)) return;
    Moment free;
    for (const Pipe& other : own) free.delay_to(other.end);
    start(pipe.core, next_log_++, free.time, free.cause);
  }

  // When the first `count` entries of `other` have ended; null if `pipe` has to sleep until that is known.
  static const Moment* end_of(Pipe& other, int64_t count, Pipe& pipe) {
    if (count == 0) return &other.origin;
    if (other.done >= count)
      return other.done - count < kRememberedEnds ? &other.ends[count % kRememberedEnds] : &kLongAgo;
    other.sleepers.emplace_back(count, &pipe);
    return nullptr;
  }

  void take_turn(Pipe& pipe) {
    for (int entries = 0; const Byte* entry = pipe.reader.peek(logs_.store); ++entries) {
      if (entries >= kEntriesPerTurn && is_ahead(pipe)) return schedule(pipe);
      switch (load<EntryKind>(entry)) {
        case EntryKind::L2Access:
          pipe.footprints.push_back(load<L2Access>(entry));
          pipe.reader.skip(sizeof(L2Access));
          break;
        case EntryKind::Demand:
          pipe.known = load<KnownDemand>(entry).demand;
          pipe.reader.skip(sizeof(KnownDemand));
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
    const bool in_waves = logs_.cores.size() > result_.cores.size();
    const auto core = in_waves ? pipe.core : static_cast<int16_t>(wait.until.core);
    Pipe& other = pipe_of(core, wait.until.pipe);
    const bool is_own = &logs_.cores[wait.until.core][wait.until.pipe] == other.log;
    const Moment* ended = is_own ? end_of(other, wait.until.count, pipe) : &kLongAgo;
    if (ended == nullptr) return false;
    const double seen = ended->time + (core == pipe.core ? 0 : part_.handoff_cycles);
    if (seen > pipe.clock.time) {
      note({.start = pipe.clock.time,
            .end = seen,
            .site = wait.site,
            .core = pipe.core,
            .awaited_core = core,
            .kind = SpanKind::Wait,
            .pipe = pipe.type,
            .awaited_pipe = wait.until.pipe});
      pipe.times->waiting += seen - pipe.clock.time;
      result_.sites[wait.site].waiting += seen - pipe.clock.time;
      pipe.clock = {seen, ended->cause};
    }
    complete(pipe, pipe.clock, sizeof(Wait));
    return true;
  }

  bool work(Pipe& pipe, const Work& work) {
    const Moment* scalar = end_of(pipe_of(pipe.core, PipeType::S), work.issued.after, pipe);
    if (scalar == nullptr) return false;
    const double issued = scalar->time + work.issued.cycles;
    // A pipe that has let others go first comes here again.
    const bool waits_for_issue =
        issued > pipe.clock.time || (issued == pipe.clock.time && work.issued.cycles > 0);
    if (waits_for_issue) pipe.clock = {issued, scalar->cause};
    const bool shares_memory = !pipe.footprints.empty() || work.cost.queued > 0 || !pipe.known.empty();
    if (shares_memory && is_ahead(pipe)) {
      schedule(pipe);
      return false;
    }
    const double start = pipe.clock.time;
    const double own = start + work.cost.cycles;
    const auto [through, end] =
        shares_memory ? use_memory(pipe, work) : SharedMemory::Times{own, own + work.cost.latency};
    if (TracedCommand* traced = pipe.traced(work)) {
      traced->start = static_cast<float>(start);
      traced->end = static_cast<float>(through);
    }
    result_.sites[work.site].throttled += through - own;
    pipe.times->busy += through - start;
    const Event event{.start = start,
                      .end = through,
                      .cause = pipe.clock.cause,
                      .issuing = waits_for_issue ? work.issued.cycles : 0,
                      .site = work.site,
                      .core = pipe.core,
                      .pipe = pipe.type,
                      .is_marker = work.is_marker};
    pipe.clock = {through, weights_.empty() ? note(event) : chains_.add(pipe.clock, weights_[work.command])};
    complete(pipe, {end, pipe.clock.cause}, sizeof(Work));
    return true;
  }

  SharedMemory::Times use_memory(Pipe& pipe, const Work& work) {
    if (recorded_.l2 == nullptr)
      return memory_.serve(work.cost, std::exchange(pipe.known, {}), pipe.clock.time);
    const MemoryDemand demand = demand_of(pipe.footprints, work.cost);
    pipe.footprints.clear();
    if (TracedCommand* traced = pipe.traced(work)) traced->demand = demand;
    result_.l2_cycles += demand.l2;
    result_.gm_cycles += demand.gm;
    result_.atomic_cycles += demand.atomics;
    return memory_.serve(work.cost, demand, pipe.clock.time);
  }

  MemoryDemand demand_of(std::span<const L2Access> footprints, const Cost& cost) {
    std::array<GmTraffic, 2> traffic;  // of reads and of writes
    std::array<double, 2> bytes{};
    for (const L2Access& footprint : footprints) {
      L2Cache::Stamps*& stamps = stamps_[footprint.argument];
      const Storage& storage = recording_.storages[footprint.argument];
      if (stamps == nullptr) stamps = &recorded_.l2->storage(storage.address, storage.size);
      recorded_.l2->touch(*stamps, footprint, traffic[footprint.writes ? 1 : 0]);
      bytes[footprint.writes ? 1 : 0] += static_cast<double>(footprint.traffic);
    }
    const auto& [reads, writes] = traffic;
    const double write_rate = part_.bytes_per_cycle(part_.gm_write_gb_per_s);
    double gm = reads.fetched / part_.bytes_per_cycle(part_.gm_read_gb_per_s) +
                (reads.written + writes.written) / write_rate;
    // GM loses time when it turns from reading to writing, though never more than the store itself takes.
    gm_is_writing_ |= reads.written + writes.written > 0;
    if (gm_is_reading_ && gm_is_writing_) gm += std::min(part_.gm_turnaround_cycles, bytes[1] / write_rate);
    gm_is_reading_ |= reads.fetched > 0;
    result_.l2_bytes += bytes[0] + bytes[1];
    result_.missed_bytes += reads.absent + writes.absent;
    return {static_cast<float>((bytes[0] + bytes[1]) / part_.bytes_per_cycle(part_.l2_gb_per_s)),
            static_cast<float>(gm), static_cast<float>(cost.queued * serial_share_),
            static_cast<float>(std::min(reads.absent / std::max(bytes[0], 1.0), 1.0))};
  }

  void complete(Pipe& pipe, const Moment& end, size_t entry_bytes) {
    pipe.reader.skip(entry_bytes);
    pipe.end.delay_to(end);
    pipe.ends[++pipe.done % kRememberedEnds] = pipe.end;
    if (pipe.sleepers.empty()) return;
    std::erase_if(pipe.sleepers, [&](const auto& sleeper) {
      if (sleeper.first <= pipe.done) schedule(*sleeper.second);
      return sleeper.first <= pipe.done;
    });
  }

  EventId note(const Event& event) {
    if (recorded_.most_spans == 0) return kNoEvent;
    if (!event.is_marker) ++spans_[event.core];
    return history_.add(event);
  }

  std::vector<TimeSpan> timeline() {
    if (recorded_.most_spans == 0) return {};
    Timeline timeline(spans_, recording_.cores_per_block, result_.slowest_block, recorded_.most_spans);
    for (EventId id = 0; id < history_.size(); ++id) {
      const Event event = history_[id];
      if (event.is_marker) continue;
      timeline.add({.start = event.start,
                    .end = event.end,
                    .place = event.site,
                    .core = event.core,
                    .awaited_core = event.awaited_core,
                    .kind = event.kind,
                    .pipe = event.pipe,
                    .awaited_pipe = event.awaited_pipe,
                    .is_critical = history_.is_critical(id)});
    }
    return timeline.finish();
  }

  const Recording& recording_;
  const Part& part_;
  Logs& logs_;
  Recorded recorded_;
  std::span<const float> weights_;
  WeightedChains chains_;
  SharedMemory memory_;
  History history_;
  double serial_share_;
  size_t next_log_;
  std::vector<int64_t> spans_;  // of each core
  std::vector<Pipe> pipes_;
  std::vector<L2Cache::Stamps*> stamps_;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> ready_;
  bool gm_is_reading_ = false;
  bool gm_is_writing_ = false;
  Replay result_;
};

}  // namespace

Replay replay(Recording& recording, L2Cache& l2, int64_t most_spans, int64_t chip_blocks) {
  Replayer replayer(recording, *recording.logs, chip_blocks, {&l2, recording.traces, most_spans});
  Replay result = replayer.run();
  ensure(!recording.completed || !replayer.is_stuck(), {"the profiler's replay is stuck"});
  l2.forget_stale();
  return result;
}

double replay_cycles(const Recording& recording, Logs& logs, int64_t chip_blocks,
                     std::span<const float> weights) {
  Replayer replayer(recording, logs, chip_blocks, {}, weights);
  const double cycles = replayer.run().cycles;
  return replayer.is_stuck() ? std::numeric_limits<double>::infinity() : cycles;
}

}  // namespace pypto::profile
