#include <algorithm>

#include "numeric/isa/halves.h"
#include "numeric/isa/interleave.h"
#include "numeric/lane_function.h"
#include "numeric/tile_kernels.h"

namespace pypto {
namespace {

using Floats = Packed<float>;
using Words = Packed<uint32_t>;
constexpr int64_t kFloatLanes = kLanesOf<Floats>;

// Rounds a sum of two FP16 values to FP16. Below its normal range such a sum is exact.
template <class Bits, class V>
PYPTO_INLINE V round_sum_to_fp16(V sum) {
  const auto raw = __builtin_bit_cast(Bits, sum);
  const Bits rounded = (raw + 0xFFFU + ((raw >> 13U) & 1U)) & ~0x1FFFU;
  const Bits infinite = (raw & 0x80000000U) | 0x7F800000U;
  return __builtin_bit_cast(V, (rounded & 0x7FFFFFFFU) - 0x47800000U < 0x38000000U ? infinite : rounded);
}

// In each four lanes, where CPUs shuffle fastest: the sums of the two pairs of `a`, then of those of `b`.
PYPTO_INLINE Floats near_pair_sums(Floats a, Floats b) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    constexpr auto kEven = [](size_t i) { return i / 4 * 4 + i % 2 * 2 + i / 2 % 2 * kFloatLanes; };
    return __builtin_shufflevector(a, b, kEven(I)...) + __builtin_shufflevector(a, b, (kEven(I) + 1)...);
  }(std::make_index_sequence<kFloatLanes>{});
}

// One level of the tree: the sum of each two lanes, in order.
PYPTO_INLINE Floats pair_sums(Floats a, Floats b) {
  const Floats sums = near_pair_sums(a, b);
  return [&]<size_t... I>(std::index_sequence<I...>) {
    constexpr size_t kHalf = kFloatLanes / 2;
    return __builtin_shufflevector(sums, sums, (I % kHalf / 2 * 4 + I / kHalf * 2 + I % 2)...);
  }(std::make_index_sequence<kFloatLanes>{});
}

// Two levels of the tree: the sum of each four lanes, in order.
PYPTO_INLINE Floats quad_sums(Floats a, Floats b, Floats c, Floats d) {
  const Floats sums = near_pair_sums(near_pair_sums(a, b), near_pair_sums(c, d));
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return __builtin_shufflevector(sums, sums, (I % (kFloatLanes / 4) * 4 + I / (kFloatLanes / 4))...);
  }(std::make_index_sequence<kFloatLanes>{});
}

// A tree takes `count` elements of one register to kNodes partial sums.
struct Fp32Tree {
  static constexpr int64_t kLeaves = 64;
  static constexpr int64_t kNodes = 16;

  PYPTO_INLINE static void begin(float* nodes, const Byte* in, int64_t count) {
    static constexpr auto kKeep = [] {
      std::array<uint32_t, 2 * kLeaves> keep{};
      std::fill_n(keep.begin(), kLeaves, ~0U);
      return keep;
    }();
    const auto fold = [&](const auto& leaves) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < kLeaves / kFloatLanes; i += 4)
        store(nodes, i / 4, quad_sums(leaves(i), leaves(i + 1), leaves(i + 2), leaves(i + 3)));
    };
    if (count == kLeaves) return fold([&](int64_t i) { return load<Floats>(in, i); });
    fold([&](int64_t i) {
      return __builtin_bit_cast(Floats, load<Words>(in, i) & load<Words>(&kKeep[kLeaves - count], i));
    });
  }
  template <class Bits, class V>
  PYPTO_INLINE static V round(V sum) {
    return sum;
  }
  PYPTO_INLINE static void finish(Byte* out, float sum) { store(out, 0, sum); }
};

struct Fp16Tree {
  static constexpr int64_t kLeaves = 128;
  static constexpr int64_t kNodes = kLeaves;

  PYPTO_INLINE static void begin(float* nodes, const Byte* in, int64_t count) {
    widen_halves(DType::Fp16, nodes, in, kLeaves);
    std::fill(nodes + count, nodes + kLeaves, 0.0F);
  }
  template <class Bits, class V>
  PYPTO_INLINE static V round(V sum) {
    return round_sum_to_fp16<Bits>(sum);
  }
  PYPTO_INLINE static void finish(Byte* out, float sum) { narrow_to_halves(DType::Fp16, out, &sum, 1); }
};

