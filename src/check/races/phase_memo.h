// Between two barriers, a block's threads mostly touch their tiles just as they did on an earlier trip.
//
// The accesses of a phase, from its start, are a path in a tree. Each path was free of races when it was
// added, and the barrier orders all that came before, so it is again. Nor has the shadow anything to learn
// from it: for other commands, one access of a call is as good as another. Only where a phase leaves the tree
// does its path so far have to reach the shadow.
#pragma once

#include <deque>

#include "check/races/stamp.h"
#include "machine/exec.h"

namespace pypto::check {

// Of one call, whose threads only barriers order.
class PhaseMemo {
 public:
  struct Node {
    Stamp stamp;
    Access access;
    int warp = 0;
    int parent = 0;
    int first_child = 0;
    int next_sibling = 0;
  };

  void call_began();
  // Whether the phase, with this access, has so far repeated an earlier one.
  bool follow(const Stamp& stamp, const Access& access, int warp);
  // If not: the accesses that it has taken until now, oldest first, once.
  std::span<const Node* const> take_path();
  // And then whether this one was found free of races.
  void extend(const Stamp& stamp, const Access& access, int warp, bool is_clean);

 private:
  enum class State : uint8_t { Following, Leaving, Adding, Off };
  struct Lanes {
    std::array<int64_t, kWarpSize> offsets;
    std::array<Byte, kWarpSize> active;
  };

  void start_phase(uint32_t time);

  std::vector<Node> nodes_;  // the root first
  std::deque<Lanes> lanes_;  // of those that are scattered
  std::vector<const Node*> path_;
  State state_ = State::Off;
  int at_ = 0;
  bool has_room_ = false;  // for another child of that node
  uint32_t time_ = 0;
  int64_t phases_ = 0;
};

}  // namespace pypto::check
