#include "ops/simt/updates.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "analysis/scalar_function.h"
#include "numeric/lane_function.h"
#include "ops/prelude.h"
#include "support/address_lock.h"

namespace pypto {
namespace {

// Elements that lie this close are locked at once, and others one by one.
constexpr int64_t kMaxLockedBytes = 8 * kKiB;

// Replaces each lane's element by `next(old, lane)`. `Bits` is the unsigned type of its width.
template <class Bits, class Offset, class Next>
void update_each(const Updates<Offset> updates, bool is_shared, const Next next) {
  const auto element_of = [&](int lane) {
    return updates.start + updates.offsets[lane] * int64_t{sizeof(Bits)};
  };
  if (!is_shared && updates.lanes == ~0U && updates.previous == nullptr) {
#pragma GCC unroll 4
    for (int lane = 0; lane < kWarpSize; ++lane)
      store(element_of(lane), 0, next(load<Bits>(element_of(lane)), lane));
    return;
  }
  AddressLock lock(AddressLock::Waiting::BacksOff);
  bool locks_each = false;
  if (is_shared && updates.count <= kMaxLockedBytes / int64_t{sizeof(Bits)} / 2) {
    lock.hold(updates.start, updates.count * int64_t{sizeof(Bits)});
  } else if (is_shared) {
    Byte* lowest = element_of(std::countr_zero(updates.lanes));
    Byte* highest = lowest;
    for_each_lane(updates.lanes, [&](int lane) {
      lowest = std::min(lowest, element_of(lane));
      highest = std::max(highest, element_of(lane));
      __builtin_prefetch(element_of(lane));
    });
    locks_each = highest - lowest > kMaxLockedBytes;
    if (!locks_each) lock.hold(lowest, highest - lowest + 1);
  }
  for_each_lane(updates.lanes, [&](int lane) {
    if (locks_each) lock.hold(element_of(lane), 1);
    auto* const element = reinterpret_cast<Bits*>(element_of(lane));
    const Bits old = __atomic_load_n(element, __ATOMIC_ACQUIRE);
    // Polling must not undo the plain store that it waits for.
    if (const Bits wanted = next(old, lane); wanted != old)
      __atomic_store_n(element, wanted, __ATOMIC_RELEASE);
    if (updates.previous != nullptr) store(updates.previous, lane, old);
  });
}

template <class Bits, class Offset>
void update_as(const Updates<Offset>& updates, bool is_shared) {
  const Byte* const operands = updates.operands;
  const auto with = [&](auto combine) {
    update_each<Bits>(updates, is_shared, [=](Bits old, int lane) {
      return static_cast<Bits>(combine(old, load<Bits>(operands, lane)));
    });
  };
  if constexpr (sizeof(Bits) == sizeof(float)) {
    if (updates.dtype == DType::Fp32 && updates.kind == AtomicKind::Add) {
      return with([](Bits old, Bits operand) {
        Lane<float> sum = std::bit_cast<float>(old) + std::bit_cast<float>(operand);
        if (std::isnan(sum.value)) [[unlikely]]
          sum = canonical_nan(sum);
        return std::bit_cast<Bits>(sum.value);
      });
    }
  }
  if (is_float(updates.dtype) && updates.kind <= AtomicKind::Min) {
    return with([combine = combining_kernel(updates.kind, updates.dtype)->single](Bits old, Bits operand) {
      combine(&old, &old, &operand, &operand, 1);
      return old;
    });
  }
  // Flipping the sign bit makes signed integers compare as unsigned ones.
  const Bits sign = is_signed(updates.dtype) ? Bits{1} << (8 * sizeof(Bits) - 1) : 0;
  switch (updates.kind) {
    case AtomicKind::Add: return with([](Bits old, Bits operand) { return old + operand; });
    case AtomicKind::Sub: return with([](Bits old, Bits operand) { return old - operand; });
    case AtomicKind::Max:
      return with([=](Bits old, Bits operand) { return (old ^ sign) < (operand ^ sign) ? operand : old; });
    case AtomicKind::Min:
      return with([=](Bits old, Bits operand) { return (old ^ sign) > (operand ^ sign) ? operand : old; });
    case AtomicKind::Exch: return with([](Bits /*old*/, Bits operand) { return operand; });
    case AtomicKind::And: return with([](Bits old, Bits operand) { return old & operand; });
    case AtomicKind::Or: return with([](Bits old, Bits operand) { return old | operand; });
    case AtomicKind::Xor: return with([](Bits old, Bits operand) { return old ^ operand; });
    case AtomicKind::Inc: return with([](Bits old, Bits limit) { return old >= limit ? 0 : old + 1; });
    case AtomicKind::Dec:
      return with([](Bits old, Bits limit) { return old == 0 || old > limit ? limit : old - 1; });
    case AtomicKind::Cas: break;
  }
  update_each<Bits>(updates, is_shared, [=, compares = updates.compares](Bits old, int lane) {
    return old == load<Bits>(compares, lane) ? load<Bits>(operands, lane) : old;
  });
}

template <class Offset>
void update_by_width(const Updates<Offset>& updates, bool is_shared) {
  if (width(updates.dtype) == 2) update_as<uint16_t>(updates, is_shared);
  else if (width(updates.dtype) == 4) update_as<uint32_t>(updates, is_shared);
  else update_as<uint64_t>(updates, is_shared);
}

}  // namespace

const LaneKernel* combining_kernel(AtomicKind kind, DType dtype) {
  static const auto kKernels = [] {
    using enum ScalarFunction;
    constexpr std::pair<AtomicKind, ScalarFunction> kFunctions[] = {
        {AtomicKind::Add, Add},     {AtomicKind::Sub, Subtract}, {AtomicKind::Max, Maximum},
        {AtomicKind::Min, Minimum}, {AtomicKind::And, And},      {AtomicKind::Or, Or},
        {AtomicKind::Xor, Xor}};
    std::array<std::array<const LaneKernel*, kScalarDTypeCount>, static_cast<size_t>(AtomicKind::Dec) + 1>
        kernels{};
    for (const auto& [each, function] : kFunctions) {
      for (size_t type = 0; type < kScalarDTypeCount; ++type)
        kernels[static_cast<size_t>(each)][type] =
            find_lane_kernel(scalar_op(function).lanes, static_cast<DType>(type));
    }
    return kernels;
  }();
  return kKernels[static_cast<size_t>(kind)][static_cast<size_t>(dtype)];
}

void update_exclusively(const Updates<int64_t>& updates) { update_by_width(updates, false); }
void update_exclusively(const Updates<int32_t>& updates) { update_by_width(updates, false); }
void update_shared(const Updates<int64_t>& updates) { update_by_width(updates, true); }
void update_shared(const Updates<int32_t>& updates) noexcept { update_by_width(updates, true); }

}  // namespace pypto
