// The elements that one core's threads have lately read or atomically updated.
//
// Tables and bins are touched by many threads. Once two of them are in the shadow, any write conflicts
// with one of the two, and the rest add nothing.
#pragma once

#include "check/stamp.h"
#include "machine/exec.h"

namespace pypto::check {

class Sightings {
 public:
  struct Sighting {
    const Byte* address = nullptr;
    uint32_t time = 0;
    int16_t thread = 0;  // the latest
    bool by_several = false;
  };

  // The access without the lanes that add nothing, until the next call. Null if none is left.
  const Access* without_repeats(const Exec& x, const Stamp& stamp, const Access& access, const Byte* buffer);
  // Null if there was none, or it is forgotten.
  const Sighting* latest_atomic(const Byte* address, int size_log) const;

 private:
  std::vector<Sighting> reads_;
  std::vector<Sighting> atomics_;
  Access fresh_;
  std::array<Byte, kWarpSize> fresh_lanes_{};
};

}  // namespace pypto::check