// Many trees are folded side by side, so that vectors stay full all the way to the roots.
template <class Tree>
void sum_in_trees(const TileView& out, const TileView& in) {
  constexpr int64_t kBatch = 32;
  constexpr int64_t kLeafBytes = kRegisterBytes / Tree::kLeaves;
  alignas(64) float nodes[kBatch * Tree::kNodes + 2 * kFloatLanes];
  const int64_t trees_per_row = ceil_div(in.cols, Tree::kLeaves);
  const Byte* row = in.data;
  int64_t col = 0;
  Byte* result = out.data;
  int64_t added = 0;
  float total = 0;
  for (int64_t left = in.rows * trees_per_row; left > 0; left -= kBatch) {
    const int64_t trees = std::min(left, kBatch);
    for (int64_t tree = 0; tree < trees; ++tree) {
      Tree::begin(nodes + tree * Tree::kNodes, row + col * kLeafBytes,
                  std::min(Tree::kLeaves, in.cols - col));
      col += Tree::kLeaves;
      if (col < in.cols) continue;
      col = 0;
      row += in.pitch;
    }
    std::fill_n(nodes + trees * Tree::kNodes, 2 * kFloatLanes, 0.0F);
    for (int64_t sums = trees * Tree::kNodes / 2; sums >= trees; sums /= 2) {
      for (int64_t i = 0; i * kFloatLanes < sums; ++i) {
        const Floats sum = pair_sums(load<Floats>(nodes, 2 * i), load<Floats>(nodes, 2 * i + 1));
        store(nodes, i, Tree::template round<Words>(sum));
      }
    }
    for (int64_t tree = 0; tree < trees; ++tree) {
      total = Tree::template round<uint32_t>(total + nodes[tree]);
      if (++added < trees_per_row) continue;
      Tree::finish(result, canonical_nan(Lane(total)).value);
      result += out.pitch;
      added = 0;
      total = 0;
    }
  }
}

template <class T, class Step>
PYPTO_INLINE void fold_rows(const TileView& out, const TileView& in, T start, const Step& step) {
  for (int64_t row = 0; row < in.rows; ++row) {
    const Byte* values = in.at(row);
    T result = start;
    for (int64_t col = 0; col < in.cols; ++col) result = step(result, load<T>(values, col));
    store(out.at(row), 0, result);
  }
}

void row_sums(const TileView& out, const TileView& in) {
  if (in.dtype == DType::Fp32) return sum_in_trees<Fp32Tree>(out, in);
  if (in.dtype == DType::Fp16) return sum_in_trees<Fp16Tree>(out, in);
  with_unsigned(width(in.dtype), [&]<class T>(T zero) {
    fold_rows(out, in, zero, [](T sum, T value) { return static_cast<T>(sum + value); });
  });
}

template <class T>
constexpr T kSignBit = T{1} << (8 * sizeof(T) - 1);

template <class T>
constexpr T infinity_bits(DType dtype) {
  return static_cast<T>(dtype == DType::Fp32 ? 0x7F800000 : (dtype == DType::Fp16 ? 0x7C00 : 0x7F80));
}

// Three integer extremes of the raw bits tell both float extremes, and whether there is a NaN.
template <class T>
void float_extremes(Extreme which, const TileView& out, const TileView& in) {
  using Signed = std::make_signed_t<T>;
  const T infinity = infinity_bits<T>(in.dtype);
  for (int64_t row = 0; row < in.rows; ++row) {
    const Byte* values = in.at(row);
    auto most_positive = static_cast<Signed>(kSignBit<T>);
    T most_negative = 0;
    auto nearest_zero = static_cast<T>(~T{0});
    for (int64_t col = 0; col < in.cols; ++col) {
      const T raw = load<T>(values, col);
      most_positive = static_cast<Signed>(raw) > most_positive ? static_cast<Signed>(raw) : most_positive;
      most_negative = raw > most_negative ? raw : most_negative;
      nearest_zero = raw < nearest_zero ? raw : nearest_zero;
    }
    const bool has_nan =
        most_positive > static_cast<Signed>(infinity) || most_negative > (infinity | kSignBit<T>);
    const T largest = most_positive >= 0 ? static_cast<T>(most_positive) : nearest_zero;
    const T smallest = most_negative >= kSignBit<T> ? most_negative : nearest_zero;
    store<T>(out.at(row), 0, has_nan ? kSignBit<T> - 1 : (which == Extreme::Largest ? largest : smallest));
  }
}

void row_extremes(Extreme which, const TileView& out, const TileView& in) {
  if (in.dtype == DType::Fp32) return float_extremes<uint32_t>(which, out, in);
  if (is_float(in.dtype)) return float_extremes<uint16_t>(which, out, in);
  with_unsigned(width(in.dtype), [&]<class T>(T zero) {
    // With these bits flipped, the extreme is the largest unsigned number.
    const auto flip =
        static_cast<T>((is_signed(in.dtype) ? kSignBit<T> : 0) ^ (which == Extreme::Largest ? 0 : ~T{0}));
    fold_rows(out, in, zero, [flip](T best, T value) {
      const auto key = static_cast<T>(value ^ flip);
      return key > best ? key : best;
    });
    for (int64_t row = 0; row < in.rows; ++row) store<T>(out.at(row), 0, load<T>(out.at(row)) ^ flip);
  });
}

constexpr int64_t kKeys = 512;

