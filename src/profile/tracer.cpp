#include "profile/tracer.h"

#include <utility>

#include "machine/core.h"

namespace pypto::profile {
namespace {

constexpr int64_t kCommandsPerLaunch = 1 << 17;
constexpr int64_t kLeastCommandsPerCore = 2048;
// A barrier across the grid has a wait for every core.
constexpr int64_t kWaitsPerCommand = 4;
constexpr int kMostLaterWindows = 7;
constexpr double kNoticeableShare = 0.002;

void make_one_run(TracedUse& use, int64_t start, int64_t end) {
  use = {use.command, use.use, use.space, use.owner, start, end - start};
}

}  // namespace

void TraceWindows::begin(size_t sites, int64_t commands_per_core, int64_t cores) {
  unseen_cycles_.resize(sites);
  later_size_ = std::max(kLeastCommandsPerCore / 2, commands_per_core / 8) * cores;
  open(commands_per_core * cores);
}

void TraceWindows::open(int64_t commands) {
  size_ = left_ = commands;
  waits_left_ = kWaitsPerCommand * commands;
}

void TraceWindows::count_work(SiteId site, float cycles) {
  cycles_ += cycles;
  if (is_open() || number_ == kMostLaterWindows || unseen_cycles_[site] < 0) return;
  if ((unseen_cycles_[site] += cycles) <= kNoticeableShare * cycles_) return;
  ++number_;
  open(later_size_);
}

void TraceWindows::count_wait() {
  if (--waits_left_ < 0) left_ = 1;
}

// A phase that begins as a window ends is seen too briefly.
int32_t TraceWindows::count_command(SiteId site) {
  if (--left_ > size_ / 4) unseen_cycles_[site] = -1;
  return ended_++;
}

Tracer::Tracer(Recording& recording, Core& core)
    : recording_(recording), windows_(core.block.attachments.get<TraceWindows>()) {
  const int64_t cores = std::ssize(recording.traces);
  if (core.id >= cores) return;
  trace_ = &recording.traces[core.id];
  trace_->side = core.side;
  windows_.begin(recording.sites.size(), std::max(kLeastCommandsPerCore, kCommandsPerLaunch / cores),
                 recording.cores_per_block);
  if (recording.sites.starts_threads) return;
  trace_->commands.reserve(64);
  trace_->waits.reserve(64);
  trace_->uses.reserve(128);
}

int64_t Tracer::ended(const Exec& x, SiteId site, Issue issue, const Cost* cost,
                      std::span<const L2Access> footprints) {
  if (trace_ == nullptr) return -1;
  const auto barrier = std::exchange(barriers_[static_cast<size_t>(x.pipe)], TracedCommand::Barrier::None);
  if (cost != nullptr) windows_.count_work(site, cost->cycles + issue.scalar);
  is_whole_ &= has(x) && windows_.number() == 0;
  if (!has(x)) return -1;
  if (x.step->callee != nullptr) add_uses_of_call(x, recording_.sites[site], footprints);
  trace_->commands.push_back({.site = site,
                              .pipe = x.pipe,
                              .is_marker = cost == nullptr,
                              .barrier = barrier,
                              .window = windows_.number(),
                              .serial = index(x),
                              .trip = issue.trip,
                              .order = windows_.count_command(site),
                              .scalar = issue.scalar,
                              .cost = cost != nullptr ? *cost : Cost{}});
  return std::ssize(trace_->commands) - 1;
}

void Tracer::finish(std::span<const Tally> tallies) {
  if (is_whole_) return;
  for (const Tally& tally : tallies) trace_->runs.push_back(tally.runs);
}

void Tracer::add_wait(const Exec& x, const Progress& until) {
  trace_->waits.push_back({index(x), until.core, static_cast<int32_t>(until.command)});
  windows_.count_wait();
}

void Tracer::add_tile_use(const TracedUse& added) {
  auto& uses = trace_->uses;
  for (auto known = uses.rbegin(); known != uses.rend() && known->command == added.command; ++known) {
    if (known->space != added.space || known->owner != added.owner || known->start != added.start) continue;
    if (known->use != added.use) known->use = Use::Updates;
    return;
  }
  uses.push_back(added);
}

void Tracer::add_use(const Exec& x, const Access& access) {
  if (access.space != MemorySpace::DDR) {
    const auto owner = static_cast<uint16_t>(access.space == MemorySpace::Vec ? access.owner : 0);
    return add_tile_use({index(x), access.use, access.space, owner, access.start});
  }
  const Span& span = access.span;
  const Storage& storage = recording_.storages[access.owner];
  TracedUse added{index(x),   access.use, access.space, storage.first_argument, access.start + span.offset,
                  span.bytes, span.rows,  span.pitch};
  if (span.row_offsets != nullptr || span.pitch < 0 || span.plane_pitch < 0)
    make_one_run(added, 0, storage.size);
  else if (span.planes > 1)
    make_one_run(added, added.start, added.end() + (span.planes - 1) * span.plane_pitch);
  TracedUse* last = trace_->uses.empty() ? nullptr : &trace_->uses.back();
  if (last != nullptr && last->command == added.command && last->space == added.space &&
      last->owner == added.owner && last->use == added.use) {
    make_one_run(*last, std::min(last->start, added.start), std::max(last->end(), added.end()));
  } else {
    trace_->uses.push_back(added);
  }
}

void Tracer::add_uses_of_call(const Exec& x, const Site& call, std::span<const L2Access> footprints) {
  for (size_t arg = 0; arg < std::min<size_t>(x.step->arg_count, 64); ++arg) {
    const bool reads = (call.reads >> arg & 1) != 0;
    const bool writes = (call.writes >> arg & 1) != 0;
    if (!reads && !writes) continue;
    add_tile_use({index(x), writes ? (reads ? Use::Updates : Use::Writes) : Use::Reads, MemorySpace::Vec,
                  static_cast<uint16_t>(x.core->subblock), x.tile(arg).address});
  }
  for (const L2Access& footprint : footprints) {
    add_use(x, {.use = footprint.writes ? Use::Writes : Use::Reads,
                .owner = footprint.argument,
                .start = footprint.start,
                .span = {.bytes = footprint.bytes}});
  }
}

}  // namespace pypto::profile
