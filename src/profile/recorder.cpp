#include "profile/recorder.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <utility>

#include "machine/dry_run.h"
#include "machine/launch.h"
#include "ops/sync/atomics.h"
#include "profile/banks.h"
#include "profile/command_cost.h"
#include "profile/thread_model.h"
#include "profile/tracer.h"

namespace pypto::profile {
namespace {

using Action = SyncEvent::Action;
using Family = SyncEvent::Family;

// A longer VF call is scheduled in stretches, with the pipeline drained between them.
constexpr size_t kTraceLength = 1 << 15;
constexpr int64_t kMostTracedBlocks = 512;

struct Sink {
  std::unique_ptr<Byte[]> bytes;
};

int64_t active_lanes(const Byte* mask, uint64_t lane_bits) {
  int64_t count = 0;
  for (int word = 0; word < kMaskBytes / 8; ++word)
    count += std::popcount(load<uint64_t>(mask, word) & lane_bits);
  return count;
}

// Until then, `active_lanes` has counted down from 0 for the lanes that were off.
void complete_register_counts(const Site& site, Tally& tally) {
  if (site.code->function.kind != FunctionKind::Registers || !site.is_instruction()) return;
  tally.register_instructions = tally.runs;
  if (site.lane_bytes == 0) return;
  tally.lanes = tally.runs * (kRegisterBytes / site.lane_bytes);
  tally.active_lanes += tally.lanes;
  tally.vector_flops = static_cast<int64_t>(static_cast<double>(tally.active_lanes) * site.flops);
}

}  // namespace

// Only its core's thread touches it.
class Recorder::CoreRecorder {
 public:
  CoreRecorder(Recorder& recorder, Core& core)
      : recorder_(recorder),
        sites_(recorder.recording.sites),
        part_(sites_.part),
        log_(recorder.recording.logs->cores[core.id]),
        id_(static_cast<int32_t>(core.id)),
        program_(core.code.steps.data()),
        program_site_(sites_.first(core.code)),
        scalar_site_(program_site_),
        tallies_(sites_.size()),
        slot_uses_(sites_.slot_count()),
        tracer_(recorder.recording, core) {
    log_.side = core.side;
    log_.index = core.index;
  }

  void issued(const Exec& x) {
    const SiteId site = site_of(x);
    const bool synchronises = x.op().has(Trait::Synchronises);
    const double issuing = x.pipe == PipeType::S ? 0 : part_.issue_cycles;
    spend_scalar(site, synchronises ? part_.sync_cycles : issuing);
    const Tracer::Issue issue =
        tracer_.issued(std::exchange(program_cycles_, 0) + (synchronises ? part_.sync_cycles : issuing));
    const IssueTime now{log_[PipeType::S].count(), static_cast<float>(scalar_cycles_)};
    pipe(x).queue.push_back({site, now, synchronises, static_cast<int64_t>(x.serial), issue});
    ++(synchronises ? tallies_[site].syncs : tallies_[site].commands);
    ++tallies_[site].runs;
    for (size_t arg = 0; arg < x.step->arg_count; ++arg) {
      const uint32_t* cells = x.step->cells;
      const bool is_new = std::find(cells, cells + arg, cells[arg]) == cells + arg;
      if (is_new && x.has(arg) && x.value(arg).is(Kind::Tile)) count_use(x.tile(arg));
    }
  }

  void began(const Exec& x) {
    if (x.lanes > 1) return;
    if (x.caller != nullptr) return count_register_step(x);
    if (x.step->kind == StepKind::Command) return begin_command(x);
    const SiteId site = site_of(x);
    ++tallies_[site].runs;
    const double cycles = sites_[site].timing->interval;
    spend_scalar(site, cycles);
    tallies_[site].cycles += cycles;
    program_cycles_ += cycles;
    if (x.step->kind != StepKind::Op) tracer_.took_control_step(site);
  }

  void ran(std::span<const StepCount> steps) { threads_->count_steps(steps); }

  bool knows(const Exec& call) {
    recorder_.repeats_.make_key(site_of(call), call, key_);
    repeated_cycles_ = key_.empty() ? std::nullopt : recorder_.repeats_.repeat(key_);
    return repeated_cycles_.has_value();
  }

