#include "check/sightings.h"

namespace pypto::check {
namespace {

constexpr size_t kSlots = 4096;

size_t slot_of(const Byte* address, int size_log) {
  return (reinterpret_cast<uintptr_t>(address) >> size_log) % kSlots;
}

}  // namespace

const Access* Sightings::without_repeats(const Exec& x, const Stamp& stamp, const Access& access,
                                         const Byte* buffer) {
  const Span& span = access.span;
  const bool is_atomic = stamp.touch == Touch::Atomic;
  // One stamp covers neighbouring elements, which is cheaper than looking each up.
  if (span.row_offsets == nullptr && span.rows == kWarpSize) return &access;
  std::vector<Sighting>& table = is_atomic ? atomics_ : reads_;
  table.resize(kSlots);
  Sighting* const slots = table.data();
  const Byte* const start = buffer + access.start + span.offset;
  const uint32_t time = stamp.time;
  const int size_log = stamp.size_log;
  const int first_thread = x.warp * kWarpSize;
  uint32_t fresh = 0;
  bool has_repeats = false;
  for (int64_t lane = 0, rows = span.rows; lane < rows; ++lane) {
    if (span.row_active != nullptr && span.row_active[lane] == 0) continue;
    const Byte* const address =
        start + (span.row_offsets != nullptr ? span.row_offsets[lane] : lane * span.pitch);
    const auto thread = static_cast<int16_t>(first_thread + lane);
    Sighting& seen = slots[slot_of(address, size_log)];
    const bool is_known = seen.address == address && seen.time == time;
    if (is_known && (seen.by_several || seen.thread == thread)) {
      seen.thread = thread;
      has_repeats = true;
      continue;
    }
    seen = {address, time, thread, is_known};
    fresh |= 1U << lane;
  }
  if (!has_repeats) return &access;
  if (fresh == 0) return nullptr;
  for (int lane = 0; lane < kWarpSize; ++lane) fresh_lanes_[lane] = (fresh >> lane) & 1U;
  fresh_ = access;
  fresh_.span.row_active = fresh_lanes_.data();
  return &fresh_;
}

const Sightings::Sighting* Sightings::latest_atomic(const Byte* address, int size_log) const {
  if (atomics_.empty()) return nullptr;
  const Sighting& seen = atomics_[slot_of(address, size_log)];
  return seen.address == address ? &seen : nullptr;
}

}  // namespace pypto::check
