// Two accesses to the same bytes, and the words for what is wrong with them.
#pragma once

#include "check/context.h"

namespace pypto::check {

// "Earlier" is as they ran here.
struct Conflict {
  Stamp earlier;
  Stamp later;
  Range range;
  bool in_gm = false;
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

// "written on MTE2, vector core 3"
Party party_of(const Context& context, const Conflict& conflict, const Stamp& stamp);

}  // namespace pypto::check