  void accessing(const Exec& x, const Access& access) {
    if (x.caller != nullptr)
      return x.lanes > 1 ? threads_->count_access(x, access) : count_register_access(x, access);
    if (x.step->kind != StepKind::Command) return;
    Pipe& on = pipe(x);
    on.cost.add(x, access, tallies_[on.current.site], on.footprints);
    tracer_.accessed(x, access);
    if (x.op().has(Trait::ScalarAtomic))
      atomic_queue_ =
          AtomicQueues::queue_of(access.owner, (access.start + access.span.offset) / kCacheLineBytes);
  }

  void end_command(const Exec& x) {
    Pipe& on = pipe(x);
    if (on.current.synchronises) tracer_.ended(x, on.current.site, on.current.traced, nullptr, {});
    else log_work(x, on);
    on.is_running = false;
    for (const SyncEvent& event : on.releases) release(x, event);
    on.releases.clear();
  }

  void synchronised(const Exec& x, const SyncEvent& event) {
    if (x.caller != nullptr) return;
    if (event.family == Family::Atomic) return meet_at_element(x, event);
    Pipe& on = pipe(x);
    switch (event.action) {
      case Action::Acquire: return acquire(x, event);
      case Action::Barrier:
        tracer_.met_barrier(x, TracedCommand::Barrier::Pipe);
        return log_wait(x, progress(x.pipe));
      case Action::Drain:
        tracer_.met_barrier(x, TracedCommand::Barrier::Core);
        for (size_t other = 0; other < kPipeCount; ++other)
          log_wait(x, progress(static_cast<PipeType>(other)));
        return;
      case Action::Release:
        // What a matmul or a store releases, it releases when its work is done.
        if (on.is_running && event.family == Family::UnitFlag) on.releases.push_back(event);
        else release(x, event);
    }
  }

  void add_to(Recording& recording) {
    flush_scalar();
    tracer_.finish(tallies_);
    recording.atomic_queues.add(atomic_queues_);
    for (PipeLog& pipe : log_.pipes) pipe.close(recording.logs->store);
    for (SiteId site = 0; site < sites_.size(); ++site) recording.tallies[site].add(tallies_[site]);
    for (size_t slot = 0; slot < slot_uses_.size(); ++slot) recording.slot_uses[slot] += slot_uses_[slot];
  }

 private:
  struct Command {
    SiteId site = 0;
    IssueTime issued;
    bool synchronises = false;
    int64_t serial = -1;
    Tracer::Issue traced;
  };
  struct Pipe {
    std::deque<Command> queue;  // issued, and not begun
    Command current;
    bool is_running = false;  // `current` has begun and not ended
    CommandCost cost;
    std::vector<L2Access> footprints;
    std::vector<SyncEvent> releases;

    SiteId site() const { return is_running || queue.empty() ? current.site : queue.front().site; }
  };

  Pipe& pipe(const Exec& x) { return pipes_[static_cast<size_t>(x.pipe)]; }
  SiteId site_of(const Exec& x) const { return program_site_ + static_cast<SiteId>(x.step - program_); }

  template <class Entry>
  void log(PipeType pipe, const Entry& entry) {
    log_[pipe].push(recorder_.recording.logs->store, entry);
  }

  void count_use(const Tile& tile) {
    const auto& declarations = sites_.executable.module().tiles;
    const bool is_declared = tile.declaration >= 0 && tile.slot >= 0 &&
                             tile.slot < std::ssize(declarations[tile.declaration].addresses);
    if (is_declared) ++slot_uses_[sites_.slot(tile.declaration, tile.slot)];
  }

  // Scalar work is logged only where something depends on it, as one entry.
  void spend_scalar(SiteId site, double cycles) {
    if (scalar_cycles_ == 0) scalar_site_ = site;
    scalar_cycles_ += cycles;
  }

  void flush_scalar() {
    if (scalar_cycles_ == 0) return;
    log(PipeType::S, Work{.site = scalar_site_, .cost = {static_cast<float>(scalar_cycles_)}});
    scalar_cycles_ = 0;
  }

