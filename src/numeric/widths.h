// From a width known at run time to code for that width.
#pragma once

#include <cstdint>

namespace pypto {

// Calls `visit` with a zero of the unsigned type that has `bytes` bytes.
template <class Visit>
[[gnu::always_inline]] inline void with_unsigned(int64_t bytes, const Visit& visit) {
  if (bytes == 4) visit(uint32_t{});
  else if (bytes == 2) visit(uint16_t{});
  else if (bytes == 1) visit(uint8_t{});
  else visit(uint64_t{});
}

}  // namespace pypto
