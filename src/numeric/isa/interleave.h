// Compiler vectors of any width, and the two shuffles that trees and transposes are made of.
#pragma once

#include <utility>

#include "numeric/lane.h"
#include "numeric/widths.h"
#include "support/bytes.h"

namespace pypto {
inline namespace PYPTO_ISA {

#if defined(__AVX512F__)
constexpr int64_t kNativeBytes = 64;
#elif defined(__AVX2__)
constexpr int64_t kNativeBytes = 32;
#else
constexpr int64_t kNativeBytes = 16;
#endif

template <class T, int64_t Bytes>
struct PackedOf {
  typedef T Type __attribute__((vector_size(Bytes)));  // NOLINT(modernize-use-using): g++ needs a typedef
};
template <class T, int64_t Bytes = kNativeBytes>
using Packed = typename PackedOf<T, Bytes>::Type;

template <class V>
constexpr size_t kLanesOf = sizeof(V) / sizeof(std::declval<V>()[0]);

// The even lanes (`Odd` = 0) or the odd lanes of `a`, then those of `b`.
template <size_t Odd, class V>
PYPTO_INLINE V alternate_lanes(V a, V b) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return __builtin_shufflevector(a, b, (2 * I + Odd)...);
  }(std::make_index_sequence<kLanesOf<V>>{});
}

// The lower halves (`Upper` = 0) or the upper halves of `a` and `b`, lane by lane in turn.
template <size_t Upper, class V>
PYPTO_INLINE V interleave_lanes(V a, V b) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return __builtin_shufflevector(a, b, (I / 2 + Upper * kLanesOf<V> / 2 + I % 2 * kLanesOf<V>)...);
  }(std::make_index_sequence<kLanesOf<V>>{});
}

// Transposes the matrix of `Rows` rows that `Count` vectors hold. Interleaving its two halves rotates the
// bits of each element's index by one place, and a row number's bits must go all the way round.
template <int64_t Rows, int64_t Count, class V>
PYPTO_INLINE void transpose_vectors(Byte* out, int64_t out_pitch, const Byte* in, int64_t in_pitch) {
  V now[Count];
  V next[Count];
#pragma GCC unroll 16
  for (int64_t i = 0; i < Count; ++i) now[i] = load<V>(in + i * in_pitch);
#pragma GCC unroll 6
  for (int bit = 0; bit < __builtin_ctz(Rows); ++bit) {
#pragma GCC unroll 8
    for (int64_t i = 0; i < Count / 2; ++i) {
      next[2 * i] = interleave_lanes<0>(now[i], now[i + Count / 2]);
      next[2 * i + 1] = interleave_lanes<1>(now[i], now[i + Count / 2]);
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < Count; ++i) now[i] = next[i];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < Count; ++i) store(out + i * out_pitch, 0, now[i]);
}

}  // namespace PYPTO_ISA
}  // namespace pypto