  void begin_command(const Exec& x) {
    Pipe& on = pipe(x);
    if (on.is_running) return;
    on.is_running = true;
    on.current = on.queue.front();
    on.queue.pop_front();
    on.cost.begin();
    const Site& site = sites_[on.current.site];
    if (on.current.synchronises && x.pipe != PipeType::S) {
      log(x.pipe, Work{.is_marker = true,
                       .site = on.current.site,
                       .cost = {static_cast<float>(part_.sync_cycles)},
                       .issued = on.current.issued});
    } else if (site.step->callee != nullptr && site.step->callee->lanes > 1) {
      if (!threads_) threads_ = std::make_unique<ThreadModel>(sites_, atomic_queues_);
      threads_->begin(on.current.site);
    } else if (site.step->callee != nullptr) {
      body_steps_ = site.step->callee->steps.data();
      body_sites_ = &sites_[site.body];
      body_.steps.resize(site.step->callee->steps.size());
      if (!trace_) trace_ = std::make_unique_for_overwrite<TracedStep[]>(kTraceLength);
    }
  }

  void log_work(const Exec& x, Pipe& on) {
    const SiteId id = on.current.site;
    Work work{.site = id, .cost = cost_of(x, on), .issued = on.current.issued};
    work.command = tracer_.ended(x, id, on.current.traced, &work.cost, on.footprints);
    if (x.pipe == PipeType::S) {
      if (work.cost.queued == 0) return spend_scalar(id, work.cost.cycles);
      flush_scalar();
      work.issued = {};
    }
    for (const L2Access& footprint : on.footprints) log(x.pipe, footprint);
    on.footprints.clear();
    log(x.pipe, work);
  }

  Cost cost_of(const Exec& x, Pipe& on) {
    const SiteId id = on.current.site;
    const Code* body = sites_[id].step->callee;
    Cost cost;
    if (body == nullptr) {
      cost = on.cost.end(x, sites_[id], part_, tallies_[id]);
    } else if (body->lanes > 1) {
      cost = threads_->end(tallies_, on.footprints);
    } else {
      cost = {static_cast<float>(part_.vf_call_cycles + end_register_call(id)),
              static_cast<float>(part_.vf_call_cycles)};
    }
    tallies_[id].cycles += body == nullptr ? cost.cycles : cost.setup;
    // How often a core polls says nothing about the device.
    if (x.op().has(Trait::ScalarAtomic) && !is_waiting_atomic(x.op())) {
      cost.queued = static_cast<float>(part_.atomic_scalar_cycles);
      atomic_queues_.hold(atomic_queue_, static_cast<int64_t>(cost.queued), false);
    }
    return cost;
  }

  // Returns its cycles.
  double end_register_call(SiteId call) {
    if (repeated_cycles_) return *std::exchange(repeated_cycles_, std::nullopt);
    schedule_trace();
    if (!key_.empty() && recorder_.repeats_.has_room()) recorder_.repeats_.remember(key_, body_);
    tallies_[call].port_cycles += std::exchange(body_.port_cycles, 0);
    for (size_t pc = 0; pc < body_.steps.size(); ++pc) {
      if (body_.steps[pc].runs > 0) tallies_[sites_[call].body + pc].add(std::exchange(body_.steps[pc], {}));
    }
    return std::exchange(body_.cycles, 0);
  }

  void count_register_step(const Exec& x) {
    const auto pc = static_cast<uint32_t>(x.step - body_steps_);
    if (traced_ == kTraceLength) schedule_trace();
    trace_[traced_++] = pc;
    ++body_.steps[pc].runs;
    const Site& site = body_sites_[pc];
    if (site.mask_cell == 0 || site.lane_bytes == 0) return;
    const Byte* mask = x.frame + site.mask_cell;
    const uint64_t common =
        load<uint64_t>(mask, 0) & load<uint64_t>(mask, 1) & load<uint64_t>(mask, 2) & load<uint64_t>(mask, 3);
    if ((common & site.lane_bits) != site.lane_bits)
      body_.steps[pc].active_lanes += active_lanes(mask, site.lane_bits) - kRegisterBytes / site.lane_bytes;
  }

  void count_register_access(const Exec& x, const Access& access) {
    Tally& tally = body_.steps[x.step - body_steps_];
    const Span& span = access.span;
    if (span.rows == 1 && span.planes == 1 && span.row_active == nullptr) {
      if (access.use != Use::Writes) tally.ub_read_bytes += span.bytes;
      if (access.use != Use::Reads) tally.ub_write_bytes += span.bytes;
      return;
    }
    count_traffic(tally, access, bytes_touched(span));
    if (span.row_offsets == nullptr && span.pitch == span.bytes) return;
    const int64_t conflicts = Addresses(access).bank_conflicts(access);
    tally.bank_conflicts += conflicts;
    trace_[traced_ - 1] |= static_cast<uint32_t>(conflicts) << kConflictShift;
  }

