#include "numeric/reduce.h"

#include "numeric/isa/lane_loops.h"

namespace pypto {
namespace {

constexpr int64_t kBlocks = kRegisterBytes / kBlockBytes;
template <DType D>
constexpr int64_t kRegisterLanes = kRegisterBytes / width(D);

constexpr DType sum_dtype(DType dtype) {
  if (is_float(dtype) || width(dtype) >= 4) return dtype;
  return is_signed(dtype) ? DType::Int32 : DType::UInt32;
}

// A sum of two values of `D`, rounded to `D`. Where FP16 is subnormal the sum is exact already.
template <DType D>
PYPTO_INLINE Lane<float> rounded(Lane<float> x) {
  if constexpr (D == DType::Bf16) {
    return float_from_bf16(bf16_from_float(x));
  } else if constexpr (D == DType::Fp16) {
    const auto raw = bits_as<uint32_t>(x);
    const auto nearest = bits_as<float>((raw + 0xFFFU + ((raw >> 13U) & 1U)) & ~0x1FFFU);
    return select(fabs(x) < 65520.0F, nearest, x * kInfinity);
  } else {
    return x;
  }
}

template <DType D, int64_t Count, int64_t Results>
PYPTO_INLINE void add_pairs(float* out, const void* values) {
  alignas(64) float sums[Count / 2];
  // Unrolled before it is vectorised, the loop would stay scalar.
#pragma GCC unroll 1
  for (int64_t i = 0; i < Count / 2; ++i)
    sums[i] = rounded<D>(load<float>(values, 2 * i) + load<float>(values, 2 * i + 1)).value;
  if constexpr (Count / 2 > Results) {
    add_pairs<D, Count / 2, Results>(out, sums);
  } else {
    for (int64_t i = 0; i < Results; ++i) out[i] = canonical_nan(Lane(sums[i])).value;
  }
}

template <DType D, int64_t Results>
void sum(void* out, const void* lanes) {
  if constexpr (D == DType::Fp32) {
    add_pairs<D, kRegisterLanes<D>, Results>(static_cast<float*>(out), lanes);
  } else if constexpr (is_float(D)) {
    alignas(64) float wide[kRegisterLanes<D>];
    widen_halves(D, wide, lanes, kRegisterLanes<D>);
    add_pairs<D, kRegisterLanes<D>, Results>(wide, wide);
    narrow_to_halves(D, out, wide, Results);
  } else {
    using Total = std::make_unsigned_t<Stored<sum_dtype(D)>>;
    constexpr int64_t kGroup = kRegisterLanes<D> / Results;
    for (int64_t group = 0; group < Results; ++group) {
      Total total = 0;
      for (int64_t i = 0; i < kGroup; ++i)
        total += static_cast<Total>(load<Stored<D>>(lanes, group * kGroup + i));
      store(out, group, total);
    }
  }
}

// Lanes as signed integers, the keys, of which the reduction wants the largest.
template <DType D, Reduction R>
struct Order {
  using Key = std::make_signed_t<Stored<unsigned_of_width(width(D))>>;
  static constexpr Key kLowest = std::numeric_limits<Key>::min();
  static constexpr Key kHighest = std::numeric_limits<Key>::max();  // also the canonical NaN, and its key
  static constexpr Key kFlip = R == Reduction::Min ? -1 : 0;
  static constexpr auto kInfinityBits =
      static_cast<Key>(D == DType::Fp32 ? 0x7F800000 : (D == DType::Bf16 ? 0x7F80 : 0x7C00));
  static constexpr auto kIdentity = static_cast<Key>(is_float(D) ? kInfinityBits | (kLowest & ~kFlip)
                                                                 : (is_signed(D) ? kLowest : 0) ^ kFlip);

  // Its own inverse.
  PYPTO_INLINE static Key ordered(Key raw) {
    if constexpr (is_float(D)) return static_cast<Key>(raw < 0 ? raw ^ kHighest : raw);
    else return static_cast<Key>(is_signed(D) ? raw : raw ^ kLowest);
  }
  PYPTO_INLINE static Key key(Key raw) {
    const auto number = static_cast<Key>(ordered(raw) ^ kFlip);
    return is_float(D) && static_cast<Key>(raw & kHighest) > kInfinityBits ? kHighest : number;
  }
  PYPTO_INLINE static Key value(Key key) {
    return is_float(D) && key == kHighest ? kHighest : ordered(static_cast<Key>(key ^ kFlip));
  }
};

template <DType D, Reduction R, int64_t Results>
void extreme(void* out, const void* lanes) {
  using Key = typename Order<D, R>::Key;
  constexpr int64_t kGroup = kRegisterLanes<D> / Results;
  // In a loop of their own, or g++ mixes the test for NaN into the maximum and vectorises neither.
  alignas(64) Key keys[kRegisterLanes<D>];
  for (int64_t i = 0; i < kRegisterLanes<D>; ++i) keys[i] = Order<D, R>::key(load<Key>(lanes, i));
  for (int64_t group = 0; group < Results; ++group) {
    Key best = Order<D, R>::kLowest;
#pragma GCC unroll 1
    for (int64_t i = 0; i < kGroup; ++i)
      best = keys[group * kGroup + i] > best ? keys[group * kGroup + i] : best;
    store(out, group, Order<D, R>::value(best));
  }
}

template <DType D>
int64_t locate(const void* lanes, const void* extreme) {
  using Keys = Order<D, Reduction::Max>;
  using Key = typename Keys::Key;
  using Index = std::make_unsigned_t<Key>;
  constexpr auto kNowhere = std::numeric_limits<Index>::max();
  const Key wanted = Keys::key(load<Key>(extreme));
  Index first = kNowhere;
  Index index = 0;
  for (int64_t i = 0; i < kRegisterLanes<D>; ++i, ++index) {
    const auto candidate =
        static_cast<Index>(index | (Keys::key(load<Key>(lanes, i)) == wanted ? 0 : kNowhere));
    first = candidate < first ? candidate : first;
  }
  return static_cast<int64_t>(first);
}

template <DType D, Reduction R>
constexpr ReduceKernel make_reduction() {
  if constexpr (D == DType::Bool) return {};
  else if constexpr (R == Reduction::Sum) return {sum_dtype(D), 0, sum<D, 1>, sum<D, kBlocks>, nullptr};
  else
    return {D, static_cast<Stored<unsigned_of_width(width(D))>>(Order<D, R>::kIdentity), extreme<D, R, 1>,
            extreme<D, R, kBlocks>, locate<D>};
}

template <size_t... D>
constexpr ReduceKernels make_reductions(std::index_sequence<D...> /*dtypes*/) {
  return {{{make_reduction<static_cast<DType>(D), Reduction::Sum>(),
            make_reduction<static_cast<DType>(D), Reduction::Max>(),
            make_reduction<static_cast<DType>(D), Reduction::Min>()}...}};
}

constexpr ReduceKernels kKernels = make_reductions(std::make_index_sequence<kScalarDTypeCount>{});
const bool kProvided = PerIsa<ReduceKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
