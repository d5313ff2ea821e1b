// How the threads of a warp's atomic fall on the sectors of L2.
#pragma once

#include <algorithm>

#include "profile/banks.h"

namespace pypto::profile {

class WarpSectors {
 public:
  struct Load {
    uint32_t words = 0;  // a bit for each four bytes
    uint16_t threads = 0;
    uint16_t most_alike = 0;  // on one element
  };

  // Threads come in any order, so nothing branches on whether a sector is new.
  void count(std::span<const int64_t> addresses) {
    std::array<uint16_t, kWarpSize> elements;
    size_t found = 0;
    int64_t repeats = 0;
    for (size_t lane = 0; lane < addresses.size(); ++lane) {
      const int64_t address = addresses[lane];
      const int64_t sector = address >> kShift;
      uint32_t& place = places_[hash(sector)];
      sectors_[found] = sector;
      loads_[found] = {};
      size_t at = std::min<size_t>(place - 1, found);
      place = static_cast<uint32_t>(at + 1);
      while (sectors_[at] != sector) ++at;
      found += at == found ? 1 : 0;
      elements[lane] = static_cast<uint16_t>(at * kElements + (address >> 1 & (kElements - 1)));
      const uint16_t alike = ++on_elements_[elements[lane]];
      repeats += alike > 1 ? 1 : 0;
      Load& load = loads_[at];
      load.words |= 1U << (address >> 2 & 31);
      ++load.threads;
      load.most_alike = std::max(load.most_alike, alike);
    }
    for (size_t lane = 0; lane < addresses.size(); ++lane) on_elements_[elements[lane]] = 0;
    for (size_t at = 0; at < found; ++at) places_[hash(sectors_[at])] = 0;
    count_ = found;
    collisions_ = repeats;
  }

  std::span<const int64_t> sectors() const { return std::span(sectors_).first(count_); }
  const Load& load(size_t at) const { return loads_[at]; }
  int64_t collisions() const { return collisions_; }

 private:
  static constexpr int kShift = 7;
  static constexpr int64_t kElements = kCacheLineBytes / 2;
  static_assert(kCacheLineBytes == 1 << kShift);

  static size_t hash(int64_t sector) { return (sector ^ sector >> 8) & 255; }

  // These two are all 0 between calls.
  std::array<uint32_t, 256> places_{};  // 1 + the first place in the lists at which to look for a sector
  std::array<uint16_t, kWarpSize * kElements> on_elements_{};
  std::array<int64_t, kWarpSize> sectors_{};
  std::array<Load, kWarpSize> loads_{};
  size_t count_ = 0;
  int64_t collisions_ = 0;
};

}  // namespace pypto::profile
