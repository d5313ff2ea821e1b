// Where the lanes of a warp stand.
//
// The lanes with the lowest program counter run, and the others wait until those catch up. As steps
// lie in the order of the source, both sides of a branch then meet after it, and lanes that leave a
// loop meet at its end.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "support/bytes.h"

namespace pypto {

struct LaneGroup {
  uint32_t pc;
  uint32_t lanes;

  bool operator==(const LaneGroup&) const = default;
};

// Groups of lanes at different steps.
class LaneGroups {
 public:
  static constexpr uint32_t kNowhere = ~0U;

  bool empty() const { return size_ == 0; }
  uint32_t lowest_pc() const { return empty() ? kNowhere : groups_[size_ - 1].pc; }
  std::span<const LaneGroup> all() const { return {groups_.data(), size_}; }
  void clear() { size_ = 0; }

  LaneGroup take_lowest() { return groups_[--size_]; }

  void add(LaneGroup group) {
    if (empty()) groups_[size_++] = group;
    else insert(group);
  }

 private:
  void insert(LaneGroup group) {
    size_t place = size_;
    while (place > 0 && groups_[place - 1].pc < group.pc) --place;
    if (place > 0 && groups_[place - 1].pc == group.pc) {
      groups_[place - 1].lanes |= group.lanes;
      return;
    }
    for (size_t i = size_++; i > place; --i) groups_[i] = groups_[i - 1];
    groups_[place] = group;
  }

  size_t size_ = 0;
  std::array<LaneGroup, kWarpSize> groups_{};  // highest first
};

struct Warp {
  bool finished() const { return ready.empty() && arrived.empty(); }

  LaneGroups ready;
  LaneGroups arrived;  // at a barrier
  uint32_t lanes = 0;  // that have a thread
  Byte* frame = nullptr;
  bool is_prepared = false;     // for the fast path
  bool took_fast_path = false;  // since its values were last spread
  int budget = 0;               // what is left of its turn
  uint32_t back_edge = 0;       // the outermost that it has taken; see `Spinner`
};

}  // namespace pypto
