#include "numeric/blocks.h"

#include <algorithm>

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "numeric/isa/interleave.h"

namespace pypto {
namespace {

// Both sides usually have a pitch that is a large power of two, whose lines compete for one set of the
// cache. A few lines at a time fill whole cache lines on both before they are evicted.
constexpr int64_t kLinesAtOnce = 8;
// Rows of a tile in GM are too short and too far apart for the hardware to prefetch.
constexpr int64_t kLinesAhead = 8;
constexpr int64_t kFarPitch = 512;

// GCC's `memcpy` would move 16 bytes at a time.
template <int64_t Bytes>
PYPTO_INLINE void copy_vectors(Byte* out, const Byte* in) {
  using V = Packed<uint8_t, std::min<int64_t>(Bytes, kNativeBytes)>;
#pragma GCC unroll 32
  for (int64_t i = 0; i < Bytes / int64_t{sizeof(V)}; ++i) store(out, i, load<V>(in, i));
}

template <int64_t Block, int64_t Lines>
PYPTO_INLINE void copy_lines(Byte* out, Pitches to, const Byte* in, Pitches from, int64_t bytes) {
  for (; bytes >= Block; bytes -= Block, out += to.strip, in += from.strip) {
#pragma GCC unroll 8
    for (int64_t line = 0; line < Lines; ++line)
      copy_vectors<Block>(out + line * to.line, in + line * from.line);
  }
  for (int64_t line = 0; bytes > 0 && line < Lines; ++line)
    std::memcpy(out + line * to.line, in + line * from.line, bytes);
}

template <int64_t Block>
PYPTO_INLINE void copy_all_lines(Byte* out, Pitches to, const Byte* in, Pitches from, int64_t lines,
                                 int64_t bytes) {
  const Byte* const far = from.line > to.line ? in : out;
  const int64_t far_pitch = std::max(from.line, to.line);
  int64_t line = 0;
  for (; line + kLinesAtOnce <= lines; line += kLinesAtOnce) {
    if (far_pitch >= kFarPitch && line + kLinesAhead + kLinesAtOnce <= lines) {
      for (int64_t ahead = line + kLinesAhead; ahead < line + kLinesAhead + kLinesAtOnce; ++ahead) {
        for (int64_t at = 0; at < bytes; at += 64) __builtin_prefetch(far + ahead * far_pitch + at, 0, 2);
      }
    }
    copy_lines<Block, kLinesAtOnce>(out + line * to.line, to, in + line * from.line, from, bytes);
  }
  for (; line < lines; ++line)
    copy_lines<Block, 1>(out + line * to.line, to, in + line * from.line, from, bytes);
}

// One side is nearly always strips. With its pitch a constant, the addresses of all lines fit the registers.
template <int64_t Block>
void copy_blocks(Byte* out, Pitches to, const Byte* in, Pitches from, int64_t lines, int64_t bytes) {
  if (to.line == Block) copy_all_lines<Block>(out, {Block, to.strip}, in, from, lines, bytes);
  else if (from.line == Block) copy_all_lines<Block>(out, to, in, {Block, from.strip}, lines, bytes);
  else copy_all_lines<Block>(out, to, in, from, lines, bytes);
}

void copy_boxes(Byte* out, Pitches to, const Byte* in, Pitches from, int64_t lines, int64_t strips) {
  for (; strips > 0; --strips, out += to.strip, in += from.strip) {
    for (int64_t line = 0; line < lines; ++line)
      copy_vectors<kBoxBytes>(out + line * to.line, in + line * from.line);
  }
}

void copy(Byte* out, Pitches to, const Byte* in, Pitches from, int64_t lines, int64_t bytes, int64_t block) {
  const auto sized = block == 64 ? copy_blocks<64> : (block == 32 ? copy_blocks<32> : copy_blocks<16>);
  sized(out, to, in, from, lines, bytes);
}

template <class T, int Rows, int Cols>
void transpose(Byte* out, const Byte* in) {
  // Bytes cannot be shuffled across a whole wide register.
  using V = Packed<T, sizeof(T) == 1 && kNativeBytes == 64 ? 32 : kNativeBytes>;
  transpose_vectors<Rows, Rows * Cols / kLanesOf<V>, V>(out, sizeof(V), in, sizeof(V));
}

#if defined(__AVX2__) && !defined(__AVX512F__)
// Shuffles between the halves of a register are slow here, so the loads put each row in the right half.
template <>
void transpose<uint16_t, 16, 16>(Byte* out, const Byte* in) {
  for (int64_t half = 0; half < 2; ++half) {
    __m256i rows[8];
    __m256i next[8];
#pragma GCC unroll 8
    for (int64_t i = 0; i < 8; ++i)
      rows[i] = _mm256_set_m128i(load<__m128i>(in, 2 * (i + 8) + half), load<__m128i>(in, 2 * i + half));
#pragma GCC unroll 3
    for (int round = 0; round < 3; ++round) {
#pragma GCC unroll 4
      for (int i = 0; i < 4; ++i) {
        next[2 * i] = _mm256_unpacklo_epi16(rows[i], rows[i + 4]);
        next[2 * i + 1] = _mm256_unpackhi_epi16(rows[i], rows[i + 4]);
      }
#pragma GCC unroll 8
      for (int i = 0; i < 8; ++i) rows[i] = next[i];
    }
#pragma GCC unroll 8
    for (int64_t i = 0; i < 8; ++i) store(out, 8 * half + i, rows[i]);
  }
}
#endif

// Two rows of nibbles are a row of bytes for the even columns, and one for the odd.
template <int Rows>
void transpose_nibbles(Byte* out, const Byte* in) {
  constexpr int kPairs = Rows / 2;
  Byte paired[2][kPairs * kBlockBytes];
  Byte turned[2][kPairs * kBlockBytes];
  for (int pair = 0; pair < kPairs; ++pair) {
    const Byte* rows = in + 2 * pair * kBlockBytes;
    for (int at = 0; at < kBlockBytes; ++at) {
      paired[0][pair * kBlockBytes + at] =
          static_cast<Byte>((rows[at] & 0x0F) | (rows[kBlockBytes + at] << 4));
      paired[1][pair * kBlockBytes + at] =
          static_cast<Byte>((rows[at] >> 4) | (rows[kBlockBytes + at] & 0xF0));
    }
  }
  for (int odd = 0; odd < 2; ++odd) transpose<uint8_t, kPairs, kBlockBytes>(turned[odd], paired[odd]);
  for (int col = 0; col < 2 * kBlockBytes; ++col)
    std::memcpy(out + col * kPairs, turned[col % 2] + col / 2 * kPairs, kPairs);
}

BoxTransposer transposer(int bits, int64_t rows, int64_t cols) {
  if (bits == 4) return rows == 16 ? transpose_nibbles<16> : transpose_nibbles<64>;
  if (bits == 16) return transpose<uint16_t, 16, 16>;
  if (bits == 8) {
    if (cols == 16) return transpose<uint8_t, 16, 16>;
    return rows == 16 ? transpose<uint8_t, 16, 32> : transpose<uint8_t, 32, 32>;
  }
  if (cols == 16) return transpose<uint32_t, 16, 16>;
  return rows == 16 ? transpose<uint32_t, 16, 8> : transpose<uint32_t, 8, 8>;
}

constexpr BlockKernels kKernels{copy, copy_boxes, transposer};
const bool kProvided = PerIsa<BlockKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
