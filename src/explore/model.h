// What the runs so far have taught: the partitions of the domains that the kernel's code tells apart.
#pragma once

#include "explore/partition.h"
#include "reach/probe.h"

namespace pypto::explore {

enum class Outcome : uint8_t { Passed, Discarded, Failed };

struct Run {
  Point point;
  Outcome outcome;
  reach::Observations seen;
};

// The class of a point in each partition.
using Classes = std::vector<uint8_t>;

struct Model {
  Model(const Domains& domains, const std::vector<Run>& runs);

  Classes classify(const Point& point) const;

  Formulas formulas;
  std::vector<Partition> partitions;  // the weightiest first
  std::vector<uint64_t> unexplained;  // the comparisons that no formula fits
};

}  // namespace pypto::explore
