// Whether garbage that was merely copied to an output could be its padding. When in doubt, it could.
#pragma once

#include "check/undefined/marks.h"

namespace pypto::check {

// Padding comes from a load that was narrower than the store, or fills most of a slot that holds a few
// results. `narrowest_load` is the least extent to which the block has narrowed one.
bool explains_padding(const Exec& store, int64_t narrowest_load, std::span<const Range> ranges,
                      std::span<const Spot> spots);

// Padding ends an axis, and rounds a row up. Other garbage is a hole if a result follows it. `garbage` is in
// the storage's shadow, and touches no further garbage.
bool is_hole(const Context& context, int64_t argument, Range garbage);

}  // namespace pypto::check
