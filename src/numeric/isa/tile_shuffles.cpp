#if defined(__AVX512BW__)
#include <immintrin.h>
#endif

#include "numeric/isa/interleave.h"
#include "numeric/masks.h"
#include "numeric/tile_kernels.h"

namespace pypto {
namespace {

// The first `bytes` of a vector, which are fewer than it has.
template <class V>
PYPTO_INLINE void store_head(Byte* out, V vector, int64_t bytes) {
#if defined(__AVX512BW__)
  if constexpr (sizeof(V) == 64) {
    return _mm512_mask_storeu_epi8(out, (uint64_t{1} << bytes) - 1, __builtin_bit_cast(__m512i, vector));
  }
#endif
  std::memcpy(out, &vector, bytes);
}

template <class Pattern>
PYPTO_INLINE void fill_with(const TileView& view, const Pattern& pattern_of) {
  const TileView out = view;
  const int64_t bytes = out.row_bytes();
  for (int64_t row = 0; row < out.rows; ++row) {
    const auto pattern = pattern_of(row);
    constexpr int64_t kSize = sizeof(pattern);
    Byte* first = out.data + row * out.pitch;
    int64_t done = 0;
    for (; done + kSize <= bytes; done += kSize) store(first + done, 0, pattern);
    if (done < bytes) store_head(first + done, pattern, bytes - done);
  }
}

void fill(const TileView& out, const Byte* values, int64_t unit, int64_t step) {
  if (unit == kBlockBytes)
    return fill_with(out, [=](int64_t row) { return load<Packed<Byte, kBlockBytes>>(values + row * step); });
  with_unsigned(unit, [&]<class T>(T /*zero*/) {
    fill_with(out, [=](int64_t row) { return Packed<T>{} + load<T>(values + row * step); });
  });
}

void count_up(const TileView& view, int64_t start) {
  const TileView out = view;
  with_unsigned(width(out.dtype), [&]<class T>(T /*zero*/) {
    auto next = static_cast<T>(start);
    for (int64_t col = 0; col < out.cols; ++col) store(out.data, col, next++);
  });
}

#if defined(__AVX512BW__)
template <class T>
void select_as(Byte* out, const Byte* mask, const Byte* on, const Byte* off, int64_t count) {
  constexpr int64_t kLanes = 64 / sizeof(T);
  const auto blended = [&](int64_t i) {
    const auto bits = load<uint64_t>(mask + i * kLanes / 8);
    const auto a = load<__m512i>(off, i);
    const auto b = load<__m512i>(on, i);
    if constexpr (sizeof(T) == 1) return _mm512_mask_blend_epi8(bits, a, b);
    else if constexpr (sizeof(T) == 2) return _mm512_mask_blend_epi16(bits, a, b);
    else if constexpr (sizeof(T) == 4) return _mm512_mask_blend_epi32(bits, a, b);
    else return _mm512_mask_blend_epi64(bits, a, b);
  };
  const int64_t whole = count / kLanes;
  for (int64_t i = 0; i < whole; ++i) store(out, i, blended(i));
  if (count % kLanes != 0) store_head(out + 64 * whole, blended(whole), count % kLanes * int64_t{sizeof(T)});
}
#else
template <class T>
void select_as(Byte* out, const Byte* mask, const Byte* on, const Byte* off, int64_t count) {
  Byte flags[kRegisterBytes];
  for (int64_t done = 0; done < count; done += kRegisterBytes) {
    mask_kernels().unpack(flags, mask + done / 8, 1);
    const int64_t end = count - done < kRegisterBytes ? count - done : kRegisterBytes;
    for (int64_t i = 0; i < end; ++i) {
      const auto chosen = static_cast<T>(T{0} - flags[i]);
      store<T>(out, done + i, (load<T>(on, done + i) & chosen) | (load<T>(off, done + i) & ~chosen));
    }
  }
}
#endif

void select(Byte* out, const Byte* mask, const Byte* on, const Byte* off, int64_t count, int64_t width) {
  with_unsigned(width, [&]<class T>(T /*zero*/) { select_as<T>(out, mask, on, off, count); });
}

template <class T>
void transpose_as(const TileView out, const TileView in) {
  // Only AVX-512 interleaves 32 bytes in one instruction.
  using V = Packed<T, kNativeBytes == 64 && sizeof(T) >= 4 ? 32 : 16>;
  constexpr int64_t kSize = kLanesOf<V>;
  constexpr int64_t kWidth = sizeof(T);
  const int64_t rows = in.rows / kSize * kSize;
  const int64_t cols = in.cols / kSize * kSize;
  for (int64_t col = 0; col < cols; col += kSize) {
    for (int64_t row = 0; row < rows; row += kSize) {
      transpose_vectors<kSize, kSize, V>(out.data + col * out.pitch + row * kWidth, out.pitch,
                                         in.data + row * in.pitch + col * kWidth, in.pitch);
    }
  }
  for (int64_t row = cols < in.cols ? 0 : rows; row < in.rows; ++row) {
    for (int64_t col = row < rows ? cols : 0; col < in.cols; ++col)
      store(out.data + col * out.pitch, row, load<T>(in.data + row * in.pitch, col));
  }
}

void transpose(const TileView& out, const TileView& in) {
  with_unsigned(width(in.dtype), [&]<class T>(T /*zero*/) { transpose_as<T>(out, in); });
}

template <class T, int64_t Step>
void thin_out_as(const TileView out, const TileView in) {
  for (int64_t row = 0; row < out.rows; ++row) {
    Byte* __restrict to = out.data + row * out.pitch;
    const Byte* __restrict from = in.data + row * in.pitch;
    for (int64_t col = 0; col < out.cols; ++col) store(to, col, load<T>(from, col * Step));
  }
}

void thin_out(const TileView& out, const TileView& in, int64_t step) {
  with_unsigned(width(in.dtype),
                [&]<class T>(T /*zero*/) { (step == 2 ? thin_out_as<T, 2> : thin_out_as<T, 4>)(out, in); });
}

// Calls `move(zero of the data's type, row of data, column, index)` in row-major order.
template <class Move>
PYPTO_INLINE void for_each_index(const TileView data, const TileView indices, const Move& move) {
  with_unsigned(width(data.dtype), [&](auto zero) {
    const auto visit = [&]<class Index>(Index /*zero*/) {
      const int64_t cols = indices.cols;
      for (int64_t row = 0; row < indices.rows; ++row) {
        Byte* values = data.at(row);
        const Byte* places = indices.at(row);
#pragma GCC unroll 4
        for (int64_t col = 0; col < cols; ++col) move(zero, values, col, load<Index>(places, col));
      }
    };
    if (width(indices.dtype) == 2) visit(uint16_t{});
    else visit(int32_t{});
  });
}

void gather(const TileView& out, const Byte* table, const TileView& indices) {
  for_each_index(out, indices, [table]<class T>(T /*zero*/, Byte* row, int64_t col, int64_t index) {
    store(row, col, load<T>(table, index));
  });
}

void scatter(Byte* table, const TileView& in, const TileView& indices) {
  for_each_index(in, indices, [table]<class T>(T /*zero*/, Byte* row, int64_t col, int64_t index) {
    store(table, index, load<T>(row, col));
  });
}

void rank(int32_t* ranks, const int32_t* keys) {
  using V = Packed<int32_t>;
  constexpr int64_t kVectors = kSortRun / kLanesOf<V>;
  V counts[kVectors] = {};
  for (int64_t other = 0; other < kSortRun; ++other) {
#pragma GCC unroll 16
    for (int64_t i = 0; i < kVectors; ++i) counts[i] -= load<V>(keys, i) < keys[other];
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kVectors; ++i) store(ranks, i, counts[i]);
}

constexpr TileShuffles kKernels{fill, count_up, select, transpose, thin_out, gather, scatter, rank};
const bool kProvided = PerIsa<TileShuffles>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
