#include "numeric/distributions.h"

namespace pypto {
namespace {

template <class To, class From>
void resize_lanes(Byte* __restrict out, const Byte* __restrict in) {
  constexpr int64_t kLanes = kRegisterBytes / (sizeof(To) > sizeof(From) ? sizeof(To) : sizeof(From));
  for (int64_t i = 0; i < kLanes; ++i) store(out, i, static_cast<To>(load<From>(in, i)));
}

// `Wide` has twice the bytes of `T`.
template <class T, class Wide>
void load_units(LoadPattern pattern, Byte* __restrict first, Byte* __restrict second,
                const Byte* __restrict memory) {
  constexpr int64_t kLanes = kRegisterBytes / sizeof(T);
  constexpr int64_t kPerBlock = kBlockBytes / sizeof(T);
  switch (pattern) {
    case LoadPattern::Broadcast:
      for (int64_t i = 0; i < kLanes; ++i) store(first, i, load<T>(memory));
      break;
    case LoadPattern::Upsample:
      for (int64_t i = 0; i < kLanes / 2; ++i) {
        const Wide value = load<T>(memory, i);
        store(first, i, static_cast<Wide>(value | value << (8 * sizeof(T))));
      }
      break;
    case LoadPattern::Deinterleave:
      for (int64_t i = 0; i < kLanes; ++i)
        store(second, i, static_cast<T>(load<Wide>(memory, i) >> (8 * sizeof(T))));
      [[fallthrough]];
    case LoadPattern::Downsample:
      for (int64_t i = 0; i < kLanes; ++i) store(first, i, static_cast<T>(load<Wide>(memory, i)));
      break;
    case LoadPattern::Unpack: resize_lanes<Wide, T>(first, memory); break;
    case LoadPattern::Unpack4: resize_lanes<uint32_t, uint8_t>(first, memory); break;
    case LoadPattern::Block:
      for (int64_t at = 0; at < kRegisterBytes; at += kBlockBytes)
        std::memcpy(first + at, memory, kBlockBytes);
      break;
    case LoadPattern::UnitPerBlock:
      for (int64_t block = 0; block < kLanes / kPerBlock; ++block) {
        for (int64_t i = 0; i < kPerBlock; ++i) store(first, block * kPerBlock + i, load<T>(memory, block));
      }
      break;
    default: std::memcpy(first, memory, kRegisterBytes);
  }
}

void load_any(LoadPattern pattern, int64_t unit, Byte* first, Byte* second, const Byte* memory) {
  if (unit == 1) load_units<uint8_t, uint16_t>(pattern, first, second, memory);
  else if (unit == 2) load_units<uint16_t, uint32_t>(pattern, first, second, memory);
  else load_units<uint32_t, uint64_t>(pattern, first, second, memory);
}

template <class T>
void interleave(Byte* __restrict memory, const Byte* first, const Byte* second) {
  for (int64_t i = 0; i < kRegisterBytes / int64_t{sizeof(T)}; ++i) {
    store(memory, 2 * i, load<T>(first, i));
    store(memory, 2 * i + 1, load<T>(second, i));
  }
}

void store_any(StorePattern pattern, int64_t unit, Byte* memory, const Byte* first, const Byte* second) {
  switch (pattern) {
    case StorePattern::Whole: std::memcpy(memory, first, kRegisterBytes); break;
    case StorePattern::First: std::memcpy(memory, first, unit); break;
    case StorePattern::Pack4: resize_lanes<uint8_t, uint32_t>(memory, first); break;
    case StorePattern::Pack:
      if (unit == 2) resize_lanes<uint8_t, uint16_t>(memory, first);
      else if (unit == 4) resize_lanes<uint16_t, uint32_t>(memory, first);
      else resize_lanes<uint32_t, uint64_t>(memory, first);
      break;
    case StorePattern::Interleave:
      if (unit == 1) interleave<uint8_t>(memory, first, second);
      else if (unit == 2) interleave<uint16_t>(memory, first, second);
      else interleave<uint32_t>(memory, first, second);
      break;
  }
}

constexpr DistributionKernels kKernels{load_any, store_any};
const bool kProvided = PerIsa<DistributionKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
