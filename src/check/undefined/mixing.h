// What a replayed instruction does with its garbage. `undefined` are the output bits that depend on that.
#pragma once

#include "check/undefined/replay.h"

namespace pypto::check {

// Whether it spoils a result that defined data goes into, as opposed to carrying padding along. Constants and
// values that are broadcast do not count as data, unless `any_data_counts`.
bool mixes_garbage(Replay& replay, std::span<const Byte> undefined, bool any_data_counts);

// Whether the same elements would be undefined if the `varied` operands held other data.
bool is_independent_of_data(Replay& replay, std::span<const Byte> undefined, Replay::Operands varied);

// Sets the bits that are set in `more`, and returns whether that has made a further element undefined.
bool add_bits(const Replay& replay, std::span<Byte> undefined, std::span<const Byte> more);

}  // namespace pypto::check
