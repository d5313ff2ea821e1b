// Replays the launches that lead to an array with an FP64 shadow beside every number.
#pragma once

#include "recording/replay.h"
#include "recording/wide/policy.h"

namespace pypto::recording {

// Neighbouring elements of the array, from `flat` on.
struct WideResults {
  int64_t flat;
  int64_t count;
  const Byte* bytes;
  const double* actual;
  const double* exact;
  const double* variance;
};

// The array must lie in the memory of launch `last`. `visit` is called on several threads, and must not
// throw. Returns the losses by line, on the kernel's own path.
std::vector<LineLosses> run_wide(Replayer& replayer, int last, const View& array, const Policy& policy,
                                 const std::function<void(const WideResults&)>& visit);

// Those of the launches leading to `last` that may round to a whole number.
std::set<int> integral_lines(Recording& recording, int last);
// Whether one of those launches converts floats to integers of 8 bits or fewer.
bool quantises(Recording& recording, int last);

// Those up to `last` whose results may reach it, in order. Their lines are numbered by then.
std::vector<int> launches_leading_to(Recording& recording, int last);

}  // namespace pypto::recording
