// Ranks lines by the error that their rounding adds to an array: in turn, each is the only one to round.
#pragma once

#include "recording/replay.h"
#include "recording/wide/policy.h"

namespace pypto::recording {

// The distance of an array from its exact value.
struct Error {
  bool is_none() const { return changed == 0; }

  int64_t changed = 0;
  int64_t not_finite = 0;
  double squares = 0;  // of the finite distances
  double largest = 0;
};

struct RoundingLine {
  int line;
  Error effect;
  double share = 0;
  LineLosses losses;  // without those that do not matter to the array
};

struct RoundingReport {
  Error total;
  std::vector<RoundingLine> lines;  // the worst first
  Error without_worst;
};

RoundingReport rank_rounding(Replayer& replayer, int launch, const View& array);

}  // namespace pypto::recording
