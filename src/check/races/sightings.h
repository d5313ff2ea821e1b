// The elements that one core's threads have lately read or atomically updated.
//
// Tables and bins are touched by many threads. Once two of different teams are in the shadow, any write
// conflicts with one of the two, and the rest add nothing.
#pragma once

#include <unordered_map>

#include "check/context.h"

namespace pypto::check {

class Sightings {
 public:
  // Names a byte of UB or GM. It is no host address, since those would make what is forgotten differ from run
  // to run.
  using Place = uint64_t;
  // Of address 0 in a shadow; null stands for UB.
  static Place origin_of(const Storage* storage);

  struct Sighting {
    Place place = 0;
    uint32_t time = 0;
    int16_t thread = 0;  // the latest
    bool by_several = false;
    bool is_ticket = false;
  };

  explicit Sightings(const Context& context) : context_(context) {}

  // Threads of one team can be ordered with each other, and not with the rest, short of a barrier. In UB that
  // takes a block's fence to be believed, since the other kind usually serves GM alone, and tiles are read by
  // many.
  int team_size(bool in_gm) const {
    constexpr int kEveryThread = 1 << 16;
    if (in_gm ? context_.has_fences : context_.signalling.has_block_fences) return kEveryThread;
    return context_.signalling.has_group_syncs ? kWarpSize : 1;
  }

  // The access without the lanes that add nothing, until the next call. Null if none is left. `buffer` is the
  // place from which it counts.
  const Access* without_repeats(const Exec& x, const Stamp& stamp, const Access& access, Place buffer);
  // Null unless one of `Context::tickets` has been there.
  const Sighting* latest_ticket(Place place, int size_log) const;

 private:
  const Context& context_;
  std::vector<Sighting> reads_;
  std::vector<Sighting> atomics_;
  std::unordered_map<Place, Sighting> displaced_tickets_;
  Access fresh_;
  std::array<Byte, kWarpSize> fresh_lanes_{};
};

}  // namespace pypto::check
