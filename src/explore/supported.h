// A guess at the values of each parameter that the function does not discard: the multiples of some number,
// between two bounds.
#pragma once

#include "explore/model.h"

namespace pypto::explore {

class Supported {
 public:
  explicit Supported(const Domains& domains) : domains_(domains), axes_(domains.size()) {}

  void add(const Run& run);
  // Falls with each discarded run that has left the guess in the same way.
  double likelihood(const Point& point) const;
  // To the multiples, or at times to those of a divisor, which corrects a guess that is too narrow.
  void round(Point& point, Random& random) const;
  // Of the accepted runs, if there is one.
  int64_t highest(size_t parameter) const { return axes_[parameter].accepted.high; }

 private:
  struct Axis {
    reach::Extremes accepted;
    int64_t divisor = 0;
    std::vector<int64_t> discarded;
  };

  const Domains& domains_;
  std::vector<Axis> axes_;
};

}  // namespace pypto::explore
