#include "numeric/warps.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "numeric/isa/lane_loops.h"

namespace pypto {
namespace {

// The loops here are written without branches, and in lanes of one width, so that they vectorise.
[[gnu::always_inline]] inline int64_t all_ones_if_selected(uint64_t lanes, uint64_t lane) {
  return -static_cast<int64_t>((lanes >> lane) & 1U);
}

bool is_one_run(const int64_t* offsets, uint32_t lanes) {
  const int64_t first = offsets[0];
  if (lanes == 1) return true;
  if ((lanes & (lanes + 1)) != 0 || first >= kFarAway || offsets[1] != first + 1) return false;
  int64_t differences = 0;
  if (lanes == ~0U) {
    for (int64_t lane = 0; lane < kWarpSize; ++lane) differences |= offsets[lane] ^ (first + lane);
  } else {
    for (uint64_t lane = 0; lane < kWarpSize; ++lane)
      differences |=
          (offsets[lane] ^ (first + static_cast<int64_t>(lane))) & all_ones_if_selected(lanes, lane);
  }
  return differences == 0;
}

OffsetRange survey(const int64_t* offsets, uint32_t lanes) {
  const int64_t first = offsets[__builtin_ctz(lanes)];
  if (is_one_run(offsets, lanes)) return {first, offsets[kWarpSize - 1 - __builtin_clz(lanes)], true};
  int64_t lowest = first;
  int64_t highest = first;
  for (uint64_t lane = 0; lane < kWarpSize; ++lane) {
    const int64_t offset = first ^ ((offsets[lane] ^ first) & all_ones_if_selected(lanes, lane));
    lowest = offset < lowest ? offset : lowest;
    highest = offset > highest ? offset : highest;
  }
  return {lowest, highest, false};
}

void list_rows(int64_t* __restrict distances, Byte* __restrict selected, const int64_t* offsets,
               int64_t lowest, int64_t width, uint32_t lanes) {
  const int shift = __builtin_ctzll(width);
  for (uint64_t lane = 0; lane < kWarpSize; ++lane) {
    const uint64_t distance = static_cast<uint64_t>(offsets[lane]) - static_cast<uint64_t>(lowest);
    distances[lane] = static_cast<int64_t>(distance << shift) & all_ones_if_selected(lanes, lane);
  }
  for (uint32_t lane = 0; lane < kWarpSize; ++lane) selected[lane] = (lanes >> lane) & 1U;
}

// The usual trip: all lanes go up, far from wrapping, and none reaches its stop.
bool all_advance(int64_t* __restrict counters, const int64_t* stops, const int64_t* steps) {
  const auto sum = [&](int lane) {
    return static_cast<uint64_t>(counters[lane]) + static_cast<uint64_t>(steps[lane]);
  };
  uint64_t signs = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const auto stop = static_cast<uint64_t>(stops[lane]);
    signs |= counters[lane] | steps[lane] | (static_cast<uint64_t>(steps[lane]) - 1) | stop | sum(lane) |
             ~(sum(lane) - stop);
  }
  if (signs >> 63 != 0) return false;
  for (int lane = 0; lane < kWarpSize; ++lane) counters[lane] = static_cast<int64_t>(sum(lane));
  return true;
}

uint32_t count(int64_t* counters, const int64_t* from, const int64_t* stops, const int64_t* steps,
               bool advance, uint32_t lanes) {
  if (advance && lanes == ~0U && all_advance(counters, stops, steps)) return lanes;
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

template <class T>
void copy(void* out, const void* in, const void* /*b*/, const void* /*c*/, int64_t /*count*/) {
  PYPTO_INDEPENDENT_ITERATIONS
  for (int lane = 0; lane < kWarpSize; ++lane) store(out, lane, load<T>(in, lane));
}

template <class T>
void spread(void* out, const void* in, const void* /*b*/, const void* /*c*/, int64_t /*count*/) {
  const T value = load<T>(in);
  for (int lane = 0; lane < kWarpSize; ++lane) store(out, lane, value);
}

template <class T>
void shuffle(void* out, const void* in, const void* sources, const void* /*c*/, int64_t /*count*/) {
#if defined(__AVX2__)
  if constexpr (sizeof(T) == 4) {
    for (int quarter = 0; quarter < 4; ++quarter) {
      const auto source = load<__m256i>(sources, quarter);
      const auto from = [&](int other) { return _mm256_permutevar8x32_ps(load<__m256>(in, other), source); };
      const __m256 is_odd = _mm256_castsi256_ps(_mm256_slli_epi32(source, 28));
      const __m256 is_upper = _mm256_castsi256_ps(_mm256_slli_epi32(source, 27));
      store(out, quarter,
            _mm256_blendv_ps(_mm256_blendv_ps(from(0), from(1), is_odd),
                             _mm256_blendv_ps(from(2), from(3), is_odd), is_upper));
    }
    return;
  }
#endif
  for (int lane = 0; lane < kWarpSize; ++lane)
    store(out, lane, load<T>(in, load<int32_t>(sources, lane) & (kWarpSize - 1)));
}

constexpr WarpKernels kKernels{is_one_run,
                               survey,
                               list_rows,
                               count,
                               assign,
                               {copy<uint8_t>, copy<uint16_t>, copy<uint32_t>, copy<uint64_t>},
                               {spread<uint8_t>, spread<uint16_t>, spread<uint32_t>, spread<uint64_t>},
                               {shuffle<uint8_t>, shuffle<uint16_t>, shuffle<uint32_t>, shuffle<uint64_t>}};
const bool kProvided = PerIsa<WarpKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
