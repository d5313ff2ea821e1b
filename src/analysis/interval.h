// The values that an integer can take.
#pragma once

#include <optional>

#include "analysis/scalar_function.h"

namespace pypto {

// Wide enough for INT64 and UINT64 together, and for their sums.
__extension__ using Wide = __int128;

struct Interval {
  Wide low = 0;
  Wide high = 0;

  static Interval of(DType dtype);
  bool within(const Interval& other) const { return low >= other.low && high <= other.high; }
  bool fits(DType dtype) const { return within(of(dtype)); }
  bool is_point() const { return low == high; }
  bool operator==(const Interval&) const = default;
};

Interval hull(const Interval& a, const Interval& b);

// The exact results of the lane function, before any wrapping. Nothing if they are not known.
std::optional<Interval> apply(ScalarFunction function, const Interval& a, const Interval& b);

// The comparison with its operands swapped.
ScalarFunction mirrored(ScalarFunction comparison);

// The part of `a` for which `a <comparison> b` can have this outcome.
Interval restricted(const Interval& a, ScalarFunction comparison, const Interval& b, bool outcome);

}  // namespace pypto
