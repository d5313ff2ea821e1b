#include "check/races/scalar_cache.h"

#include <algorithm>

#include "check/cures/sync_log.h"
#include "check/footprint.h"
#include "machine/launch.h"

namespace pypto::check {
namespace {

// The device's cache is small too, so lines beyond these would long have been evicted.
constexpr size_t kLinesKept = 512;
constexpr uint32_t kNever = ~0U;

enum : uint8_t { kTarget, kOffset, kScope };  // of `dcci`

uint64_t bits_of(Range range) { return (~uint64_t{0} >> (64 - range.size())) << (range.first % kLineBytes); }
Range bytes_of(LineId line) { return {line.second * kLineBytes, (line.second + 1) * kLineBytes}; }

std::string subject_of(const Context& context, const Conflict& conflict) {
  const int64_t argument = conflict.later.container;
  return cat({context.gm.name(argument), ", ",
              context.gm.elements(argument, conflict.range & context.gm.extent(argument))});
}

// `dcci` takes no Ptr or list, so for those it is the tensor that the access went through.
std::string tensor_of(const Context& context, const Stamp& stamp) {
  const Value& parameter = context.launch.parameter_of(stamp.container);
  const std::string& own = stamp.instr->args[0]->name;
  return parameter.is(Kind::Tensor) || own.empty() ? context.launch.name_of(stamp.container) : own;
}

SyncCall flush_of(const Context& context, const Stamp& stamp) {
  return {.kind = SyncCall::Kind::Flush, .tensor = tensor_of(context, stamp)};
}

// For `check --fix`.
void trace_flush(const Context& context, const Stamp& scalar, LocationId other, bool goes_before) {
  if (Trace* const trace = context.log.trace.get())
    trace->raced(MissingFlush{scalar.instr->location, other, goes_before, side_of(context, scalar),
                              tensor_of(context, scalar)});
}

void report_unflushed(const Context& context, const Conflict& conflict) {
  trace_flush(context, conflict.earlier, conflict.later.instr->location, false);
  context.findings.add(
      {"missing-dcci", Severity::Error, conflict.later.instr->location, conflict.earlier.instr->location},
      [&] {
        return Wording{
            cat({"a scalar store to ", subject_of(context, conflict),
                 ", may still be in its core's cache when it is read here"}),
            cat({"call ", flush_of(context, conflict.earlier),
                 " after the store, before the synchronisation; SINGLE_CACHE_LINE covers only the 64 "
                 "bytes at its offset"}),
            both_parties(context, conflict)};
      });
}

// `scalar` stores into a line, whose write-back may replace what `other` wrote.
void report_undone(const Context& context, const Stamp& scalar, const Stamp& other, Range range,
                   bool is_outdated) {
  const Conflict conflict{other, scalar, range, true};
  trace_flush(context, scalar, other.instr->location, is_outdated);
  context.findings.add(
      {"missing-dcci", Severity::Error, scalar.instr->location, other.instr->location, 2}, [&] {
        return Wording{
            cat({"this scalar store writes its whole 64-byte line back, which may undo another write to ",
                 subject_of(context, conflict)}),
            cat({"keep the two in different lines, or order them and call ", flush_of(context, scalar),
                 is_outdated ? " just before" : " just after", " the scalar store"}),
            both_parties(context, conflict)};
      });
}

// In bytes from the start of its storage.
int64_t address_of_flush(const Exec& dcci) {
  int64_t element = 0;
  if (dcci.has(kOffset) && dcci.type(kOffset).kind == Kind::Scalar) {
    element = dcci.integer(kOffset);
  } else if (dcci.has(kOffset)) {
    for (int64_t axis = 0; axis < dcci.type(kTarget).rank(); ++axis)
      element = far_add(element, far_mul(dcci.integers(kOffset)[axis], dcci.tensor(kTarget).stride[axis]));
  }
  return far_add(dcci.as<Pointer>(kTarget).offset, far_mul(element, bits(dcci.dtype(kTarget))) / 8);
}

}  // namespace

StoredLines::StoredLines(const Context& context)
    : context_(context), has_stores_(context.launch.arguments.size()) {}

bool StoredLines::Writer::is_flushed(uint32_t store, const Clock& clock, int64_t block) const {
  const auto flush = std::ranges::lower_bound(flushes, store);
  return flush != flushes.end() && clock.has_seen({*flush, stamp.block, stamp.agent}, block);
}

StoredLines::Writer* StoredLines::find(LineId line, const Moment& core) {
  std::vector<Writer>& writers = lines_[line];
  const auto found = std::ranges::find_if(
      writers, [&](const Writer& writer) { return writer.stamp.moment().shares_core(core); });
  return found != writers.end() ? &*found : nullptr;
}

void StoredLines::stored(const Stamp& stamp, Range range, const PipeOrder& order) {
  const std::lock_guard lock(mutex_);
  const LineId line{storage_of(stamp), range.first / kLineBytes};
  has_stores_[line.first].store(true, std::memory_order_relaxed);
  std::vector<Writer>& writers = lines_[line];
  Writer* own = find(line, stamp.moment());
  if (own == nullptr) own = &writers.emplace_back();
  for (int other = 0; own->rival < 0 && other < std::ssize(writers); ++other) {
    const Writer& writer = writers[other];
    // Whoever has seen a flag's value knows that its line has been written back.
    const Moment safe = writer.poll ? writer.stamp.moment() : writer.write_back;
    if (&writer == own || order.precedes(safe, PipeType::S)) continue;
    own->rival = other;
    // The two already take turns.
    if (writer.write_back.time == kNever && writer.bytes != (own->bytes | bits_of(range)) &&
        order.precedes(writer.stamp.moment(), PipeType::S))
      trace_flush(context_, writer.stamp, stamp.instr->location, false);
  }
  own->stamp = stamp;
  own->write_back = {kNever, stamp.block, stamp.agent};
  own->bytes |= bits_of(range);
}

void StoredLines::written_back(LineId line, const Moment& flush, const Moment& write_back) {
  const std::lock_guard lock(mutex_);
  Writer& own = *find(line, flush);
  own.flushes.push_back(flush.time);
  own.write_back = write_back;
}

void StoredLines::check_visible(const Conflict& conflict, const Clock& reader) {
  const std::lock_guard lock(mutex_);
  const Stamp& store = conflict.earlier;
  for (int64_t line = conflict.range.first / kLineBytes; line * kLineBytes < conflict.range.end; ++line) {
    Writer* const writer = find({storage_of(store), line}, store.moment());
    if (writer == nullptr) continue;
    // A poll waits for the flush, so that may still come.
    if (context_.signalling.flag_polls.contains(conflict.later.instr)) writer->poll = conflict;
    const bool was_awaited = writer->poll && store.time <= writer->poll->earlier.time;
    if (was_awaited || writer->is_flushed(store.time, reader, conflict.later.block)) continue;
    return report_unflushed(context_, {store, conflict.later, conflict.range & bytes_of({0, line}), true});
  }
}

void StoredLines::check_dirty_lines(const Stamp& stamp, Range range, const Clock& clock) {
  const std::lock_guard lock(mutex_);
  const size_t storage = storage_of(stamp);
  const auto end = lines_.upper_bound({storage, (range.end - 1) / kLineBytes});
  for (auto line = lines_.lower_bound({storage, range.first / kLineBytes}); line != end; ++line) {
    const Range part = range & bytes_of(line->first);
    for (const Writer& writer : line->second) {
      const bool is_ordered = clock.has_seen(writer.stamp.moment(), stamp.block);
      const bool is_plain_race = !is_ordered && (writer.bytes & bits_of(part)) != 0;
      if (!is_plain_race && !(is_ordered && writer.poll) &&
          !writer.is_flushed(writer.stamp.time, clock, stamp.block))
        report_undone(context_, writer.stamp, stamp, part, false);
    }
  }
}

void StoredLines::report_lost_store(const Writer& writer, const Writer& rival, Range line) const {
  const Conflict conflict{rival.stamp, writer.stamp, line, true};
  if (context_.log.trace)
    context_.log.trace->raced(rival.stamp.instr, writer.stamp.instr, storage_of(writer.stamp));
  const auto [low, high] = std::minmax(conflict.earlier.instr->location, conflict.later.instr->location);
  context_.findings.add({"core-race", Severity::Error, low, high, kLineBytes}, [&] {
    return Wording{
        cat({"scalar stores of two cores share a 64-byte cache line of ", subject_of(context_, conflict),
             ", so some of them are lost"}),
        cat({"give each core 64 bytes of its own, or use pl.store; to take turns, each core must store, "
             "call ",
             flush_of(context_, writer.stamp), " and pl.system.bar_all(), and only then signal the next"}),
        both_parties(context_, conflict)};
  });
}

void StoredLines::launch_ended() const {
  for (const auto& [line, writers] : lines_) {
    for (const Writer& writer : writers) {
      if (writer.poll && (writer.flushes.empty() || writer.flushes.back() < writer.poll->earlier.time))
        report_unflushed(context_, *writer.poll);
      // Cores that store the very same elements lose nothing that the check for races would not see.
      if (writer.rival >= 0 && writers[writer.rival].bytes != writer.bytes)
        report_lost_store(writer, writers[writer.rival], bytes_of(line));
    }
  }
}

void ScalarCache::accessing(const Exec& x, const Access& access, const Stamp& stamp, const Byte* storage) {
  const GlobalMemory::View& view = context_.gm.view(access.owner);
  const Byte* const memory = storage - view.shift;
  const Range touched = hull_of(access);
  const LineId id{view.storage->number, (touched.first + view.shift) / kLineBytes};
  const Range whole = bytes_of(id);
  const Range range = Range{touched.first + view.shift, touched.end + view.shift} & whole;
  if (range.empty()) return;
  if (cached_.size() > kLinesKept) cached_.clear();
  const auto [entry, is_new] = cached_.try_emplace(id);
  Line& line = entry->second;
  if (is_new) {
    const Range known = whole & Range{0, view.storage->bytes};
    std::copy(memory + known.first, memory + known.end, line.bytes.begin());
    line.fetched_at = x.instr().location;
    line.known = order_.clock(PipeType::S);
    line.flushes = order_.last_write_back().time;
  }
  if (stamp.writes()) return store(id, line, stamp, range);
  const auto dirty = dirty_.find(id);
  if ((dirty != dirty_.end() && (dirty->second.stored & bits_of(range)) != 0) ||
      std::equal(memory + range.first, memory + range.end, &line.bytes[range.first - whole.first]))
    return;
  // A poll that gets an old value tries again, which helps unless its flushes miss the line.
  if (context_.signalling.flag_polls.contains(&x.instr()) && line.flushes == order_.last_write_back().time)
    return;
  trace_flush(context_, stamp, line.fetched_at, true);
  context_.findings.add({"missing-dcci", Severity::Error, x.instr().location, line.fetched_at, 1}, [&] {
    return Wording{
        cat({"this read of ", x.name_of(access.arg),
             " may get an old value: the core cached its 64-byte line before it was rewritten"}),
        cat({"call ", flush_of(context_, stamp), " after the synchronisation, before the read"}),
        {{x.instr().location, cat({"read on S, ", x.who()})}, {line.fetched_at, "the line was cached here"}}};
  });
}

void ScalarCache::store(LineId id, const Line& line, const Stamp& stamp, Range range) {
  const auto [entry, is_first] = dirty_.try_emplace(id);
  DirtyLine& dirty = entry->second;
  dirty.stored |= bits_of(range);
  lines_.stored(stamp, range, order_);
  if (!is_first) return;
  const auto inspect = [&](const Stamp& other, Range part) {
    const bool is_cached = other.moment().pipe() == PipeType::S && other.touch != Touch::Atomic;
    if (is_cached || only_loads(other) || line.known.has_seen(other.moment(), stamp.block)) return;
    dirty.outdated |= bits_of(part);
    dirty.conflict = {other, stamp, part, true};
  };
  context_.gm.view(stamp.container).storage->shadow.for_each_page(bytes_of(id), [&](Page& page, Range part) {
    page.writer.for_each(part, inspect);
    if (page.atomics) page.atomics->for_each(part, inspect);
  });
}

void ScalarCache::judge(const DirtyLine& line) const {
  if ((line.outdated & ~line.stored) != 0)
    report_undone(context_, line.conflict.later, line.conflict.earlier, line.conflict.range, true);
}

void ScalarCache::write_back(LineId id, const DirtyLine& line, const Moment& flush) {
  judge(line);
  lines_.written_back(id, flush, order_.last_write_back());
}

void ScalarCache::flush(const Exec& dcci) {
  order_.write_back();
  const Moment now = order_.moment_of(dcci);
  if (dcci.option<CacheLine>(kScope) == CacheLine::ENTIRE_DATA_CACHE) {
    for (const auto& [id, line] : dirty_) write_back(id, line, now);
    dirty_.clear();
    return cached_.clear();
  }
  if (dcci.value(kTarget).is(Kind::Tile)) return;
  const GlobalMemory::View& view = context_.gm.view(dcci.as<Pointer>(kTarget).argument);
  const LineId id{view.storage->number, far_add(address_of_flush(dcci), view.shift) / kLineBytes};
  cached_.erase(id);
  if (const auto line = dirty_.extract(id)) write_back(id, line.mapped(), now);
}

void ScalarCache::core_ended() {
  for (const auto& [id, line] : dirty_) judge(line);
}

}  // namespace pypto::check
