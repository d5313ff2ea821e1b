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

constexpr size_t kMostPartitions = 56;

// The class of a point in each partition, and then zeros.
using Classes = std::array<uint8_t, kMostPartitions>;

std::vector<const Point*> points_of(const std::vector<Run>& runs);

struct Model {
  Model(const Domains& domains, const std::vector<Run>& runs);

  Classes classify(const Point& point) const;
  std::vector<Classes> classify(std::vector<const Point*> points) const;

  Formulas formulas;
  std::vector<Partition> partitions;  // the weightiest first
  std::vector<uint64_t> unexplained;  // the comparisons that no formula fits
};

}  // namespace pypto::explore
