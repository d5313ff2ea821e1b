#include "numeric/streaming.h"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

namespace pypto {
namespace {

constexpr int64_t kLineBytes = 64;
constexpr int64_t kBytesAhead = 2 * kKiB;

void copy_line(Byte* to, const Byte* from) {
#if defined(__AVX2__)
  // GCC would copy 16 bytes at a time.
  for (int i = 0; i < 2; ++i) store(to, i, load<__m256i>(from, i));
#else
  std::memcpy(to, from, kLineBytes);
#endif
}

// Of less than twice as many bytes.
template <int64_t Piece = kLineBytes / 2>
void copy_short(Byte* to, const Byte* from, int64_t bytes) {
  if (bytes >= Piece) {
    std::memcpy(to, from, Piece);
    std::memcpy(to + bytes - Piece, from + bytes - Piece, Piece);
  } else if constexpr (Piece > 1) {
    copy_short<Piece / 2>(to, from, bytes);
  }
}

void stream_line(Byte* to, const Byte* from) {
#if defined(__AVX512F__)
  _mm512_stream_si512(reinterpret_cast<__m512i*>(to), load<__m512i>(from));
#elif defined(__AVX2__)
  for (int i = 0; i < 2; ++i) _mm256_stream_si256(reinterpret_cast<__m256i*>(to) + i, load<__m256i>(from, i));
#elif defined(__SSE2__)
  for (int i = 0; i < 4; ++i) _mm_stream_si128(reinterpret_cast<__m128i*>(to) + i, load<__m128i>(from, i));
#else
  std::memcpy(to, from, kLineBytes);
#endif
}

void publish() {
#if defined(__SSE2__)
  _mm_sfence();
#endif
}

void copy_rows(Byte* to, int64_t to_pitch, const Byte* from, int64_t from_pitch, int64_t rows,
               int64_t bytes) {
  for (int64_t row = 0; row < rows; ++row, to += to_pitch, from += from_pitch) {
    const auto head = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(to) % kLineBytes);
    int64_t done = head < bytes ? head : bytes;
    copy_short(to, from, done);
    for (; done + kLineBytes <= bytes; done += kLineBytes) stream_line(to + done, from + done);
    copy_short(to + done, from + done, bytes - done);
  }
}

void copy_cached_rows(Byte* to, int64_t to_pitch, const Byte* from, int64_t from_pitch, int64_t rows,
                      int64_t bytes, bool is_load) {
  if (to_pitch == bytes && from_pitch == bytes) {
    std::memcpy(to, from, bytes * rows);
    return;
  }
  if (bytes > kBytesAhead || rows == 1) {
    for (int64_t row = 0; row < rows; ++row) std::memcpy(to + row * to_pitch, from + row * from_pitch, bytes);
    return;
  }
  // The CPU's prefetcher would have to find each row anew.
  const int64_t ahead = kBytesAhead / (bytes > kLineBytes ? bytes : kLineBytes);
  const int64_t last = bytes - kLineBytes;
  const Byte* const distant = is_load ? from : to;
  const int64_t pitch = is_load ? from_pitch : to_pitch;
  for (int64_t row = 0; row < rows; ++row, to += to_pitch, from += from_pitch) {
    const Byte* const later = distant + (row + ahead < rows ? row + ahead : rows - 1) * pitch;
    __builtin_prefetch(later + bytes - 1);
    if (last < 0) {
      copy_short(to, from, bytes);
      continue;
    }
    for (int64_t at = 0; at < last; at += kLineBytes) {
      __builtin_prefetch(later + at);
      copy_line(to + at, from + at);
    }
    __builtin_prefetch(later + last);
    copy_line(to + last, from + last);
  }
}

constexpr StreamingKernels kKernels{copy_rows, publish, copy_cached_rows};
const bool kProvided = PerIsa<StreamingKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
