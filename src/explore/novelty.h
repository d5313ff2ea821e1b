// How much a point would add to the runs so far: the classes, and their pairs and triples, that few or none
// have had.
#pragma once

#include "explore/model.h"

namespace pypto::explore {

class Novelty {
 public:
  Novelty(const Model& model, const std::vector<Run>& runs);

  void add(const Run& run, const Classes& padded);
  double of(const Classes& padded) const;
  // How likely the function is to accept a point, by the class of which it has discarded most.
  double acceptance(const Classes& classes) const;

  struct Goal {
    size_t partition;
    int wanted;
  };
  // Weighty partitions and rare classes are the likeliest.
  Goal draw(Random& random) const;
  // For a class that could not be reached, so that it is drawn less often.
  void missed(Goal goal) { ++singles_[cell(goal.partition, goal.wanted)].misses; }

 private:
  struct Single {
    int accepted = 0;
    int discarded = 0;
    int misses = 0;
  };

  static size_t cell(size_t partition, int number) { return partition * kMostClasses + number; }

  const Model& model_;
  std::vector<Single> singles_;
  std::vector<uint8_t> pairs_;  // a triangle with its diagonal, of how well each was covered
  std::vector<bool> triples_;
};

// Whether the run came to a line that the partition was learnt from.
bool has_reached(const Run& run, const Partition& partition);

}  // namespace pypto::explore
