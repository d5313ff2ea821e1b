#include "check/races/phase_memo.h"

#include <algorithm>

namespace pypto::check {
namespace {

// A call that makes one trip would only pay for the tree.
constexpr int64_t kPhasesBeforeTree = 12;
// Addresses that come from data may never repeat.
constexpr size_t kMostNodes = 8192;
constexpr int kMostChildren = 64;

bool touch_the_same(const Span& a, const Span& b) {
  if (a.offset != b.offset || a.rows != b.rows || (a.row_offsets == nullptr) != (b.row_offsets == nullptr))
    return false;
  return a.row_offsets == nullptr || (std::equal(a.row_offsets, a.row_offsets + kWarpSize, b.row_offsets) &&
                                      std::equal(a.row_active, a.row_active + kWarpSize, b.row_active));
}

}  // namespace

void PhaseMemo::call_began() {
  nodes_.clear();
  lanes_.clear();
  state_ = State::Off;
  phases_ = 0;
}

void PhaseMemo::start_phase(uint32_t time) {
  time_ = time;
  at_ = 0;
  if (++phases_ <= kPhasesBeforeTree) return;
  if (nodes_.empty()) nodes_.emplace_back();
  state_ = State::Following;
}

bool PhaseMemo::follow(const Stamp& stamp, const Access& access, int warp) {
  if (stamp.time != time_) start_phase(stamp.time);
  if (state_ != State::Following) return false;
  int children = 0;
  for (int child = nodes_[at_].first_child; child != 0; child = nodes_[child].next_sibling, ++children) {
    const Node& node = nodes_[child];
    if (node.stamp.instr != stamp.instr || node.warp != warp ||
        !touch_the_same(node.access.span, access.span))
      continue;
    at_ = child;
    return true;
  }
  state_ = State::Leaving;
  has_room_ = children < kMostChildren;
  return false;
}

std::span<const PhaseMemo::Node* const> PhaseMemo::take_path() {
  if (state_ != State::Leaving) return {};
  state_ = has_room_ ? State::Adding : State::Off;
  path_.clear();
  for (int node = at_; node != 0; node = nodes_[node].parent) path_.push_back(&nodes_[node]);
  std::ranges::reverse(path_);
  return path_;
}

void PhaseMemo::extend(const Stamp& stamp, const Access& access, int warp, bool is_clean) {
  if (state_ != State::Adding) return;
  if (!is_clean || nodes_.size() == kMostNodes) {
    state_ = State::Off;
    return;
  }
  Node node{stamp, access, warp, at_, 0, nodes_[at_].first_child};
  if (Span& span = node.access.span; span.row_offsets != nullptr) {
    Lanes& lanes = lanes_.emplace_back();
    std::copy_n(span.row_offsets, kWarpSize, lanes.offsets.begin());
    std::copy_n(span.row_active, kWarpSize, lanes.active.begin());
    span.row_offsets = lanes.offsets.data();
    span.row_active = lanes.active.data();
  }
  at_ = nodes_[at_].first_child = static_cast<int>(nodes_.size());
  nodes_.push_back(node);
}

}  // namespace pypto::check
