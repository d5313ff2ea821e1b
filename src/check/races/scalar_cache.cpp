#include "check/races/scalar_cache.h"

#include <algorithm>

#include "check/footprint.h"

namespace pypto::check {
namespace {

// The device's cache is small too, so lines beyond these would long have been evicted.
constexpr size_t kLinesKept = 512;

uint64_t bits_of(Range range) { return (~uint64_t{0} >> (64 - range.size())) << (range.first % kLineBytes); }
uint32_t core_key(const Moment& moment) { return static_cast<uint32_t>(moment.block << 8 | moment.core()); }

}  // namespace

void StoredLines::stored(const Stamp& stamp, Range range, const Moment& write_back, const PipeOrder& order) {
  const std::lock_guard lock(mutex_);
  std::vector<Writer>& writers =
      lines_[{context_.gm.view(stamp.container).storage->number, range.first / kLineBytes}];
  auto own = std::ranges::find_if(
      writers, [&](const Writer& writer) { return writer.stamp.moment().shares_core(write_back); });
  if (own == writers.end()) own = writers.emplace(own);
  for (int other = 0; own->rival < 0 && other < std::ssize(writers); ++other) {
    if (&writers[other] != &*own && !order.precedes(writers[other].write_back, PipeType::S))
      own->rival = other;
  }
  *own = {stamp, write_back, own->bytes | bits_of(range), own->rival};
}

void StoredLines::written_back(const Moment& scalar_time) {
  const std::lock_guard lock(mutex_);
  written_back_[core_key(scalar_time)] = scalar_time.time;
}

void StoredLines::check_visible(const Conflict& conflict) {
  if (const std::lock_guard lock(mutex_);
      conflict.earlier.time <= written_back_[core_key(conflict.earlier.moment())])
    return;
  context_.findings.add(
      {"missing-dcci", Severity::Warning, conflict.later.instr->location, conflict.earlier.instr->location},
      [&] {
        return Wording{
            cat({"a scalar store to ", context_.gm.name(conflict.later.container), ", ",
                 context_.gm.elements(conflict.later.container, conflict.range),
                 ", may still be in its core's cache when it is read here"}),
            "call pl.system.dcci(tensor) after the store, before the synchronisation",
            {party_of(context_, conflict, conflict.later), party_of(context_, conflict, conflict.earlier)}};
      });
}

void StoredLines::report_lost_stores() const {
  for (const auto& [line, writers] : lines_) {
    for (const Writer& writer : writers) {
      // Cores that store the very same elements lose nothing that the check for races would not see.
      if (writer.rival < 0 || writers[writer.rival].bytes == writer.bytes) continue;
      const int64_t first = line.second * kLineBytes;
      const Conflict conflict{writers[writer.rival].stamp, writer.stamp, {first, first + kLineBytes}, true};
      const auto [low, high] = std::minmax(conflict.earlier.instr->location, conflict.later.instr->location);
      context_.findings.add({"core-race", Severity::Error, low, high, kLineBytes}, [&] {
        const int64_t argument = writer.stamp.container;
        return Wording{
            cat({"scalar stores of two cores share a 64-byte cache line of ", context_.gm.name(argument),
                 " (", context_.gm.elements(argument, conflict.range & context_.gm.extent(argument)),
                 "), so some of them are lost"}),
            "give each core 64 bytes of its own, or use pl.store; to take turns, each core must store, call "
            "pl.system.dcci and pl.system.bar_all(), and only then signal the next",
            {party_of(context_, conflict, conflict.later), party_of(context_, conflict, conflict.earlier)}};
      });
    }
  }
}

void ScalarCache::accessing(const Exec& x, const Access& access, const Stamp& stamp, const Byte* storage) {
  const Range touched = hull_of(access);
  const int64_t first = touched.first / kLineBytes * kLineBytes;
  const Range range = touched & Range{first, first + kLineBytes};
  if (cached_.size() > kLinesKept) cached_.clear();
  const auto [entry, is_new] = cached_.try_emplace(storage + first);
  Line& line = entry->second;
  if (is_new) {
    std::copy_n(storage + first, std::min(kLineBytes, x.capacity(access) - first), line.bytes.begin());
    line.fetched_at = x.instr().location;
  }
  if (stamp.writes()) {
    line.stored |= bits_of(range);
    const int64_t shift = context_.gm.view(access.owner).shift;
    if (shift % kLineBytes == 0)
      lines_.stored(stamp, {range.first + shift, range.end + shift}, order_.next_write_back(), order_);
    return;
  }
  if ((line.stored & bits_of(range)) != 0 ||
      std::equal(storage + range.first, storage + range.end, &line.bytes[range.first - first]))
    return;
  context_.findings.add({"missing-dcci", Severity::Warning, x.instr().location, line.fetched_at, 1}, [&] {
    return Wording{
        cat({"this read of ", x.name_of(access.arg),
             " may get an old value: the core cached its 64-byte line before it was rewritten"}),
        "call pl.system.dcci(tensor) after the synchronisation, before the read",
        {{x.instr().location, cat({"read on S, ", x.who()})}, {line.fetched_at, "the line was cached here"}}};
  });
}

void ScalarCache::flush() {
  cached_.clear();
  order_.write_back();
  lines_.written_back(order_.tick(PipeType::S));
}

}  // namespace pypto::check
