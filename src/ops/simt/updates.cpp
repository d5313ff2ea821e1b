#include "ops/simt/updates.h"

#include <bit>

#include "analysis/scalar_function.h"
#include "numeric/lane_function.h"
#include "ops/prelude.h"

namespace pypto {
namespace {

// Replaces each lane's element by `next(old, lane)`. `Bits` is the unsigned type of its width.
template <class Bits, class Offset, class Next>
void update_each(const Updates<Offset> updates, AddressLock* lock, const Next& next) {
  const auto update = [&](int lane) __attribute__((always_inline)) {
    Byte* const bytes = updates.start + updates.offsets[lane] * int64_t{sizeof(Bits)};
    if (lock != nullptr) lock->hold(bytes, sizeof(Bits));
    auto* const element = reinterpret_cast<Bits*>(bytes);
    const Bits old = __atomic_load_n(element, __ATOMIC_ACQUIRE);
    // Polling must not undo the plain store that it waits for.
    if (const Bits wanted = next(old, lane); wanted != old)
      __atomic_store_n(element, wanted, __ATOMIC_RELEASE);
    if (updates.previous != nullptr) store(updates.previous, lane, old);
  };
  if (updates.lanes != ~0U) return for_each_lane(updates.lanes, update);
  for (int lane = 0; lane < kWarpSize; ++lane) update(lane);
}

template <class Bits, class Offset>
void update_as(const Updates<Offset>& updates, AddressLock* lock) {
  const Byte* const operands = updates.operands;
  const auto with = [&](auto combine) {
    update_each<Bits>(updates, lock, [=](Bits old, int lane) {
      return static_cast<Bits>(combine(old, load<Bits>(operands, lane)));
    });
  };
  if constexpr (sizeof(Bits) == sizeof(float)) {
    if (updates.dtype == DType::Fp32 && updates.kind == AtomicKind::Add) {
      return with([](Bits old, Bits operand) {
        const Lane<float> sum = std::bit_cast<float>(old) + std::bit_cast<float>(operand);
        return std::bit_cast<Bits>(canonical_nan(sum).value);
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
  update_each<Bits>(updates, lock, [=, compares = updates.compares](Bits old, int lane) {
    return old == load<Bits>(compares, lane) ? load<Bits>(operands, lane) : old;
  });
}

template <class Offset>
void update_by_width(const Updates<Offset>& updates, AddressLock* lock) {
  if (width(updates.dtype) == 2) update_as<uint16_t>(updates, lock);
  else if (width(updates.dtype) == 4) update_as<uint32_t>(updates, lock);
  else update_as<uint64_t>(updates, lock);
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

void apply_updates(const Updates<int64_t>& updates, AddressLock* lock) { update_by_width(updates, lock); }
void apply_updates(const Updates<int32_t>& updates, AddressLock* lock) { update_by_width(updates, lock); }

}  // namespace pypto
