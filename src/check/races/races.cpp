#include "check/races/races.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "check/analysis.h"
#include "check/cures/sync_log.h"
#include "check/footprint.h"
#include "machine/launch.h"

namespace pypto::check {
namespace {

Touch touch_of(const Access& access) {
  if (access.is_atomic) return Touch::Atomic;
  return access.use == Use::Reads ? Touch::Read : (access.use == Use::Writes ? Touch::Write : Touch::Update);
}

bool is_clipped(const Access& access) {
  return touch_of(access) == Touch::Read && has_bounded_tiles(access.space);
}

bool is_narrowed(const Exec& x, size_t arg) {
  return x.tile(arg).rows < x.type(arg).rows() || x.tile(arg).cols < x.type(arg).cols();
}

uint8_t flags_of_tile_write(const Context& context, const Exec& x, const TileAccess& place) {
  if (place.own.first != place.access.start) return 0;
  if (x.pipe == PipeType::MTE2) {
    const auto is_tensor = [](const Value* arg) { return arg != nullptr && arg->is(Kind::Tensor); };
    return std::ranges::any_of(x.instr().args, is_tensor) ? Stamp::kLoad : 0;
  }
  const Span& span = place.access.span;
  const bool fills = x.pipe == PipeType::FIX && span.bytes * span.rows * span.planes == place.own.size();
  return fills && !context.reshaped[place.tile.declaration] ? Stamp::kWholeTile : 0;
}

// Whether two lanes of a store hold the same value.
bool store_the_same(const Exec& x, int lane, int other) {
  for (size_t arg = 0; arg < x.step->arg_count; ++arg) {
    if (!x.has(arg) || !x.value(arg).is(Kind::Scalar) || use_of(x.instr(), arg) != Use::Reads) continue;
    const int64_t size = width(x.dtype(arg));
    return std::memcmp(x.cell(arg) + lane * size, x.cell(arg) + other * size, size) == 0;
  }
  return false;
}

// Tested first, since a store would take the cache line from other threads.
void set_flag(std::atomic<bool>& flag) {
  if (!flag.load(std::memory_order_relaxed)) flag.store(true, std::memory_order_relaxed);
}

// The rows of a transfer lie far apart, and each would wait for its own cache misses.
void prefetch_stamps(const Access& access, const GlobalMemory::View& view) {
  for_each_range(access, [&](Range range, int64_t /*row*/) {
    const int64_t address = range.first + view.shift;
    view.storage->shadow.page(address >> kPageShift).writer.prefetch(address);
  });
}

bool same_lines(const Conflict& a, const Conflict& b) {
  return a.earlier.instr == b.earlier.instr && a.later.instr == b.later.instr;
}

bool is_scalar(const Stamp& stamp) { return stamp.moment().pipe() == PipeType::S; }

bool by_threads(const Stamp& a, const Stamp& b) { return (a.flags & b.flags & Stamp::kByThread) != 0; }

}  // namespace

Races::Races(Context& context, BufferShadows& buffers, PipeOrder& pipes, ThreadOrder& threads,
             StoredLines& lines)
    : context_(context),
      buffers_(buffers),
      pipes_(pipes),
      threads_(threads),
      lines_(lines),
      cache_(context, pipes, lines),
      has_written_(context.launch.arguments.size()),
      has_read_(context.launch.arguments.size()),
      sightings_(context),
      orders_blocks_(context.has_fences || context.has_scalar_atomics ||
                     context.signalling.has_grid_barriers || !context.signalling.flag_polls.empty()) {
  if (context.log.traffic) traffic_.emplace(context.log.traffic->is_exact());
}

// In place, since copying a stamp whose fields were just written stalls the CPU.
inline void Races::fill_in(Stamp& stamp, const Exec& x, const Access& access) {
  const Moment moment = pipes_.moment_of(x);
  stamp = {.instr = &x.instr(),
           .time = moment.time,
           .block = moment.block,
           .container = static_cast<uint16_t>(access.owner),
           .agent = moment.agent,
           .touch = touch_of(access)};
  if (x.lanes > 1) {
    stamp.flags = Stamp::kByThread;
    stamp.size_log = static_cast<uint8_t>(std::countr_zero(static_cast<uint64_t>(access.span.bytes)));
  }
}

inline void Races::fill_in(Stamp& stamp, const Exec& x, const TileAccess& place) {
  fill_in(stamp, x, place.access);
  stamp.container = static_cast<uint16_t>(place.tile.declaration);
  stamp.slot = static_cast<uint16_t>(place.tile.slot);
  if (x.caller == nullptr && x.pipe != PipeType::V && stamp.touch == Touch::Write)
    stamp.flags = flags_of_tile_write(context_, x, place);
}

Stamp Races::stamp_of(const Exec& x, const Access& access) {
  Stamp stamp;
  fill_in(stamp, x, TileAccess(context_, x, access));
  return stamp;
}

// `buffer` is the number of a storage, or else of one of the block's buffers.
void Races::begin(const Exec& x, Shadow& shadow, size_t buffer, bool in_gm) {
  x_ = &x;
  access_ = nullptr;
  shadow_ = &shadow;
  in_gm_ = in_gm;
  memory_id_ = in_gm ? static_cast<MemoryId>(buffer) : buffer_id(x.core->block.index, buffer);
}

// A scalar store to GM that another core polls for works as an atomic does.
void Races::signal_flag(SyncEvent::Action action, const Access& access, const Byte* buffer) {
  const auto& polls = context_.signalling.flag_polls;
  const bool releases = action == SyncEvent::Action::Release;
  if (releases ? polls.empty() || access.use == Use::Reads : !polls.contains(&x_->instr())) return;
  const auto address = reinterpret_cast<uintptr_t>(buffer + access.start + access.span.offset);
  pipes_.synchronised(*x_, {action, SyncEvent::Family::Atomic, address});
}

inline void Races::note_first_write(const Exec& x) {
  if ((x.pipe == PipeType::FIX || x.pipe == PipeType::MTE3) && now_.writes() && context_.module.is_mixed())
    buffers_.first_writes.try_emplace(now_.instr, now_.moment());
}

bool Races::ignores_loads(const Exec& x, const Access& access) {
  return !context_.gm.view(access.owner).storage->is_written &&
         (!traffic_ || traffic_->covers_argument(x, access.owner, Touch::Read));
}

void Races::accessing_gm(const Exec& x, const Access& access, const Byte* buffer) {
  const GlobalMemory::View& view = context_.gm.view(access.owner);
  if (traffic_) traffic_->add(x, access, touch_of(access), context_.gm);
  if (view.storage->shadow.size() == 0) return;
  visit_gm(x, access, buffer);
  note_first_write(x);
  if (!races_.empty()) report_races();
}

void Races::visit_gm(const Exec& x, const Access& access, const Byte* buffer) {
  const GlobalMemory::View& view = context_.gm.view(access.owner);
  begin(x, view.storage->shadow, view.storage->number, true);
  if (access.use != Use::Writes) set_flag(view.storage->is_read);
  const bool is_cached = x.pipe == PipeType::S && !access.is_atomic;
  if (is_cached) signal_flag(SyncEvent::Action::Acquire, access, buffer);
  fill_in(now_, x, access);
  access_ = &access;
  if (x.lanes > 1) {
    origin_ = Sightings::origin_of(view.storage);
    if (!now_.writes()) access_ = sightings_.without_repeats(x, now_, access, origin_ + view.shift);
    if (access_ == nullptr) return;
  }
  if (context_.is_parallel) locks_.lock(*access_, view, context_.launch);
  memory_ = buffer - view.shift;
  if (x.lanes == 1 && access.span.rows > 1) prefetch_stamps(access, view);
  visit_rows(*access_, x.warp, view.shift, {0, shadow_->size()});
  if (is_cached) {
    cache_.accessing(x, access, now_, buffer);
    signal_flag(SyncEvent::Action::Release, access, buffer);
  }
  if (now_.touch == Touch::Read) has_read_[access.owner] = true;
  if (now_.touch == Touch::Write) has_written_[access.owner] = true;
  else locks_.unlock();
}

// Whether all that matters about the access in hand, now and later, is what it is ordered with.
inline bool Races::may_be_cached() const {
  return !context_.options.notes && pipes_.trace == nullptr && !now_.has(Stamp::kWholeTile) &&
         now_.touch != Touch::Atomic && (!now_.writes() || now_.instr->op != context_.ops.fill_index);
}

// Nothing else of the block may run meanwhile, and with notes each barrier must be seen to be needed.
void Races::threads_began(const Exec& call) {
  remembers_phases_ = !context_.options.notes && pipes_.trace == nullptr && !context_.has_fences &&
                      !context_.signalling.has_group_syncs && !context_.signalling.has_grid_barriers &&
                      !call.step->callee->polls;
  phases_.call_began();
}

void Races::visit_in_phase(const Exec& x, const TileAccess& place, BufferShadow& shadow, const Byte* buffer) {
  if (phases_.follow(now_, place.access, x.warp)) return;
  const Stamp own = now_;
  for (const PhaseMemo::Node* earlier : phases_.take_path()) {
    const Access& access = earlier->access;
    now_ = earlier->stamp;
    now_.time = own.time;
    const Range bounds = is_clipped(access) ? context_.slot_ranges[context_.slot_of(now_)]
                                            : Range{0, info(access.space).bytes};
    begin(x, shadow.pages_for(hull_of(access) & bounds), buffer_index(access.space, access.owner), false);
    visit_rows(access, earlier->warp, 0, bounds);
  }
  now_ = own;
  const uint64_t comparisons = comparisons_;
  visit_tile(x, place, shadow, buffer);
  const bool is_clean = races_.empty() && comparisons_ == comparisons;
  phases_.extend(own, place.access, x.warp, is_clean && own.touch != Touch::Atomic);
  if (!races_.empty()) report_races();
}

void Races::accessing_tile(const Exec& x, const TileAccess& place, const Byte* buffer) {
  BufferShadow& shadow = buffers_.of(place.access.space, place.access.owner);
  fill_in(now_, x, place);
  if (x.lanes > 1 && remembers_phases_) return visit_in_phase(x, place, shadow, buffer);
  // Single elements would only crowd the cache.
  const bool is_cacheable = x.lanes == 1 && x.pipe != PipeType::S && place.box &&
                            (place.is_inside || !is_clipped(place.access)) && may_be_cached();
  if (!is_cacheable || !shadow.absorb(*place.box, now_, pipes_.clock(x.pipe))) {
    visit_tile(x, place, shadow, buffer);
    if (is_cacheable && now_.writes() && overwrites_.empty()) shadow.note_overwritten(*place.box, now_);
  }
  note_first_write(x);
  if (!races_.empty()) report_races();
}

void Races::visit_tile(const Exec& x, const TileAccess& place, BufferShadow& shadow, const Byte* buffer) {
  const Access& access = place.access;
  const Range bounds = is_clipped(access) ? place.own : Range{0, info(access.space).bytes};
  const Range reached = x.lanes > 1 && !place.box ? bounds : hull_of(access) & bounds;
  begin(x, shadow.pages_for(reached), buffer_index(access.space, access.owner), false);
  access_ = &access;
  if (x.lanes > 1) {
    ++thread_visits_;
    origin_ = Sightings::origin_of(nullptr);
    if (!now_.writes()) access_ = sightings_.without_repeats(x, now_, access, origin_);
    if (access_ == nullptr) return;
  }
  memory_ = buffer;
  visit_rows(*access_, x.warp, 0, bounds);
}

void Races::visit_rows(const Access& access, int warp, int64_t shift, Range bounds) {
  for_each_range(access, [&](Range range, int64_t row) {
    range = {range.first + shift, range.end + shift};
    if (x_->lanes > 1) now_.set_thread(warp * kWarpSize + static_cast<int>(row), range.first);
    visit(range & bounds);
  });
}

void Races::accessed(const Exec& call, const Stamp& stamp, std::span<const Range> ranges) {
  const int subblock = call.core->subblock;
  BufferShadow& shadow = buffers_.of(MemorySpace::Vec, subblock);
  const Moment moment = pipes_.moment_of(call);
  now_ = stamp;
  now_.time = moment.time;
  now_.block = moment.block;
  now_.agent = moment.agent;
  const std::optional<Box> box = may_be_cached() ? Box::of(ranges) : std::nullopt;
  if (ranges.empty() || (box && shadow.absorb(*box, now_, pipes_.clock(call.pipe)))) return;

  Range reached = ranges.front();
  for (const Range range : ranges) reached = reached.hull(range);
  begin(call, shadow.pages_for(reached), buffer_index(MemorySpace::Vec, subblock), false);
  for (const Range range : ranges) visit(range);
  if (box && now_.writes()) shadow.note_overwritten(*box, now_);
  report_races();
}

void Races::shared_scalars_accessed(const Exec& x) {
  constexpr int64_t kWordBytes = 4;
  begin(x, buffers_.shared_scalars(), kSharedScalarBuffer, false);
  const Moment moment = pipes_.moment_of(x);
  now_ = {.instr = &x.instr(),
          .time = moment.time,
          .block = moment.block,
          .agent = moment.agent,
          .touch = &x.op() == context_.ops.store_shared ? Touch::Write : Touch::Read};
  if (now_.writes()) buffers_.first_writes.try_emplace(now_.instr, moment);
  visit({x.integer(1), x.integer(1) + x.type(0).bytes / kWordBytes * kWordBytes});
  report_races();
}

void Races::flush_scalar_cache(const Exec& dcci) {
  cache_.flush(dcci);
  if (pipes_.trace != nullptr) pipes_.trace->cache_flushed(dcci);
}

void Races::visit(Range range) {
  if (in_gm_ && (now_.writes() ? !is_scalar(now_) : now_.touch == Touch::Atomic && !only_loads(now_)))
    lines_.check_bypassed(now_, range, pipes_.clock(x_->pipe));
  if (pipes_.trace != nullptr && !context_.signalling.flag_polls.contains(now_.instr))
    pipes_.trace->touched(x_->caller != nullptr ? *x_->caller : *x_, {memory_id_, now_.touch, range});
  shadow_->for_each_page(range, [&](Page& page, Range part) {
    if (now_.writes()) write(page, part);
    else read(page, part);
  });
}

void Races::read(Page& page, Range range) {
  page.writer.for_each(range, [&](const Stamp& writer, Range part) {
    if (in_gm_ && now_.touch == Touch::Read) set_flag(context_.gm.view(now_.container).storage->is_read_back);
    // The reader's own store may be one of the equal ones.
    const bool is_own = in_gm_ ? has_written_[now_.container] : by_threads(writer, now_);
    if (writer.has(Stamp::kDuplicate) && is_own &&
        !(writer.moment().shares_core(now_.moment()) && !by_threads(writer, now_)))
      return;
    if (is_ordered(writer, part)) inspect_writer(writer, part);
    else note_race(writer, part);
  });
  const Visitors* const others = (now_.touch == Touch::Atomic ? page.readers : page.atomics).get();
  if (others != nullptr && !only_loads(now_)) check(*others, range, false);
  remember(page.visitors(now_.touch), 0, range);
}

// An access that is ordered before this one need not be kept: whatever races with it, races with this.
void Races::remember(Visitors& visitors, size_t layer, Range range, const Stamp* first) {
  Layer& stamps = visitors.layers[layer];
  while (!range.empty()) {
    Range part = range;
    const Stamp& kept = stamps.leading(part);
    Range racing = part;
    const bool same_pipe = kept.moment().shares_agent(now_.moment()) && !by_threads(kept, now_);
    const bool is_last = layer + 1 == visitors.layers.size();
    // Keeping another thread's access costs less than asking whether a fence has ordered it.
    const bool is_rival =
        by_threads(kept, now_) && threads_.is_concurrent(kept) && kept.thread_key != now_.thread_key;
    if (kept.empty() || same_pipe || (is_last && may_be_forgotten(kept, *first, part)) ||
        (!is_rival && is_ordered(kept, racing))) {
      stamps.assign(part, now_);
    } else if (is_last) {
      visitors.displace(part, kept);
      stamps.assign(part, now_);
    } else {
      remember(visitors, layer + 1, part, first != nullptr ? first : &kept);
    }
    range.first = part.end;
  }
}

// Whether every write that races with it also races with `first`, which stays, or with the access in hand.
bool Races::may_be_forgotten(const Stamp& displaced, const Stamp& first, Range range) const {
  if (!orders_blocks_ && first.block != now_.block) return true;
  if (!now_.has(Stamp::kByThread) || !threads_.is_concurrent(displaced) || !threads_.is_concurrent(first))
    return false;
  const int team = sightings_.team_size(in_gm_);
  const auto are_apart = [&](int64_t at) { return first.thread_at(at) / team != now_.thread_at(at) / team; };
  return team == 1 || (are_apart(range.first) && are_apart(range.end - 1));
}

void Races::write(Page& page, Range range) {
  bool overwrites = false;
  page.writer.for_each(range, [&](const Stamp& writer, Range part) {
    if (is_ordered(writer, part)) return;
    const bool other_pipe = writer.moment().shares_core(now_.moment()) && writer.agent != now_.agent;
    if (other_pipe || access_ == nullptr || now_.touch != Touch::Write) return note_race(writer, part);
    note_overwrite(writer, part);
    overwrites = true;
  });
  // If this write changes nothing it disturbs no other core's read; if it does, it is reported anyway.
  if (page.readers && check(*page.readers, range, overwrites)) page.readers->erase(range);
  if (page.atomics && check(*page.atomics, range, false)) page.atomics->erase(range);
  // The device fills that tile with scalar stores, which precede whatever follows.
  page.writer.assign(range, now_.instr->op == context_.ops.fill_index ? Stamp{} : now_);
}

// Returns whether there is any stamp there.
bool Races::check(const Visitors& visitors, Range range, bool only_own_core) {
  bool has_any = false;
  visitors.for_each(range, [&](const Stamp& earlier, Range part) {
    has_any = true;
    if (only_own_core && (!earlier.moment().shares_core(now_.moment()) || by_threads(earlier, now_))) return;
    if (!is_ordered(earlier, part) && !is_intended(earlier) && !has_read_atomic(earlier, part))
      note_race(earlier, part);
  });
  return has_any;
}

// Whether one of the two only looks, and expects the other to change the element.
bool Races::is_intended(const Stamp& earlier) const {
  const Signalling& signalling = context_.signalling;
  if (is_scalar(earlier) && is_scalar(now_) &&
      (signalling.flag_polls.contains(earlier.instr) || signalling.flag_polls.contains(now_.instr)))
    return true;
  if (now_.writes()) return false;
  if (only_loads(earlier)) return true;
  return by_threads(earlier, now_) &&
         signalling.peeks.contains(now_.touch == Touch::Atomic ? earlier.instr : now_.instr);
}

// Atomics on one element take turns, so the thread that drew the last ticket may reset the counter. One that
// drops its result learns nothing about its turn.
bool Races::has_read_atomic(const Stamp& earlier, Range range) const {
  if (earlier.touch != Touch::Atomic || !by_threads(earlier, now_) ||
      (now_.writes() && context_.signalling.waiting_atomics.contains(earlier.instr)))
    return false;
  const Sightings::Sighting* const latest = sightings_.latest_ticket(origin_ + range.first, now_.size_log);
  if (latest == nullptr) return false;
  return latest->thread == now_.thread_at(range.first) || latest->time < threads_.phase().time;
}

// Between threads it narrows `range` to the first element that races.
bool Races::is_ordered(const Stamp& earlier, Range& range) const {
  const bool is_thread = now_.has(Stamp::kByThread);
  const bool is_concurrent = is_thread && threads_.is_concurrent(earlier);
  const bool same_thread = earlier.thread_key == now_.thread_key && earlier.size_log == now_.size_log;
  if (is_concurrent) {
    if (same_thread) return true;
  } else {
    if (is_thread && !same_thread) threads_.relies_on_barrier(earlier);
    if (pipes_.precedes(earlier.moment(), x_->pipe)) return true;
    if (earlier.time == now_.time && earlier.moment().shares_agent(now_.moment())) return true;
    if (!threads_.has_fine_order()) return false;
  }
  const bool was_thread = earlier.has(Stamp::kByThread);
  const int64_t step = int64_t{1} << std::min(is_thread ? now_.size_log : kPageShift,
                                              was_thread ? earlier.size_log : kPageShift);
  for (int64_t at = range.first; at < range.end; at += step) {
    const int before = was_thread ? earlier.thread_at(at) : -1;
    const int thread = is_thread ? now_.thread_at(at) : -1;
    if ((is_concurrent && before == thread) || threads_.precedes(earlier, before, thread)) continue;
    range.first = at;
    return false;
  }
  return true;
}

Conflict Races::conflict_with(const Stamp& earlier, Range range) const {
  return {earlier, now_, range, in_gm_, memory_id_ == buffer_id(now_.block, kSharedScalarBuffer), memory_id_};
}

Conflict::Flow Races::flow_of(const Stamp& earlier, Range range) const {
  using Flow = Conflict::Flow;
  if (earlier.block != now_.block || earlier.moment().shares_core(now_.moment())) return Flow::Onward;
  if (now_.touch == Touch::Read) {
    const auto first = buffers_.first_writes.find(earlier.instr);
    const bool had_earlier_trip = first != buffers_.first_writes.end() &&
                                  first->second.agent == earlier.agent &&
                                  pipes_.precedes(first->second, x_->pipe);
    return had_earlier_trip ? Flow::FreesSlot : Flow::Onward;
  }
  // A total is cleared before it is added to, unless it has just been taken out.
  if (earlier.touch == Touch::Atomic && now_.touch == Touch::Write && in_gm_ && !has_read_[now_.container])
    return Flow::Backward;
  if (earlier.touch != Touch::Read) return Flow::Onward;
  bool was_written = false;
  shadow_->for_each_writer(range, [&](const Stamp&, Range) { was_written = true; });
  if (was_written) return Flow::FreesSlot;
  return in_gm_ && has_read_[now_.container] ? Flow::Onward : Flow::Backward;
}

void Races::note_race(const Stamp& earlier, Range range) {
  const bool among_threads = by_threads(earlier, now_);
  if (among_threads) range.end = std::min(range.end, range.first + (int64_t{1} << now_.size_log));
  Conflict conflict = conflict_with(earlier, range);
  conflict.flow = flow_of(earlier, range);
  const auto known =
      std::ranges::find_if(races_, [&](const Conflict& other) { return same_lines(other, conflict); });
  if (known == races_.end()) races_.push_back(conflict);
  else if (known->earlier == earlier && known->later == now_ && !among_threads)
    known->range = known->range.hull(range);
}

void Races::note_overwrite(const Stamp& earlier, Range range) {
  ++comparisons_;
  const Conflict conflict = conflict_with(earlier, range);
  const int64_t* const offsets = access_->span.row_offsets;
  if (by_threads(earlier, now_) && earlier.instr == now_.instr && threads_.is_concurrent(earlier) &&
      offsets != nullptr) {
    const int lane = now_.thread_at(range.first) - x_->warp * kWarpSize;
    const int other = earlier.thread_at(range.first) - x_->warp * kWarpSize;
    // A lane of this very store has not reached memory yet.
    if (other >= 0 && other < lane && ((x_->active >> other) & 1U) != 0 && offsets[other] == offsets[lane]) {
      if (!store_the_same(*x_, lane, other)) return note_race(earlier, range);
      return report_duplicate(context_, conflict);
    }
  }
  overwrites_.push_back({conflict, shadow_, memory_ + range.first, snapshots_.size()});
  snapshots_.insert(snapshots_.end(), memory_ + range.first, memory_ + range.end);
}

// Mistakes that show only when the bytes are read, in good order.
void Races::inspect_writer(const Stamp& writer, Range range) {
  if (in_gm_) {
    const bool shares_cache = writer.moment().shares_agent(now_.moment()) && now_.touch != Touch::Atomic;
    if (writer.moment().pipe() == PipeType::S && !shares_cache)
      lines_.check_visible({writer, now_, range, true}, pipes_.clock(x_->pipe));
  } else if (context_.options.notes && access_ == nullptr && writer.instr->op->domain == Domain::Registers) {
    inspect_fence(writer, range);
  } else if (writer.has(Stamp::kContested)) {
    report_contested(context_, buffers_.contested[writer.instr], now_);
  } else if (writer.has(Stamp::kWholeTile) && access_ != nullptr && x_->caller == nullptr &&
             x_->pipe != PipeType::S && !writer.moment().shares_core(now_.moment()) &&
             is_narrowed(*x_, access_->arg)) {
    const bool is_same_tile =
        slot_range(context_.tile(writer), writer.slot) == slot_range(context_.tile(now_), now_.slot);
    if (is_same_tile && x_->value(access_->arg).source == nullptr)
      report_handoff(context_, {writer, now_, range});
  }
}

// A vector function loads what an earlier call stored.
void Races::inspect_fence(const Stamp& writer, Range range) {
  if (writer.time == now_.time) return;
  if ((writer.flags & now_.flags & Stamp::kUnfenced) != 0 && writer.time >= fenced_before_)
    return report_unfenced(context_, {writer, now_, range});
  if (register_fence_ != nullptr)
    context_.log.barriers.needed(*register_fence_, 1U << static_cast<int>(MemBarMode::VST_VLD));
}

void Races::report_races() {
  for (const Conflict& conflict : races_) {
    const bool may_be_excused = conflict.in_gm && conflict.later.touch == Touch::Read &&
                                conflict.earlier.touch == Touch::Write &&
                                !conflict.earlier.moment().shares_core(conflict.later.moment());
    if (may_be_excused) suspect(conflict);
    else report_race(context_, conflict);
  }
  races_.clear();
}

void Races::suspect(const Conflict& conflict) {
  const auto known = std::ranges::find_if(
      suspects_, [&](const Suspect& other) { return same_lines(other.conflict, conflict); });
  if (known == suspects_.end()) suspects_.push_back({conflict});
  else ++known->count;
}

void Races::settle() {
  for (Overwrite& overwrite : overwrites_) {
    Range& range = overwrite.conflict.range;
    const Byte* const end = overwrite.bytes + range.size();
    const Byte* const changed = std::mismatch(overwrite.bytes, end, &snapshots_[overwrite.old_bytes]).first;
    if (changed != end && by_threads(overwrite.conflict.earlier, overwrite.conflict.later))
      range = {range.first + (changed - overwrite.bytes), range.first + (changed - overwrite.bytes) + 1};
    judge(overwrite.conflict, *overwrite.shadow, changed == end);
  }
  overwrites_.clear();
  snapshots_.clear();
  locks_.unlock();
}

void Races::judge(const Conflict& conflict, Shadow& shadow, bool is_equal) {
  const bool same_pipe = conflict.earlier.moment().shares_agent(conflict.later.moment());
  const bool is_reload = same_pipe && !conflict.in_gm && !conflict.later.has(Stamp::kByThread);
  if (is_equal) {
    if (is_reload) return;
    shadow.flag_writers(conflict.range, Stamp::kDuplicate);
    std::erase_if(suspects_, [&](const Suspect& read) {
      return conflict.in_gm &&
             context_.gm.view(read.conflict.later.container).storage ==
                 context_.gm.view(conflict.later.container).storage &&
             !(conflict.range & read.conflict.range).empty();
    });
    report_duplicate(context_, conflict);
  } else if (is_reload) {
    // Dead loads are common, so this counts only if the bytes are read.
    shadow.flag_writers(conflict.range, Stamp::kContested);
    buffers_.contested[conflict.later.instr] = conflict;
  } else {
    report_race(context_, conflict);
  }
}

void Races::report_unexcused() {
  for (const Suspect& read : suspects_) report_race(context_, read.conflict, read.count);
  suspects_.clear();
}

void Races::core_ended() {
  report_unexcused();
  cache_.core_ended();
  if (traffic_) context_.log.traffic->absorb(*traffic_);
}

void Races::abandon() {
  overwrites_.clear();
  settle();
}

}  // namespace pypto::check
