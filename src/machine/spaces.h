// The on-chip buffers of an Ascend 950.
#pragma once

#include <array>
#include <string_view>

#include "ir/enums.h"
#include "support/bytes.h"

namespace pypto {

struct SpaceInfo {
  std::string_view buffer;
  int64_t bytes;      // an access beyond these faults
  int64_t usable;     // for tiles
  int64_t alignment;  // that a tile's address must have
};

inline constexpr std::array<SpaceInfo, kSpaceCount> kSpaces{{
    {"GM", 0, 0, 1},
    {"UB", 256 * kKiB, 248 * kKiB, 32},
    {"L1", 512 * kKiB, 512 * kKiB, 32},
    {"L0A", 64 * kKiB, 64 * kKiB, 512},
    {"L0B", 64 * kKiB, 64 * kKiB, 512},
    {"L0C", 256 * kKiB, 256 * kKiB, 64},
    {"the bias table", 4 * kKiB, 4 * kKiB, 1},
    {"the fixpipe buffer", 4 * kKiB, 4 * kKiB, 1},
    {"the left scale buffer", 4 * kKiB, 4 * kKiB, 32},
    {"the right scale buffer", 4 * kKiB, 4 * kKiB, 32},
}};

constexpr const SpaceInfo& info(MemorySpace space) { return kSpaces[static_cast<size_t>(space)]; }

// UB has two instances, and the second takes the place of GM.
constexpr size_t buffer_index(MemorySpace space, int64_t subblock) {
  return space == MemorySpace::Vec && subblock == 1 ? 0 : static_cast<size_t>(space);
}

// Every buffer is followed by this many bytes that no kernel can name, so that a vector kernel may
// read a whole register past the last byte that it needs.
constexpr int64_t kBufferSlack = 1024;

constexpr int kMutexCount = 32;

}  // namespace pypto