// Keys grow towards the extreme. The two zeros are equal, and a NaN is as bad as the worst number.
void order_keys(Extreme which, int32_t* keys, DType dtype, const Byte* values, int64_t count) {
  const int32_t flip = which == Extreme::Largest ? 0 : -1;
  with_unsigned(width(dtype), [&]<class T>(T /*zero*/) {
    if constexpr (sizeof(T) <= 4) {
      if (!is_float(dtype)) {
        const uint32_t bias =
            (is_signed(dtype) ? kSignBit<T> : 0U) ^ 0x80000000U ^ static_cast<uint32_t>(flip);
        for (int64_t i = 0; i < count; ++i) keys[i] = static_cast<int32_t>(load<T>(values, i) ^ bias);
        return;
      }
      const auto infinity = static_cast<int32_t>(infinity_bits<T>(dtype));
      for (int64_t i = 0; i < count; ++i) {
        const int32_t raw = load<std::make_signed_t<T>>(values, i);
        const int32_t magnitude = raw & static_cast<int32_t>(kSignBit<T> - 1);
        keys[i] = magnitude > infinity ? -infinity : ((raw ^ flip) < 0 ? -magnitude : magnitude);
      }
    }
  });
}

constexpr int32_t kWorstKey = std::numeric_limits<int32_t>::min();

using Keys = Packed<int32_t>;
constexpr Keys kLaneNumbers = []<size_t... I>(std::index_sequence<I...>) {
  return Keys{static_cast<int32_t>(I)...};
}(std::make_index_sequence<kFloatLanes>{});

template <size_t Distance = kFloatLanes / 2>
PYPTO_INLINE Keys largest_in_all(Keys keys) {
  const Keys others = [&]<size_t... I>(std::index_sequence<I...>) {
    return __builtin_shufflevector(keys, keys, (I ^ Distance)...);
  }(std::make_index_sequence<kFloatLanes>{});
  const Keys larger = others > keys ? others : keys;
  if constexpr (Distance == 1) return larger;
  else return largest_in_all<Distance / 2>(larger);
}

void row_positions(Extreme which, const TileView& out, const TileView& in) {
  alignas(64) int32_t keys[kKeys];
  for (int64_t row = 0; row < in.rows; ++row) {
    int32_t best = kWorstKey;
    int64_t position = 0;
    for (int64_t col = 0; col < in.cols; col += kKeys) {
      const auto count = static_cast<int32_t>(std::min(kKeys, in.cols - col));
      // Whole vectors, since narrow rows would otherwise be all tail.
      const auto padded = static_cast<int32_t>(round_up(count, 2 * kFloatLanes));
      order_keys(which, keys, in.dtype, in.at(row, col), padded);
      Keys bests = Keys{} + kWorstKey;
      Keys places{};
      for (int32_t i = 0; i < padded; i += kFloatLanes) {
        const auto some = load<Keys>(keys + i);
        const Keys is_better = (some > bests) & (kLaneNumbers + i < count);
        bests = is_better ? some : bests;
        places = is_better ? kLaneNumbers + i : places;
      }
      const Keys highest = largest_in_all(bests);
      if (highest[0] <= best) continue;
      best = highest[0];
      const int32_t first = -largest_in_all(bests == highest ? -places : Keys{} + kWorstKey)[0];
      position = col + first;
    }
    store(out.at(row), 0, static_cast<int32_t>(position));
  }
}

void column_positions(Extreme which, const TileView& out, const TileView& in) {
  alignas(64) int32_t keys[kKeys];
  alignas(64) int32_t best[kKeys];
  alignas(64) int32_t positions[kKeys];
  for (int64_t col = 0; col < in.cols; col += kKeys) {
    const int64_t count = std::min(kKeys, in.cols - col);
    std::fill_n(best, count, kWorstKey);
    std::fill_n(positions, count, 0);
    for (int32_t row = 0; row < in.rows; ++row) {
      order_keys(which, keys, in.dtype, in.at(row, col), count);
      for (int64_t i = 0; i < count; ++i) {
        const int32_t better = -static_cast<int32_t>(keys[i] > best[i]);
        positions[i] = (row & better) | (positions[i] & ~better);
        best[i] = keys[i] > best[i] ? keys[i] : best[i];
      }
    }
    std::memcpy(out.at(0, col), positions, count * sizeof(int32_t));
  }
}

template <class T>
IndexRange range_of(const TileView& indices) {
  T lowest = load<T>(indices.data);
  T highest = lowest;
  for (int64_t row = 0; row < indices.rows; ++row) {
    const Byte* values = indices.at(row);
    for (int64_t col = 0; col < indices.cols; ++col) {
      const T index = load<T>(values, col);
      lowest = index < lowest ? index : lowest;
      highest = index > highest ? index : highest;
    }
  }
  return {lowest, highest};
}

IndexRange index_range(const TileView& indices) {
  return width(indices.dtype) == 2 ? range_of<uint16_t>(indices) : range_of<int32_t>(indices);
}

constexpr TileReductions kKernels{row_sums, row_extremes, row_positions, column_positions, index_range};
const bool kProvided = PerIsa<TileReductions>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
