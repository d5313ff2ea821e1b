#include "ops/memory/prefetch.h"

#include <algorithm>

#include "machine/launch.h"
#include "ops/memory/transfer.h"

namespace pypto {
namespace {

constexpr int64_t kLineBytes = Prefetcher::Schedule::kLineBytes;
constexpr int64_t kRateUnit = 1 << 16;
// Smaller arguments are in the cache already, and the hardware's own prefetcher handles tiny transfers.
constexpr int64_t kLeastStorage = 1024 * kKiB;
constexpr int64_t kLeastTransfer = kKiB;

}  // namespace

Prefetcher& Prefetcher::of(const Exec& x) { return x.core->attachments.get<Prefetcher>(); }

void Prefetcher::predict(const Instr& transfer, uintptr_t first, const Span& span, int rounds) {
  auto* stream = std::find_if(streams_.data(), streams_.data() + count_,
                              [&](const Stream& known) { return known.transfer == &transfer; });
  if (stream == streams_.data() + streams_.size()) return;
  Stream next{&transfer, first, clock_};
  if (stream->transfer == nullptr) {
    ++count_;
  } else if (first != stream->previous && clock_ > stream->clock) {
    // Spread evenly over as much work as came between the last two.
    const bool dense = span.pitch == span.bytes;
    next.row = first + rounds * (first - stream->previous);
    next.bytes = dense ? span.bytes * span.rows : span.bytes;
    next.rows = dense ? 1 : span.rows;
    next.pitch = span.pitch;
    next.rate = ceil_div(ceil_div(next.bytes, kLineBytes) * next.rows * kRateUnit, clock_ - stream->clock);
  }
  *stream = next;
}

template <class Fetch>
void Prefetcher::take_due(int64_t work, const Fetch& fetch) {
  clock_ += work;
  for (Stream& stream : std::span(streams_).first(count_)) {
    if (stream.rows == 0) continue;
    stream.credit += stream.rate * work;
    while (stream.credit >= kRateUnit && stream.rows > 0) {
      const int64_t lines =
          std::min(stream.credit / kRateUnit, ceil_div(stream.bytes - stream.done, kLineBytes));
      fetch(stream.row + stream.done, lines);
      stream.credit -= lines * kRateUnit;
      stream.done += lines * kLineBytes;
      if (stream.done < stream.bytes) break;
      stream.done = 0;
      stream.row += stream.pitch;
      --stream.rows;
    }
  }
}

void Prefetcher::advance(int64_t work) {
  take_due(work, [](uintptr_t first, int64_t lines) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a guess may lie anywhere, and is never dereferenced
    for (int64_t line = 0; line < lines; ++line)
      __builtin_prefetch(reinterpret_cast<const Byte*>(first + line * kLineBytes), 0, 2);
  });
}

Prefetcher::Schedule Prefetcher::schedule(int64_t work) {
  runs_.clear();
  int64_t chunks = 0;
  take_due(work, [&](uintptr_t first, int64_t lines) {
    runs_.push_back({first, first + lines * kLineBytes});
    chunks += ceil_div(lines * kLineBytes, Schedule::kChunkBytes);
  });
  if (chunks == 0) return {};
  // An entry that the code may load, and then does not use.
  runs_.push_back({});
  return {0, 0, work / chunks, runs_.front(), runs_.data() + 1, runs_.data() + runs_.size()};
}

void predict_next_transfer(const Exec& x, const Span& span) {
  const Pointer& start = x.tensor(transfer::kTensor).start;
  predict_next_transfer(x, x.core->launch.arguments[start.argument].storage + start.offset + span.offset,
                        span, 1);
}

void predict_next_transfer(const Exec& x, const Byte* first, const Span& span, int rounds) {
  const Argument& argument = x.core->launch.arguments[x.tensor(transfer::kTensor).start.argument];
  if (argument.size < kLeastStorage || span.bytes * span.rows < kLeastTransfer) return;
  Prefetcher::of(x).predict(x.instr(), reinterpret_cast<uintptr_t>(first), span, rounds);
}

}  // namespace pypto
