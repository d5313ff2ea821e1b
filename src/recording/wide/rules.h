// Evaluates a rule in FP64.
#pragma once

#include <cmath>

#include "recording/flow/wiring.h"

namespace pypto::recording {

// Arrays that last until the next `reset`.
class Scratch {
 public:
  double* take(int64_t count) {
    if (used_ == arrays_.size()) arrays_.emplace_back();
    std::vector<double>& array = arrays_[used_++];
    if (std::ssize(array) < count) array.resize(count);
    return array.data();
  }
  double* filled(int64_t count, double value);
  const double* zeros(int64_t count);
  void reset() { used_ = 0; }

 private:
  std::vector<std::vector<double>> arrays_;
  size_t used_ = 0;
  std::vector<std::vector<double>> zeros_;  // ever longer
};

inline bool is_multiple(double value, double unit) { return std::rint(value / unit) * unit == value; }

// How many elements a term of a rule has.
int64_t series_length(const Rule& rule, size_t term);

// `terms` has the series of each. With `quantises`, rounding to a whole number is an error and no part of the
// formula. The result's own rounding is left to the caller, but not that of the steps towards it.
WideOperand evaluate(const Rule& rule, Ports ports, std::span<const WideOperand> terms, bool quantises,
                     Scratch& scratch);

}  // namespace pypto::recording
