// Two accesses to the same bytes, and the words for what is wrong with them.
#pragma once

#include "check/context.h"

namespace pypto::check {

// "Earlier" is as they ran here.
struct Conflict {
  // Between cores, which of the two ran first is chance.
  enum class Flow : uint8_t {
    Onward,     // the earlier should come first
    Backward,   // the later should: it writes what the earlier wanted to read
    FreesSlot,  // the read should come before the write, which is that of a later trip
  };

  Stamp earlier;
  Stamp later;
  Range range;
  bool in_gm = false;
  bool in_shared_scalars = false;
  uint32_t memory = 0;  // see `MemoryId`
  Flow flow = Flow::Onward;
};

// Nothing orders them.
void report_race(const Context& context, const Conflict& conflict, uint64_t count = 1);
// A load in one VF call of what an earlier one stored, with no barrier between.
void report_unfenced(const Context& context, const Conflict& conflict);
// Nothing orders them, but both stored the same bytes.
void report_duplicate(const Context& context, const Conflict& conflict);
// `reader` gets bytes that two unordered transfers of one pipe wrote.
void report_contested(const Context& context, const Conflict& conflict, const Stamp& reader);
// Another core filled the whole tile, and this one reads it narrowed.
void report_handoff(const Context& context, const Conflict& conflict);

Side side_of(const Context& context, const Stamp& stamp);
bool only_loads(const Stamp& atomic);

// "written on MTE2, vector core 3"
Party party_of(const Context& context, const Conflict& conflict, const Stamp& stamp);
std::vector<Party> both_parties(const Context& context, const Conflict& conflict);

}  // namespace pypto::check
