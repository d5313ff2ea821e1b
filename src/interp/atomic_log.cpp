#include "interp/atomic_log.h"

#include <bit>
#include <numeric>
#include <utility>

#include "numeric/kernels.h"
#include "ops/simt/updates.h"
#include "support/address_lock.h"

namespace pypto {
namespace {

using Entry = AtomicLog::Entry;

constexpr int64_t kLineBytes = 64;
constexpr int32_t kBytesFetchedAhead = 1536;
constexpr int64_t kMostBytesFetched = 4 * kKiB;  // of one run
constexpr auto kLaneNumbers = [] {
  std::array<int32_t, kWarpSize> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

int64_t operand_bytes_of(const Entry* entry) { return entry[1].first_operand - entry->first_operand; }

void prefetch(const Entry* entry) {
  if (entry->count != 0) return;
  AddressLock::prefetch(entry->start);
  const int64_t bytes = std::min(operand_bytes_of(entry), kMostBytesFetched);
  for (int64_t at = 0; at < bytes; at += kLineBytes) prefetch_for_writing(entry->start + at);
}

// The bytes from the first active lane to the last, of an entry whose lanes' elements follow each other.
std::pair<int64_t, int64_t> active_part(const Entry* entry) {
  if (entry->lanes == 0) return {0, operand_bytes_of(entry)};
  const int before = std::countr_zero(entry->lanes);
  return {before * width(entry->dtype), (std::bit_width(entry->lanes) - before) * width(entry->dtype)};
}

bool has_gaps(const Entry& entry) {
  return entry.count != 0 || ((entry.lanes + (entry.lanes & -entry.lanes)) & entry.lanes) != 0;
}

}  // namespace

void AtomicLog::apply(AtomicLog* log) noexcept {
  const Entry* const first = log->entries.data();
  const Entry* const end = first + log->size;
  log->entries[std::exchange(log->size, 0)].first_operand = std::exchange(log->operand_bytes, 0);
  log->end_of_run = nullptr;
  AddressLock lock;
  const LaneKernel* combine = nullptr;
  for (const Entry *entry = first, *fetched = first; entry != end; ++entry) {
    if (entry == first || entry->kind != entry[-1].kind || entry->dtype != entry[-1].dtype)
      combine = combining_kernel(entry->kind, entry->dtype);
    for (; fetched != end && fetched->first_operand < entry[1].first_operand + kBytesFetchedAhead; ++fetched)
      prefetch(fetched);
    const Byte* const operands = log->operands.data() + entry->first_operand;
    const auto [before, bytes] =
        entry->count == 0 ? active_part(entry) : std::pair(int64_t{0}, entry->count * width(entry->dtype));
    Byte* const start = entry->start + before;
    lock.hold(start, bytes);
    if (combine != nullptr && !has_gaps(*entry)) {
      (*combine)(start, start, operands + before, nullptr, bytes / width(entry->dtype));
    } else {
      const int32_t* const offsets =
          entry->count == 0 ? kLaneNumbers.data() : log->offsets[entry - first].data();
      update_exclusively(
          Updates<int32_t>{entry->kind, entry->dtype, entry->lanes, entry->start, offsets, operands});
    }
  }
}

}  // namespace pypto
