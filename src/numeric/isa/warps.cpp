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

// The lanes for which `of(lane)` has its highest bit set.
template <class T, class Of>
[[gnu::always_inline]] inline uint32_t sign_bits(const Of& of) {
  alignas(32) T values[kWarpSize];
  for (T lane = 0; lane < kWarpSize; ++lane) values[lane] = of(lane);
  uint32_t signs = 0;
#if defined(__AVX2__)
  constexpr int kPerVector = sizeof(__m256) / sizeof(T);
  for (int part = 0; part < kWarpSize / kPerVector; ++part) {
    const int bits = sizeof(T) == 4 ? _mm256_movemask_ps(load<__m256>(values, part))
                                    : _mm256_movemask_pd(load<__m256d>(values, part));
    signs |= static_cast<uint32_t>(bits) << (part * kPerVector);
  }
#else
  for (int lane = 0; lane < kWarpSize; ++lane)
    signs |= static_cast<uint32_t>(values[lane] >> (8 * sizeof(T) - 1)) << lane;
#endif
  return signs;
}

template <class T>
uint32_t outside(const T* indices, T bound) {
  using Bits = std::make_unsigned_t<T>;
  return sign_bits<Bits>([=](Bits lane) {
    const auto index = static_cast<Bits>(indices[lane]);
    return index | (static_cast<Bits>(bound) - 1 - index);
  });
}

bool is_one_run(const int64_t* offsets, uint32_t lanes) {
  const int64_t first = offsets[0];
  if (lanes == 1) return true;
  if ((lanes & (lanes + 1)) != 0 || first >= kFarAway || offsets[1] != first + 1) return false;
  const auto difference = [=](uint64_t lane) {
    return static_cast<uint64_t>(offsets[lane]) ^ (first + lane);
  };
  if (lanes != ~0U)
    return (sign_bits<uint64_t>([=](uint64_t lane) { return difference(lane) | -difference(lane); }) &
            lanes) == 0;
  uint64_t differences = 0;
  for (uint64_t lane = 0; lane < kWarpSize; ++lane) differences |= difference(lane);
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

template <class T, class Index>
void blend(Byte* to, const Byte* from, Index lanes) {
  T blended[kWarpSize];
  for (Index lane = 0; lane < kWarpSize; ++lane) {
    const auto taken = static_cast<T>(-((lanes >> lane) & 1U));
    blended[lane] = static_cast<T>((load<T>(from, lane) & taken) | (load<T>(to, lane) & ~taken));
  }
  std::memcpy(to, blended, sizeof(blended));
}

// Any loop: it may count down, or wrap.
uint32_t count_each(int64_t* counters, const int64_t* from, const int64_t* stops, const int64_t* steps,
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

// Nearly all loops count up through numbers that are not negative.
uint32_t count(int64_t* counters, const int64_t* from, const int64_t* stops, const int64_t* steps,
               bool advance, uint32_t lanes) {
  const uint64_t advancing = advance ? ~uint64_t{0} : 0;
  alignas(32) uint64_t next[kWarpSize];
  uint64_t unusual = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const auto step = static_cast<uint64_t>(steps[lane]);
    next[lane] = from[lane] + (step & advancing);
    unusual |= from[lane] | step | (step - 1) | stops[lane] | next[lane];
  }
  if (unusual >> 63 != 0) return count_each(counters, from, stops, steps, advance, lanes);
  const uint32_t trips = lanes & sign_bits<uint64_t>([&](uint64_t lane) { return next[lane] - stops[lane]; });
  if (trips == ~0U) {
    for (int lane = 0; lane < kWarpSize; ++lane) counters[lane] = static_cast<int64_t>(next[lane]);
  } else if (trips != 0) {
    blend<uint64_t, uint64_t>(reinterpret_cast<Byte*>(counters), reinterpret_cast<Byte*>(next), trips);
  }
  return trips;
}

// No CPU divides vectors of integers. Doubles hold these exactly, and round no quotient up to a whole number.
bool divide_small(int64_t* out, const int64_t* dividends, const int64_t* divisors, bool remainders) {
  uint64_t every_bit = 0;
  for (int lane = 0; lane < kWarpSize; ++lane)
    every_bit |= dividends[lane] | divisors[lane] | (static_cast<uint64_t>(divisors[lane]) - 1);
  if (every_bit >> 31 != 0) return false;
  int32_t results[kWarpSize];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const auto dividend = static_cast<int32_t>(dividends[lane]);
    const auto divisor = static_cast<int32_t>(divisors[lane]);
    const auto quotient = static_cast<int32_t>(static_cast<double>(dividend) / divisor);
    results[lane] = remainders ? dividend - quotient * divisor : quotient;
  }
  for (int lane = 0; lane < kWarpSize; ++lane) out[lane] = results[lane];
  return true;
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
                               outside<int32_t>,
                               outside<int64_t>,
                               survey,
                               list_rows,
                               count,
                               divide_small,
                               assign,
                               {copy<uint8_t>, copy<uint16_t>, copy<uint32_t>, copy<uint64_t>},
                               {spread<uint8_t>, spread<uint16_t>, spread<uint32_t>, spread<uint64_t>},
                               {shuffle<uint8_t>, shuffle<uint16_t>, shuffle<uint32_t>, shuffle<uint64_t>}};
const bool kProvided = PerIsa<WarpKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
