// Compiler vectors of any width, and the two shuffles that trees and transposes are made of.
#pragma once

#include <utility>

#include "numeric/lane.h"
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

// Calls `visit` with a value of the unsigned type that is `bytes` wide.
template <class Visit>
PYPTO_INLINE void with_unsigned(int64_t bytes, const Visit& visit) {
  if (bytes == 1) visit(uint8_t{});
  else if (bytes == 2) visit(uint16_t{});
  else if (bytes == 4) visit(uint32_t{});
  else visit(uint64_t{});
}

}  // namespace PYPTO_ISA
}  // namespace pypto