  void schedule_trace() {
    const SiteId call = pipes_[static_cast<size_t>(PipeType::V)].current.site;
    recorder_.register_model_.add_cycles(call, {trace_.get(), traced_}, body_);
    traced_ = 0;
  }

  Progress progress(PipeType pipe) {
    if (pipe == PipeType::S) flush_scalar();
    return {id_, pipe, log_[pipe].count(), pipes_[static_cast<size_t>(pipe)].current.serial};
  }

  void wait(const Exec& x, Progress until) {
    if (until.count > 0) tracer_.waited(x, until);
    log_wait(x, until);
  }

  void log_wait(const Exec& x, Progress until) {
    if (until.count == 0) return;
    if (x.pipe == PipeType::S) flush_scalar();
    log(x.pipe, Wait{.site = pipe(x).site(), .until = until});
  }

  static bool stays_in_core(const SyncEvent& event) {
    return event.family == Family::Flag || event.family == Family::UnitFlag;
  }

  // Tickets are drawn in another order on the device, so only an atomic that polls waits for earlier writes.
  void meet_at_element(const Exec& x, const SyncEvent& event) {
    std::vector<Progress>& writes = recorder_.atomic_writes_[event.channel];
    if (event.action == Action::Release) {
      const auto own = std::ranges::find(writes, id_, &Progress::core);
      (own != writes.end() ? *own : writes.emplace_back()) = progress(PipeType::S);
      return;
    }
    for (const Progress& write : is_waiting_atomic(x.op()) ? std::span(writes) : std::span<Progress>()) {
      if (write.core != id_ && awaited_[write.core] < write.count) wait(x, write);
      awaited_[write.core] = std::max(awaited_[write.core], write.count);
    }
  }

  void release(const Exec& x, const SyncEvent& event) {
    if (event.family == Family::Mutex) {
      // Whatever locks it next is issued after an unlock on S, which orders it already.
      unlocks_[event.id] = x.pipe == PipeType::S ? Progress{} : progress(x.pipe);
    } else if (stays_in_core(event)) {
      own_channels_.release(event, progress(x.pipe));
    } else {
      const Progress reached = progress(x.pipe);
      const std::lock_guard lock(recorder_.mutex_);
      recorder_.between_cores_.release(event, reached);
    }
  }

  void acquire(const Exec& x, const SyncEvent& event) {
    if (event.family == Family::Mutex) {
      if (unlocks_[event.id].pipe != x.pipe) wait(x, unlocks_[event.id]);
    } else if (stays_in_core(event)) {
      for (const Progress& reached : own_channels_.releases(event)) {
        if (reached.pipe != x.pipe) wait(x, reached);
      }
    } else {
      const std::lock_guard lock(recorder_.mutex_);
      const std::span<const Progress> found = recorder_.between_cores_.releases(event);
      std::vector<Progress> releases(found.begin(), found.end());
      // Host threads decide the order in which cores arrive, which must not show in the result.
      std::ranges::sort(releases, {}, &Progress::core);
      for (const Progress& reached : releases) wait(x, reached);
    }
  }

  Recorder& recorder_;
  const Sites& sites_;
  const Part& part_;
  CoreLog& log_;
  const int32_t id_;
  const Step* const program_;
  const SiteId program_site_;

  SiteId scalar_site_;
  double scalar_cycles_ = 0;   // since the last entry of pipe S
  double program_cycles_ = 0;  // since the last command
  std::vector<Tally> tallies_;
  std::vector<int64_t> slot_uses_;
  Tracer tracer_;
  AtomicQueues atomic_queues_;
  size_t atomic_queue_ = 0;  // of the scalar atomic that is running
  std::array<Pipe, kPipeCount> pipes_;
  std::array<Progress, kMutexCount> unlocks_{};
  Channels own_channels_;
  std::unordered_map<int32_t, int64_t> awaited_;  // how far its atomics have waited for each core

