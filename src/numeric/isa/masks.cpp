#include "numeric/masks.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace pypto {
namespace {

// Bit j of the result tells whether byte j of these 64 belongs to an active lane.
uint64_t active_bytes(const Byte* mask, int64_t word, int64_t width) {
  return (load<uint64_t>(mask, word) & lane_bits(width)) * ((uint64_t{1} << width) - 1);
}

// Byte j of the result is bit j of `bits`.
uint64_t bytes_of_bits(uint8_t bits) {
  return ((((bits * lane_bits(8)) & 0x8040201008040201) + 0x7F7F7F7F7F7F7F7F) >> 7) & lane_bits(8);
}

void blend(Byte* out, const Byte* on, const Byte* off, const Byte* mask, int64_t width) {
  for (int64_t word = 0; word < 4; ++word) {
    const uint64_t active = active_bytes(mask, word, width);
#if defined(__AVX512BW__)
    const __m512i others = off != nullptr ? load<__m512i>(off, word) : _mm512_setzero_si512();
    store(out, word, _mm512_mask_blend_epi8(active, others, load<__m512i>(on, word)));
#elif defined(__AVX2__)
    for (int64_t half = 2 * word; half < 2 * word + 2; ++half) {
      const __m256i bit = _mm256_set1_epi64x(static_cast<int64_t>(0x8040201008040201));
      const __m256i spread = _mm256_shuffle_epi8(
          _mm256_set1_epi32(static_cast<int32_t>(active >> (half % 2 * 32))),
          _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303));
      const __m256i others = off != nullptr ? load<__m256i>(off, half) : _mm256_setzero_si256();
      store(out, half,
            _mm256_blendv_epi8(others, load<__m256i>(on, half), _mm256_cmpeq_epi8(spread & bit, bit)));
    }
#else
    uint64_t blended[8];
    for (int64_t i = 0; i < 8; ++i) {
      const uint64_t keep = bytes_of_bits(static_cast<uint8_t>(active >> (8 * i))) * 0xFF;
      const uint64_t others = off != nullptr ? load<uint64_t>(off, 8 * word + i) : 0;
      blended[i] = (load<uint64_t>(on, 8 * word + i) & keep) | (others & ~keep);
    }
    std::memcpy(out + 64 * word, blended, sizeof(blended));
#endif
  }
}

void pack(Byte* mask, const Byte* flags, int64_t width) {
#if defined(__AVX2__)
  if (width == 1) {
    for (int64_t i = 0; i < 8; ++i)
      store(mask, i, _mm256_movemask_epi8(_mm256_slli_epi16(load<__m256i>(flags, i), 7)));
    return;
  }
#endif
  const int64_t lanes = 64 / width;
  for (int64_t word = 0; word < 4; ++word) {
    uint64_t bits = 0;
#if defined(__BMI2__)
    for (int64_t i = 0; i < lanes; i += 8)
      bits |= _pext_u64(load<uint64_t>(flags + word * lanes + i), lane_bits(8)) << i;
    bits = _pdep_u64(bits, lane_bits(width));
#else
    for (int64_t i = 0; i < lanes; ++i) bits |= uint64_t{flags[word * lanes + i]} << (i * width);
#endif
    store(mask, word, bits);
  }
}

void unpack(Byte* flags, const Byte* mask, int64_t width) {
  const int64_t lanes = 64 / width;
  for (int64_t word = 0; word < 4; ++word) {
    uint64_t bits = 0;
#if defined(__BMI2__)
    bits = _pext_u64(load<uint64_t>(mask, word), lane_bits(width));
#else
    for (int64_t i = 0; i < lanes; ++i) bits |= ((load<uint64_t>(mask, word) >> (i * width)) & 1) << i;
#endif
    for (int64_t i = 0; i < lanes; i += 8)
      store(flags + word * lanes + i, 0, bytes_of_bits(static_cast<uint8_t>(bits >> i)));
  }
}

constexpr MaskKernels kKernels{blend, pack, unpack};
const bool kProvided = PerIsa<MaskKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
