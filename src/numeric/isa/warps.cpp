#include "numeric/warps.h"

namespace pypto {
namespace {

// The loops here are written without branches, and in lanes of one width, so that they vectorise.
[[gnu::always_inline]] inline int64_t all_ones_if_selected(uint64_t lanes, uint64_t lane) {
  return -static_cast<int64_t>((lanes >> lane) & 1U);
}

OffsetRange survey(const int64_t* offsets, uint32_t lanes) {
  const int64_t first = offsets[__builtin_ctz(lanes)];
  if (lanes == ~0U && first < kFarAway) {
    int64_t differences = 0;
    for (int64_t lane = 0; lane < kWarpSize; ++lane) differences |= offsets[lane] ^ (first + lane);
    if (differences == 0) return {first, first + kWarpSize - 1, true};
  }
  int64_t lowest = first;
  int64_t highest = first;
  for (uint64_t lane = 0; lane < kWarpSize; ++lane) {
    const int64_t offset = first ^ ((offsets[lane] ^ first) & all_ones_if_selected(lanes, lane));
    lowest = offset < lowest ? offset : lowest;
    highest = offset > highest ? offset : highest;
  }
  return {lowest, highest, false};
}

uint32_t count(int64_t* counters, const int64_t* from, const int64_t* stops, const int64_t* steps,
               bool advance, uint32_t lanes) {
  int64_t moved[kWarpSize];
  uint64_t trips = 0;
  const int64_t advancing = advance ? -1 : 0;
  for (uint64_t lane = 0; lane < kWarpSize; ++lane) {
    const int64_t last = from[lane];
    const int64_t step = steps[lane];
    const auto next =
        static_cast<int64_t>(static_cast<uint64_t>(last) + static_cast<uint64_t>(step & advancing));
    const bool rises = (step > 0) & (next < stops[lane]) & (next >= last);
    const bool falls = (step < 0) & (next > stops[lane]) & (next <= last);
    const int64_t trip = (rises | falls) ? all_ones_if_selected(lanes, lane) : 0;
    moved[lane] = (next & trip) | (counters[lane] & ~trip);
    trips |= static_cast<uint64_t>(trip & 1) << lane;
  }
  std::memcpy(counters, moved, sizeof(moved));
  return static_cast<uint32_t>(trips);
}

template <class T, class Index>
void blend(Byte* to, const Byte* from, Index lanes) {
  T blended[kWarpSize];
  for (Index lane = 0; lane < kWarpSize; ++lane) {
    const auto taken = static_cast<T>(-((lanes >> lane) & 1U));
    blended[lane] = static_cast<T>((load<T>(from, lane) & taken) | (load<T>(to, lane) & ~taken));
  }
  std::memcpy(to, blended, sizeof(blended));
}

void assign(Byte* to, const Byte* from, int64_t width, uint32_t lanes) {
  if (width == 8) blend<uint64_t, uint64_t>(to, from, lanes);
  else if (width == 4) blend<uint32_t>(to, from, lanes);
  else if (width == 2) blend<uint16_t>(to, from, lanes);
  else blend<uint8_t>(to, from, lanes);
}

constexpr WarpKernels kKernels{survey, count, assign};
const bool kProvided = PerIsa<WarpKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
