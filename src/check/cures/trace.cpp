#include "check/cures/trace.h"

#include <algorithm>
#include <utility>

#include "check/races/scalar_cache.h"
#include "machine/launch.h"

namespace pypto::check {
namespace {

using Kind = TraceEvent::Kind;
using Family = SyncEvent::Family;

// Threads name their elements one by one, so their ranges are merged as they pile up.
constexpr size_t kUnmergedRanges = 1024;

bool extends(TracedRange& kept, const TracedRange& next) {
  if (kept.memory != next.memory || kept.touch != next.touch || next.range.first > kept.range.end ||
      next.range.end < kept.range.first)
    return false;
  kept.range = kept.range.hull(next.range);
  return true;
}

void merge_ranges(Work& work) {
  std::ranges::sort(work.ranges, {}, [](const TracedRange& one) {
    return std::tuple(one.memory, one.touch, one.range.first);
  });
  size_t kept = 0;
  for (const TracedRange& next : work.ranges) {
    if (kept == 0 || !extends(work.ranges[kept - 1], next)) work.ranges[kept++] = next;
  }
  work.ranges.resize(work.merged = kept);
}

}  // namespace

void CoreTrace::issued(const Exec& x) {
  next_serial_ = x.serial + 1;
  if (trace_->has_steps && trace_->makes_room())
    events.push_back({.kind = Kind::Step, .serial = x.serial, .instr = &x.instr()});
}

void CoreTrace::stepped(const Exec& x) {
  if (!trace_->has_steps || !trace_->makes_room()) return;
  const bool repeats = x.step->kind == StepKind::ForNext || x.step->kind == StepKind::Repeat;
  events.push_back(
      {.kind = repeats ? Kind::BackEdge : Kind::Step, .serial = next_serial_, .instr = &x.instr()});
}

Work& CoreTrace::work_of(const Exec& command) {
  OpenWork& open = open_[static_cast<size_t>(command.pipe)];
  if (open.serial == command.serial) return works[open.index];
  open = {command.serial, static_cast<uint32_t>(works.size())};
  events.push_back({Kind::Work, command.pipe, Family::None, open.index, command.serial, &command.instr()});
  return works.emplace_back(Work{&command.instr(), command.pipe, trace_->sequence_++});
}

void CoreTrace::touched(const Exec& command, const TracedRange& given) {
  if (trace_->is_cut() || given.range.empty()) return;
  TracedRange touched = given;
  const bool is_cached = command.pipe == PipeType::S && touched.memory < kFirstBuffer;
  if (is_cached && touched.touch == Touch::Write) {
    touched.range = {touched.range.first / kLineBytes * kLineBytes, round_up(touched.range.end, kLineBytes)};
    if (cached_stores_.empty() || !extends(cached_stores_.back(), touched)) cached_stores_.push_back(touched);
  }
  if (is_cached && touched.touch == Touch::Read && latest_flush_)
    works[*latest_flush_].ranges.push_back(touched);
  else latest_flush_.reset();
  Work& work = work_of(command);
  if (!work.ranges.empty() && extends(work.ranges.back(), touched)) return;
  work.ranges.push_back(touched);
  ++trace_->size_;
  if (const size_t count = work.ranges.size(); count > 2 * work.merged + kUnmergedRanges) {
    merge_ranges(work);
    trace_->size_ -= static_cast<int64_t>(count - work.merged);
  }
}

void CoreTrace::cache_flushed(const Exec& dcci) {
  if (!trace_->makes_room()) return;
  is_writing_back_ |= !cached_stores_.empty();
  work_of(dcci).ranges = std::exchange(cached_stores_, {});
  latest_flush_ = static_cast<uint32_t>(works.size() - 1);
}

void CoreTrace::synchronised(const Exec& x, const SyncEvent& event) {
  if (!trace_->makes_room()) return;
  open_[static_cast<size_t>(x.pipe)] = {};
  if (x.pipe == PipeType::S && event.family != Family::Mutex) {
    latest_flush_.reset();
    if (event.action != SyncEvent::Action::Acquire && std::exchange(is_writing_back_, false))
      awaiting_write_backs.insert(&x.instr());
  }
  if (event.family == Family::CrossCore) ids.add_event(event.id);
  if (event.family == Family::Flag && x.op().has(Trait::Synchronises))
    ids.add_flag(x.option<PipeType>(0), x.option<PipeType>(1), event.id);
  const auto add = [&](SyncEvent::Action action, int64_t round) {
    const uint32_t meeting = event.family == Family::None ? 0 : trace_->meeting_of(event, round);
    events.push_back({static_cast<Kind>(action), x.pipe, event.family, meeting, x.serial, &x.instr()});
  };
  const std::lock_guard lock(trace_->mutex_);
  if (event.family != Family::Atomic) return add(event.action, event.round);
  // Each write passes on what the earlier ones to its element released.
  int64_t& writes = trace_->atomic_writes_[event.channel];
  add(SyncEvent::Action::Acquire, writes);
  if (event.action == SyncEvent::Action::Release) add(SyncEvent::Action::Release, ++writes);
}

void CoreTrace::finish() {
  std::ranges::stable_sort(events, {}, &TraceEvent::serial);
  std::ranges::for_each(works, merge_ranges);
}

Trace::Trace(const Launch& launch, bool has_steps)
    : module(launch.executable.module()), has_steps(has_steps), cores_per_block(launch.cores_per_block()) {
  for (int64_t block = 0; block < launch.options.blocks; ++block) {
    for (size_t place = 0; place < cores_per_block; ++place)
      cores.emplace_back(*this, place == 0 && module.cube_program != nullptr ? Side::Cube : Side::Vector,
                         block, place);
  }
}

void Trace::finish(bool completed) {
  completed_ = completed;
  for (CoreTrace& core : cores) core.finish();
}

void Trace::raced(const Instr* earlier, const Instr* later, std::optional<MemoryId> between_cores) {
  const std::lock_guard lock(mutex_);
  racing_lines.emplace(earlier, later);
  if (between_cores) contested.insert(*between_cores);
}

void Trace::raced(const BodyHazard& hazard) {
  const std::lock_guard lock(mutex_);
  body_hazards.insert(hazard);
}

void Trace::raced(const MissingFlush& flush) {
  const std::lock_guard lock(mutex_);
  missing_flushes.insert(flush);
}

uint32_t Trace::meeting_of(const SyncEvent& event, int64_t round) {
  return meetings_.try_emplace({event.family, event.channel, round}, meeting_count()).first->second;
}

}  // namespace pypto::check
