#include "ops/tile/stages.h"

#include <cmath>

#include "machine/attention.h"

namespace pypto::tiles {
namespace {

// A quick test, which nearly all data passes, of whether it fits FP16 and so any 16-bit float.
bool fits_halves(const Byte* in, int64_t count) {
  constexpr uint32_t kSign = 0x80000000;
  // Adding this carries into the sign of each magnitude from 65504 on.
  constexpr uint32_t kRoom = kSign - 0x477FE000;
  constexpr int64_t kGroup = 64;  // a loop of known length is vectorised
  const auto carry = [=](int64_t i) { return (load<uint32_t>(in, i) & ~kSign) + kRoom; };
  uint32_t sums = 0;
  int64_t first = 0;
  for (; first + kGroup <= count; first += kGroup) {
    for (int64_t i = 0; i < kGroup; ++i) sums |= carry(first + i);
  }
  for (; first < count; ++first) sums |= carry(first);
  return (sums & kSign) == 0;
}

// Whether the device saturates these is not documented.
void check_overflow(const Exec& x, Cast cast, const Byte* in, int64_t count) {
  if (cast.from != DType::Fp32 || !is_float(cast.to) || cast.to == DType::Fp32) return;
  if (kHalves.contains(cast.to) && fits_halves(in, count)) return;
  const int64_t size = width(cast.to);
  std::vector<Byte> plain(count * size);
  std::vector<Byte> saturated(count * size);
  cast_array({cast.from, cast.to, cast.rounding, Overflow::Plain}, plain.data(), in, count);
  cast_array({cast.from, cast.to, cast.rounding, Overflow::Saturate}, saturated.data(), in, count);
  if (plain == saturated) return;
  for (int64_t i = 0; i < count; ++i) {
    if (!std::isfinite(load<float>(in, i)) || std::memcmp(&plain[i * size], &saturated[i * size], size) == 0)
      continue;
    if (may_be_garbage(x)) return;
    return x.report(
        Severity::Warning, "lossy-conversion",
        {"a finite value overflows ", cast.to, "; whether the device saturates it is not documented"},
        {"clamp the values first, with pl.minimum and pl.maximum"});
  }
}

bool divides(const LaneKernel& kernel) {
  return &kernel == find_lane_kernel("div", kernel.dtype) ||
         &kernel == find_lane_kernel("remainder", kernel.dtype);
}

void check_divisors(const Exec& x, const LaneKernel& kernel, const Byte* divisors, int64_t count) {
  if (!is_integer(kernel.dtype) || !divides(kernel)) return;
  constexpr uint64_t kZero = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (std::memcmp(divisors + i * width(kernel.dtype), &kZero, width(kernel.dtype)) != 0) continue;
    if (may_be_garbage(x)) return;
    return x.report(Severity::Error, "division-by-zero", {x.op(), " divides an integer by zero"},
                    {"narrow the valid shape of ", x.name_of(0), ", or replace the zeros first"});
  }
}

}  // namespace

Cast under_control(Cast cast, const ControlState& control) {
  if (kFloat8s.contains(cast.to)) {
    cast.overflow = cast_overflow(control, cast.from, cast.to, true);
  } else if (cast.from == DType::Fp32 && kHalves.contains(cast.to) &&
             saturates(control, SaturationFlagMode::FLOAT)) {
    cast.overflow = Overflow::Saturate;
  }
  return cast;
}

ControlledStage::ControlledStage(const Exec& x, const Formula::Stage& stage)
    : checked_((stage.lanes == nullptr || is_integer(stage.lanes->dtype)) && x.checking() ? &x : nullptr) {
  if (stage.lanes != nullptr) lanes_ = controlled(*stage.lanes, *x.control);
  else cast_ = under_control(stage.cast, *x.control);
}

void ControlledStage::check(const Byte* a, const Byte* b, int64_t count) const {
  if (lanes_.kernel != nullptr) check_divisors(*checked_, *lanes_.kernel, b, count);
  else check_overflow(*checked_, cast_, a, count);
}

}  // namespace pypto::tiles
