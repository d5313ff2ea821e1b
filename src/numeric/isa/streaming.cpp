#include "numeric/streaming.h"

#if defined(__SSE2__)
#include <immintrin.h>
#endif

namespace pypto {
namespace {

constexpr int64_t kLineBytes = 64;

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
    std::memcpy(to, from, done);
    for (; done + kLineBytes <= bytes; done += kLineBytes) stream_line(to + done, from + done);
    std::memcpy(to + done, from + done, bytes - done);
  }
}

constexpr StreamingKernels kKernels{copy_rows, publish};
const bool kProvided = PerIsa<StreamingKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