  // Of the VF call that is running.
  const Step* body_steps_ = nullptr;
  const Site* body_sites_ = nullptr;
  CallCounts body_;
  Repeats::Key key_;
  std::optional<double> repeated_cycles_;
  std::unique_ptr<TracedStep[]> trace_;
  size_t traced_ = 0;
  std::unique_ptr<ThreadModel> threads_;
};

Recorder::Recorder(const Sites& sites, RecorderOptions options)
    : recording(sites),
      register_model_(sites, recording.longest_calls),
      repeats_(sites),
      has_scalar_atomics_(has_trait(sites.executable.module(), Trait::ScalarAtomic)),
      options_(options) {}

Recorder::~Recorder() = default;

void Recorder::launch_began(Launch& launch) {
  ensure(cores_.empty() && &launch.executable == &recording.sites.executable,
         {"a recorder is for one launch"});
  recording.blocks = launch.options.blocks;
  recording.cores_per_block = launch.cores_per_block();
  cores_.resize(recording.blocks * recording.cores_per_block);
  recording.logs = std::make_unique<Logs>(options_.log_memory, cores_.size());
  if (options_.traces)
    recording.traces.resize(std::min(recording.blocks, kMostTracedBlocks) * recording.cores_per_block);
  std::map<const void*, uint16_t> firsts;
  for (const Argument& argument : launch.arguments) {
    const auto first = firsts.try_emplace(argument.storage, recording.storages.size()).first;
    recording.storages.push_back({argument.storage, argument.size, first->second});
  }
}

void Recorder::launch_ended(Launch& /*launch*/, bool completed) {
  recording.completed = completed;
  for (int64_t core = 0; core < std::ssize(cores_); ++core) close(core);
  repeats_.add_to(recording.tallies);
  for (SiteId site = 0; site < recording.sites.size(); ++site)
    complete_register_counts(recording.sites[site], recording.tallies[site]);
}

// Only the pages that get written take any memory.
std::unique_ptr<Byte[]> Recorder::take_sink() {
  const std::lock_guard lock(mutex_);
  int64_t size = 0;
  for (const Storage& storage : recording.storages) size = std::max(size, storage.size);
  if (spare_sinks_.empty()) return std::make_unique_for_overwrite<Byte[]>(size);
  std::unique_ptr<Byte[]> sink = std::move(spare_sinks_.back());
  spare_sinks_.pop_back();
  return sink;
}

void Recorder::block_began(Block& block) {
  if (options_.is_dry) block.attachments.get<Sink>().bytes = take_sink();
  for (const auto& core : block.cores) {
    cores_[core->id] = std::make_unique<CoreRecorder>(*this, *core);
    if (options_.is_dry) core->attachments.get<DryRun>();
  }
}

void Recorder::block_ended(Block& block) {
  for (const auto& core : block.cores) close(core->id);
  if (!options_.is_dry) return;
  const std::lock_guard lock(mutex_);
  spare_sinks_.push_back(std::move(block.attachments.get<Sink>().bytes));
}

void Recorder::close(int64_t core) {
  if (!cores_[core]) return;
  const std::lock_guard lock(mutex_);
  cores_[core]->add_to(recording);
  cores_[core].reset();
}

void Recorder::issued(Exec& x) { cores_[x.core->id]->issued(x); }

void Recorder::began(Exec& x) { cores_[x.core->id]->began(x); }

void Recorder::ended(Exec& x) {
  if (x.caller == nullptr && x.step->kind == StepKind::Command && x.status == Exec::Status::Done)
    cores_[x.core->id]->end_command(x);
}

Byte* Recorder::accessing(Exec& x, const Access& access, Byte* buffer) {
  cores_[x.core->id]->accessing(x, access);
  const bool is_diverted = options_.is_dry && access.space == MemorySpace::DDR && access.use != Use::Reads;
  return is_diverted ? x.core->block.attachments.get<Sink>().bytes.get() : buffer;
}

bool Recorder::knows(const Exec& call) { return cores_[call.core->id]->knows(call); }

void Recorder::ran(const Exec& call, std::span<const StepCount> steps) { cores_[call.core->id]->ran(steps); }

void Recorder::synchronised(Exec& x, const SyncEvent& event) { cores_[x.core->id]->synchronised(x, event); }

}  // namespace pypto::profile
