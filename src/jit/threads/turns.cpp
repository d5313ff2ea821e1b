#include "jit/threads/turns.h"

#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

constexpr Shape kFlag{Element::I1};
constexpr Shape kWord{Element::I32};

}  // namespace

Turns::Turns(Warp& warp)
    : warp_(warp),
      e_(warp.e),
      warps_(block_shape(warp.code.function).warps()),
      resume_point_{e_.variable(kWord), kWord},
      is_first_round_(e_.variable(kFlag)),
      any_paused_(e_.variable(kFlag)),
      any_running_(e_.variable(kFlag)),
      barrier_is_open_(e_.variable(kFlag)),
      round_(e_.label()),
      turn_(e_.label()),
      resume_(e_.label()),
      next_(e_.label()) {
  e_.store(i1(true), is_first_round_);
  e_.store(i1(false), barrier_is_open_);
  e_.place(round_);
  e_.store(i1(false), any_paused_);
  e_.store(i1(false), any_running_);
  e_.store(i32(0), warp.index_slot);
  e_.place(turn_);
  e_.jump_if(e_.invert(e_.load(kFlag, is_first_round_)), resume_);

  const int64_t last_lanes = block_shape(warp.code.function).threads() % kWarpSize;
  warp.is_full = last_lanes == 0;
  const Operand is_last = e_.compare("eq", warp.index(), i32(warps_ - 1));
  warp.set_mask(warp.is_full ? i32(-1) : e_.select(is_last, i32((int64_t{1} << last_lanes) - 1), i32(-1)));
}

// Each slot has a row with a place for each warp.
Operand Turns::saved(const Warp::Slot& slot) {
  const int64_t size =
      std::max<int64_t>(4, int64_t{bits(slot.shape.element)} * std::max(slot.shape.lanes, 1) / 8);
  const auto [entry, is_new] = offsets_.try_emplace(slot.address.text, bytes_);
  if (is_new) bytes_ += round_up(size * warps_, 64);
  const Operand row = e_.offset(e_.frame, static_cast<int64_t>(warp_.code.image.size()) + entry->second);
  return e_.offset(row, e_.binary("mul", e_.cast("zext", warp_.index(), Element::I64), i64(size)));
}

void Turns::pause(const Instr& place, std::vector<Warp::Slot> slots, bool is_barrier) {
  if (!warp_.is_full) slots.push_back(warp_.mask_slot);
  for (const Value* value : warp_.outline.values()) {
    if (!warp_.analysis.fact(*value).invariant && warp_.outline.is_live_after(*value, place))
      slots.push_back(warp_.slot(*value));
  }
  for (const Warp::Slot& slot : slots) e_.store(e_.load(slot.shape, slot.address), saved(slot));
  resume_points_.push_back(e_.label());
  e_.store(i32(std::ssize(resume_points_)), saved(resume_point_));
  e_.store(i1(true), any_paused_);
  if (!is_barrier) e_.store(i1(true), any_running_);
  e_.jump(next_);

  e_.place(resume_points_.back());
  if (is_barrier) {
    // It stays closed only while some other warp runs, and that one keeps the rounds going.
    const Label open = e_.label();
    e_.jump_if(e_.load(kFlag, barrier_is_open_), open, Emitter::Odds::Likely);
    e_.store(i1(true), any_paused_);
    e_.jump(next_);
    e_.place(open);
  }
  for (const Warp::Slot& slot : slots) e_.store(e_.load(slot.shape, saved(slot)), slot.address);
}

int64_t Turns::finish() {
  if (!resume_points_.empty()) e_.store(i32(0), saved(resume_point_));
  e_.jump(next_);

  e_.place(resume_);
  for (size_t i = 0; i < resume_points_.size(); ++i) {
    e_.jump_if(e_.compare("eq", e_.load(kWord, saved(resume_point_)), i32(static_cast<int64_t>(i) + 1)),
               resume_points_[i]);
  }

  e_.place(next_);
  const Operand following = e_.binary("add", warp_.index(), i32(1));
  e_.store(following, warp_.index_slot);
  e_.jump_if(e_.compare("ult", following, i32(warps_)), turn_);
  if (!resume_points_.empty()) {
    e_.store(i1(false), is_first_round_);
    e_.store(e_.invert(e_.load(kFlag, any_running_)), barrier_is_open_);
    warp_.call_backs.tick();
    e_.jump_if(e_.load(kFlag, any_paused_), round_);
  }
  return bytes_;
}

}  // namespace pypto::jit
