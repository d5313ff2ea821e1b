// What every file of operations needs.
#pragma once

#include "ir/call.h"
#include "machine/exec.h"

namespace pypto {

using namespace param;  // NOLINT(google-build-using-namespace): the vocabulary of records

// A value with no effect but its result.
constexpr Trait kValue = Trait::Yields | Trait::Pure;
constexpr Trait kInternalValue = kValue | Trait::Internal;

// Calls `visit(lane)` for each set bit, lowest first.
template <class Visit>
void for_each_lane(uint32_t lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(__builtin_ctz(lanes));
}

}  // namespace pypto
