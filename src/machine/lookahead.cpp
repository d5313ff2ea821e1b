#include "machine/lookahead.h"

#include <algorithm>

namespace pypto {
namespace {

// What the second-level cache holds beside UB.
constexpr size_t kMaxChunks = 256 * kKiB / Lookahead::kChunkBytes;

}  // namespace

void Lookahead::expect_more(const Instr& transfer, const Byte* first, const Span& rows) {
  const auto here = reinterpret_cast<uintptr_t>(first);
  auto stream = std::ranges::find(streams_, &transfer, &Stream::transfer);
  if (stream == streams_.end()) {
    streams_.push_back({&transfer, here, schedule.work});
    return;
  }
  const uintptr_t step = here - stream->last;
  const int64_t period = schedule.work - stream->work;
  *stream = {&transfer, here, schedule.work};
  if (step == 0 || period == 0) return;

  chunks_.erase(chunks_.begin(), chunks_.end() - (schedule.end - schedule.next));
  if (chunks_.size() >= kMaxChunks) chunks_.clear();
  const bool is_dense = rows.pitch == rows.bytes;
  for (int64_t row = 0; row < (is_dense ? 1 : rows.rows); ++row) {
    const uintptr_t start = here + step + row * rows.pitch;
    const uintptr_t end = start + rows.bytes * (is_dense ? rows.rows : 1);
    for (uintptr_t at = start - start % kLineBytes; at < end && chunks_.size() < kMaxChunks; at += kChunkBytes) chunks_.push_back(at);
  }
  schedule.next = chunks_.data();
  schedule.end = chunks_.data() + chunks_.size();
  schedule.due = chunks_.empty() ? kNever : schedule.work;
  schedule.interval = period / (std::ssize(chunks_) + 1);
}

}  // namespace pypto
