#include "check/races/sightings.h"

namespace pypto::check {
namespace {

constexpr size_t kSlots = 4096;

size_t slot_of(Sightings::Place place, int size_log) { return (place >> size_log) % kSlots; }

}  // namespace

// Far apart, and staggered so that equal indices into two arrays do not share a slot.
Sightings::Place Sightings::origin_of(const Storage* storage) {
  constexpr Place kDistance = (Place{1} << 48) + 8 * 661;
  return (storage != nullptr ? storage->number + 2 : 1) * kDistance;
}

const Access* Sightings::without_repeats(const Exec& x, const Stamp& stamp, const Access& access,
                                         Place buffer) {
  const Span& span = access.span;
  const bool is_atomic = stamp.touch == Touch::Atomic;
  // One stamp covers neighbouring elements, which is cheaper than looking each up.
  if (span.row_offsets == nullptr && span.rows == kWarpSize) return &access;
  std::vector<Sighting>& table = is_atomic ? atomics_ : reads_;
  table.resize(kSlots);
  Sighting* const slots = table.data();
  const Place start = buffer + access.start + span.offset;
  const uint32_t time = stamp.time;
  const int size_log = stamp.size_log;
  const int first_thread = x.warp * kWarpSize;
  const bool is_ticket = is_atomic && context_.tickets.contains(stamp.instr);
  // A poll must reach the shadow, since no later atomic vouches for it.
  const bool waits = is_atomic && context_.signalling.waiting_atomics.contains(stamp.instr);
  const int team = team_size(access.space == MemorySpace::DDR);
  uint32_t fresh = 0;
  bool has_repeats = false;
  for (int64_t lane = 0, rows = span.rows; lane < rows; ++lane) {
    if (span.row_active != nullptr && span.row_active[lane] == 0) continue;
    const Place place = start + (span.row_offsets != nullptr ? span.row_offsets[lane] : lane * span.pitch);
    const auto thread = static_cast<int16_t>(first_thread + lane);
    Sighting& seen = slots[slot_of(place, size_log)];
    if (seen.place != place && seen.is_ticket) {
      displaced_tickets_[seen.place] = seen;
      seen.is_ticket = false;
    }
    seen.is_ticket |= is_ticket;
    const bool is_known = seen.place == place && seen.time == time;
    if (is_known && !waits && (seen.by_several || seen.thread == thread)) {
      seen.thread = thread;
      has_repeats = true;
      continue;
    }
    const bool by_several = is_known && (seen.by_several || (seen.thread ^ thread) >= team);
    seen = {place, time, thread, by_several, seen.is_ticket};
    fresh |= 1U << lane;
  }
  if (!has_repeats) return &access;
  if (fresh == 0) return nullptr;
  for (int lane = 0; lane < kWarpSize; ++lane) fresh_lanes_[lane] = (fresh >> lane) & 1U;
  fresh_ = access;
  fresh_.span.row_active = fresh_lanes_.data();
  return &fresh_;
}

const Sightings::Sighting* Sightings::latest_ticket(Place place, int size_log) const {
  if (atomics_.empty()) return nullptr;
  const Sighting& seen = atomics_[slot_of(place, size_log)];
  if (seen.place == place && seen.is_ticket) return &seen;
  const auto displaced = displaced_tickets_.find(place);
  return displaced != displaced_tickets_.end() ? &displaced->second : nullptr;
}

}  // namespace pypto::check
