// Mask registers as strings of 256 bits.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "numeric/masks.h"

namespace pypto {

using MaskBits = std::array<uint64_t, 4>;

// The first `count` lanes of `width` bytes.
inline MaskBits first_lanes(int64_t count, int64_t width) {
  MaskBits mask{};
  for (int64_t word = 0; word < 4; ++word) {
    const int64_t bits = std::clamp<int64_t>(count * width - 64 * word, 0, 64);
    mask[word] = lane_bits(width) & (bits == 64 ? ~uint64_t{0} : (uint64_t{1} << bits) - 1);
  }
  return mask;
}

inline int64_t active_count(const Byte* mask, int64_t width) {
  int64_t count = 0;
  for (int64_t word = 0; word < 4; ++word)
    count += std::popcount(load<uint64_t>(mask, word) & lane_bits(width));
  return count;
}

// Every other group of `group` bits, starting with the first.
constexpr uint64_t alternate_groups(int64_t group) { return ~uint64_t{0} / ((uint64_t{1} << group) + 1); }

// Follows each group of bits by as many zeros.
constexpr uint64_t space_groups(uint32_t bits, int64_t group) {
  uint64_t spaced = bits;
  for (int64_t shift = 16; shift >= group; shift /= 2)
    spaced = (spaced | spaced << shift) & alternate_groups(shift);
  return spaced;
}

// The groups 0, 2, 4 and so on, closed up.
constexpr uint32_t even_groups(uint64_t bits, int64_t group) {
  for (int64_t shift = group; shift <= 16; shift *= 2) {
    bits &= alternate_groups(shift);
    bits |= bits >> shift;
  }
  return static_cast<uint32_t>(bits);
}

// out[j] = in[2j], for `words` 64-bit words of `in`. `out` may be `in`.
inline void halve_bits(void* out, const void* in, int64_t words) {
  for (int64_t word = 0; word < words; ++word) store(out, word, even_groups(load<uint64_t>(in, word), 1));
}

// out[j] = in[j / copies], for a power of two.
inline MaskBits repeat_bits(const void* in, int64_t copies) {
  MaskBits mask{};
  std::memcpy(mask.data(), in, kMaskBytes / copies);
  for (; copies > 1; copies /= 2) {
    for (int64_t word = 3; word >= 0; --word)
      mask[word] = space_groups(load<uint32_t>(mask.data(), word), 1) * 3;
  }
  return mask;
}

}  // namespace pypto
