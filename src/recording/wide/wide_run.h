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
// throw. Returns the losses by line.
std::vector<LineLosses> run_wide(Replayer& replayer, int last, const View& array, const Policy& policy,
                                 const std::function<void(const WideResults&)>& visit);

// Those up to `last` whose results may reach it, in order. Their lines are numbered by then.
std::vector<int> launches_leading_to(Recording& recording, int last);

}  // namespace pypto::recording
