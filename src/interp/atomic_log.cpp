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

constexpr int kEntriesFetchedAhead = 12;
constexpr auto kLaneNumbers = [] {
  std::array<int32_t, kWarpSize> numbers{};
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}();

int64_t bytes_of(const Entry& entry) { return kWarpSize * width(entry.dtype); }
bool is_whole_run(const Entry& entry) { return entry.count == 0 && entry.lanes == ~0U; }

bool continues(const Entry& last, const Entry& next) {
  return is_whole_run(next) && next.start == last.start + bytes_of(last) && next.kind == last.kind &&
         next.dtype == last.dtype;
}

void prefetch(const Entry& entry) {
  for (int64_t at = 0; entry.count == 0 && at < bytes_of(entry); at += 64)
    __builtin_prefetch(entry.start + at, 1);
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
    const LaneKernel* const kernel = is_whole_run(entry) ? combine : nullptr;
    end = first + 1;
    while (kernel != nullptr && end < size && continues(entries[end - 1], entries[end])) ++end;
    for (; fetched < std::min(size, end + kEntriesFetchedAhead); ++fetched) prefetch(entries[fetched]);

    const int64_t count = int64_t{kWarpSize} * (end - first);
    const int64_t element = width(entry.dtype);
    lock.hold(entry.start, (entry.count == 0 ? count : entry.count) * element);
    if (kernel != nullptr) {
      (*kernel)(entry.start, entry.start, operands, nullptr, count);
    } else {
      const int32_t* const offsets = entry.count == 0 ? kLaneNumbers.data() : log->offsets[first].data();
      update_exclusively(
          Updates<int32_t>{entry.kind, entry.dtype, entry.lanes, entry.start, offsets, operands});
    }
    operands += count * element;
  }
}

}  // namespace pypto
