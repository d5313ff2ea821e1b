#include "numeric/shuffles.h"

#include "numeric/masks.h"
#include "numeric/widths.h"

namespace pypto {
namespace {

template <class T>
constexpr int64_t kLanes = kRegisterBytes / int64_t{sizeof(T)};

// g++ would otherwise copy 16 bytes at a time, which stalls the wider load that follows.
#if defined(__AVX512F__)
using Native = Byte __attribute__((vector_size(64)));
#elif defined(__AVX2__)
using Native = Byte __attribute__((vector_size(32)));
#else
using Native = Byte __attribute__((vector_size(16)));
#endif

void copy_register(Byte* out, const void* in) {
  for (int64_t i = 0; i < kLanes<Native>; ++i) store(out, i, load<Native>(in, i));
}

void splat(Byte* out, const Byte* value, int64_t width) {
  with_unsigned(width, [=]<class T>(T) {
    const T lane = load<T>(value);
    for (int64_t i = 0; i < kLanes<T>; ++i) store(out, i, lane);
  });
}

void zip(Byte* low, Byte* high, const Byte* a, const Byte* b, int64_t width) {
  with_unsigned(width, [=]<class T>(T) {
    alignas(64) T both[2 * kLanes<T>];
    for (int64_t i = 0; i < kLanes<T>; ++i) {
      both[2 * i] = load<T>(a, i);
      both[2 * i + 1] = load<T>(b, i);
    }
    copy_register(low, both);
    copy_register(high, both + kLanes<T>);
  });
}

void unzip(Byte* even, Byte* odd, const Byte* a, const Byte* b, int64_t width) {
  with_unsigned(width, [=]<class T>(T) {
    constexpr int64_t kPairs = kLanes<T> / 2;
    alignas(64) T parts[2][kLanes<T>];
    for (int64_t half = 0; half < 2; ++half) {
      const Byte* source = half == 0 ? a : b;
      for (int64_t i = 0; i < kPairs; ++i) {
        parts[0][half * kPairs + i] = load<T>(source, 2 * i);
        parts[1][half * kPairs + i] = load<T>(source, 2 * i + 1);
      }
    }
    copy_register(even, parts[0]);
    copy_register(odd, parts[1]);
  });
}

void look_up(Byte* out, const Byte* table, const Byte* indices, int64_t width) {
  with_unsigned(width, [=]<class T>(T) {
    alignas(64) T found[kLanes<T>];
    for (int64_t i = 0; i < kLanes<T>; ++i) found[i] = load<T>(table, load<T>(indices, i) & (kLanes<T> - 1));
    copy_register(out, found);
  });
}

void compress(Byte* out, const Byte* lanes, const Byte* mask, int64_t width) {
  with_unsigned(width, [=]<class T>(T) {
    constexpr uint64_t kFirstBits = lane_bits(sizeof(T));
    alignas(64) T kept[kLanes<T>] = {};
    int64_t count = 0;
    for (int64_t word = 0; word < kMaskBytes / 8; ++word) {
      for (uint64_t rest = load<uint64_t>(mask, word) & kFirstBits; rest != 0; rest &= rest - 1)
        kept[count++] = load<T>(lanes + 64 * word + __builtin_ctzll(rest));
    }
    copy_register(out, kept);
  });
}

template <class Visit>
void with_widths(const Placement& placement, const Visit& visit) {
  if (placement.slot == 2) visit(uint16_t{}, uint8_t{});
  else if (placement.slot == 8) visit(uint64_t{}, uint32_t{});
  else if (placement.piece == 2) visit(uint32_t{}, uint16_t{});
  else visit(uint32_t{}, uint8_t{});
}

void place(Byte* out, const Byte* dense, const Placement& placement) {
  const int shift = static_cast<int>(8 * placement.offset);
  with_widths(placement, [=]<class Slot, class Piece>(Slot, Piece) {
    for (int64_t i = 0; i < kLanes<Slot>; ++i)
      store(out, i, static_cast<Slot>(Slot{load<Piece>(dense, i)} << shift));
  });
}

void collect(Byte* dense, const Byte* lanes, const Placement& placement) {
  const int shift = static_cast<int>(8 * placement.offset);
  with_widths(placement, [=]<class Slot, class Piece>(Slot, Piece) {
    for (int64_t i = 0; i < kLanes<Slot>; ++i)
      store(dense, i, static_cast<Piece>(load<Slot>(lanes, i) >> shift));
  });
}

constexpr ShuffleKernels kKernels{splat, zip, unzip, look_up, compress, place, collect};
const bool kProvided = PerIsa<ShuffleKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
