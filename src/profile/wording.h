// Numbers as the profiler's sentences give them.
#pragma once

#include <cmath>

#include "support/errors.h"

namespace pypto::profile {

inline double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }
inline double ratio(int64_t part, int64_t whole) {
  return ratio(static_cast<double>(part), static_cast<double>(whole));
}
inline std::string percent(double share) { return cat({std::llround(100 * share), "%"}); }
inline std::string about(double value) {
  const int64_t tenths = std::llround(10 * value);
  return tenths % 10 == 0 || tenths >= 1000 ? cat({(tenths + 5) / 10}) : cat({tenths / 10, ".", tenths % 10});
}

}  // namespace pypto::profile
