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
constexpr int kEntriesFetchedAhead = 12;
constexpr auto kLaneNumbers = [] {
  std::array<int32_t, kWarpSize> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

int64_t bytes_of(const Entry& entry) { return kWarpSize * width(entry.dtype); }

// Its elements follow each other without a gap.
bool is_run(const Entry& entry) {
  return entry.count == 0 && ((entry.lanes + (entry.lanes & -entry.lanes)) & entry.lanes) == 0;
}

bool continues(const Entry& last, const Entry& next) {
  return (last.lanes >> (kWarpSize - 1) & next.lanes) != 0 && next.start == last.start + bytes_of(last) &&
         is_run(next) && next.kind == last.kind && next.dtype == last.dtype;
}

// In a run, the lock is fetched with the first entry.
void prefetch(const Entry& entry, bool is_first) {
  if (entry.count != 0) return;
  if (is_first) AddressLock::prefetch(entry.start);
  for (int64_t at = 0; at < bytes_of(entry); at += kLineBytes) prefetch_for_writing(entry.start + at);
}

}  // namespace

void AtomicLog::apply(AtomicLog* log) noexcept {
  const Entry* const entries = log->entries.data();
  const int size = std::exchange(log->size, 0);
  log->operand_bytes = 0;
  const Byte* operands = log->operands.data();
  AddressLock lock;
  const LaneKernel* combine = nullptr;
  for (int first = 0, end = 0, fetched = 0; first < size; first = end) {
    const Entry& entry = entries[first];
    if (first == 0 || entry.kind != entries[first - 1].kind || entry.dtype != entries[first - 1].dtype)
      combine = combining_kernel(entry.kind, entry.dtype);
    const LaneKernel* const kernel = is_run(entry) ? combine : nullptr;
    end = first + 1;
    while (kernel != nullptr && end < size && continues(entries[end - 1], entries[end])) ++end;
    for (fetched = std::max(fetched, first + 1); fetched < std::min(size, end + kEntriesFetchedAhead);
         ++fetched) {
      const Entry& last = entries[fetched - 1];
      prefetch(entries[fetched], entries[fetched].start != last.start + bytes_of(last));
    }

    const int64_t element = width(entry.dtype);
    const int64_t lanes = int64_t{kWarpSize} * (end - first);
    const int64_t before = std::countr_zero(entry.lanes);
    const int64_t count = lanes - before - std::countl_zero(entries[end - 1].lanes);
    Byte* const start = entry.start + before * element;
    if (entry.count == 0) lock.hold(start, count * element);
    else lock.hold(entry.start, entry.count * element);
    if (kernel != nullptr) {
      (*kernel)(start, start, operands + before * element, nullptr, count);
    } else {
      const int32_t* const offsets = entry.count == 0 ? kLaneNumbers.data() : log->offsets[first].data();
      update_exclusively(
          Updates<int32_t>{entry.kind, entry.dtype, entry.lanes, entry.start, offsets, operands});
    }
    operands += lanes * element;
  }
}

}  // namespace pypto
