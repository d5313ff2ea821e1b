#include "profile/tracer.h"

#include "machine/core.h"

namespace pypto::profile {
namespace {

constexpr uint64_t kCommandsPerLaunch = 1 << 17;
constexpr uint64_t kLeastCommandsPerCore = 2048;
// A barrier across the grid has a wait for every core.
constexpr uint64_t kWaitsPerCommand = 4;

struct EndedCommands {
  int32_t count = 0;
};

void make_one_run(TracedUse& use, int64_t start, int64_t end) {
  use = {use.command, use.use, use.space, use.owner, start, end - start};
}

}  // namespace

Tracer::Tracer(Recording& recording, Core& core)
    : recording_(recording), ended_(core.block.attachments.get<EndedCommands>().count) {
  if (core.id >= std::ssize(recording.traces)) return;
  trace_ = &recording.traces[core.id];
  trace_->side = core.side;
  room_ = std::max(kLeastCommandsPerCore, kCommandsPerLaunch / recording.traces.size());
  if (recording.sites.starts_threads) return;
  trace_->commands.reserve(64);
  trace_->waits.reserve(64);
  trace_->uses.reserve(128);
}

void Tracer::add(const Exec& x, SiteId site, double scalar_cycles) {
  const bool is_marker = x.op().has(Trait::Synchronises);
  trace_->commands.push_back({.site = site,
                              .pipe = x.pipe,
                              .is_marker = is_marker,
                              .trip = trip_,
                              .scalar = static_cast<float>(scalar_cycles)});
  if (trace_->waits.size() > kWaitsPerCommand * room_) room_ = trace_->commands.size();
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

void Tracer::worked(const Exec& x, const Cost& cost, std::span<const L2Access> footprints) {
  if (!has(x)) return;
  TracedCommand& command = trace_->commands[x.serial];
  command.cost = cost;
  if (x.step->callee == nullptr) return;
  const Site& call = recording_.sites[command.site];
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
