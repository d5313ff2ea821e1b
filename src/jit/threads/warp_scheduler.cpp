#include "jit/threads/warp_scheduler.h"

#include "analysis/loops.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

using Phase = NativeThreads::Phase;
using Odds = Emitter::Odds;

constexpr Shape kFlag{Element::I1};
constexpr Shape kStateWord{Element::I32};

Operand phase_address(Warp& warp) { return warp.e.offset(warp.e.frame, std::ssize(warp.code.image)); }
Operand word_of(Phase phase) { return i32(static_cast<int32_t>(phase)); }
Operand is_in(Warp& warp, Phase phase) {
  return warp.e.compare("eq", warp.e.load(kStateWord, phase_address(warp)), word_of(phase));
}

}  // namespace

Operand is_fresh_entry(Warp& warp) { return is_in(warp, Phase::Fresh); }

WarpScheduler::WarpScheduler(Warp& warp, NativeThreads& details)
    : warp_(warp),
      e_(warp.e),
      details_(details),
      warps_(warp.count),
      resume_point_{e_.variable(kStateWord), kStateWord},
      back_edge_{e_.variable(kStateWord), kStateWord},
      budget_(e_.variable(kStateWord)),
      rounds_left_(e_.variable(kStateWord)),
      round_cost_(e_.variable(kStateWord)),
      is_first_round_(e_.variable(kFlag)),
      any_paused_(e_.variable(kFlag)),
      any_running_(e_.variable(kFlag)),
      barrier_is_open_(e_.variable(kFlag)),
      round_(e_.label()),
      turn_(e_.label()),
      resume_(e_.label()),
      next_(e_.label()) {
  details_.state_bytes = round_up(sizeof(NativeThreads::Header), 64);
  for (const Step& step : warp.code.steps) {
    if (step.kind != StepKind::ForNext && step.kind != StepKind::Repeat) continue;
    back_edges_[step.instr] = static_cast<uint32_t>(&step - warp.code.steps.data());
    can_suspend_ |= step.kind == StepKind::Repeat || step.polls;
  }
  e_.store(can_suspend_ ? is_fresh_entry(warp) : i1(true), is_first_round_);
  e_.store(is_in(warp, Phase::BarrierOpen), barrier_is_open_);
  e_.store(i32(int64_t{kRoundsPerTurn} * kPollingTripsPerTurn), rounds_left_);
  e_.place(round_);
  e_.store(i1(false), any_paused_);
  e_.store(i1(false), any_running_);
  e_.store(i32(1), round_cost_);
  e_.store(i32(0), warp.index_slot);
  e_.place(turn_);
  renew_budget();
  e_.jump_if(e_.invert(e_.load(kFlag, is_first_round_)), resume_);

  const int64_t last_lanes = block_shape(warp.code.function).threads() % warp.width;
  warp.is_full = last_lanes == 0;
  const Operand is_last = e_.compare("eq", warp.index(), i32(warps_ - 1));
  warp.set_mask(warp.is_full ? warp.full_mask()
                             : e_.select(is_last, i32((int64_t{1} << last_lanes) - 1), warp.full_mask()));
}

NativeThreads::Row WarpScheduler::row_of(const Warp::Slot& slot) {
  const auto size =
      static_cast<uint32_t>(std::max(4, bits(slot.shape.element) * std::max(slot.shape.lanes, 1) / 8));
  const auto offset = static_cast<uint32_t>(std::ssize(warp_.code.image) + details_.state_bytes);
  const auto [entry, is_new] = rows_.try_emplace(slot.address.text, NativeThreads::Row{offset, size});
  if (is_new) details_.state_bytes += round_up(size * warps_, 64);
  return entry->second;
}

Operand WarpScheduler::saved(const Warp::Slot& slot) {
  const NativeThreads::Row row = row_of(slot);
  return e_.offset(e_.offset(e_.frame, row.offset),
                   e_.binary("mul", e_.cast("zext", warp_.index(), Element::I64), i64(row.bytes)));
}

void WarpScheduler::renew_budget() { e_.store(i32(kWarpTurnBudget), budget_); }

void WarpScheduler::note_back_edge(const Instr& loop) {
  if (!can_suspend_) return;
  const uint32_t pc = back_edges_.at(&loop);
  details_.loop_states[pc];
  const Operand place = saved(back_edge_);
  e_.store(e_.intrinsic("umax", {e_.load(kStateWord, place), i32(pc)}), place);
}

void WarpScheduler::yield(const Instr& loop, const std::vector<HeldMask>& masks) {
  note_back_edge(loop);
  pause(loop, masks, false);
}

void WarpScheduler::spend(const Operand& cost, const Instr& loop, const std::vector<HeldMask>& masks) {
  const Operand left = e_.binary("sub", e_.load(kStateWord, budget_), cost);
  e_.store(left, budget_);
  const Label goes_on = e_.label();
  e_.jump_if(e_.compare("sgt", left, i32(0)), goes_on, Odds::Likely);
  e_.store(i32(kPollingTripsPerTurn), round_cost_);
  yield(loop, masks);
  e_.place(goes_on);
}

void WarpScheduler::pause(const Instr& place, const std::vector<HeldMask>& masks, bool is_barrier) {
  std::vector<Warp::Slot> slots;
  NativeThreads::ResumePoint& point =
      details_.resume_points.emplace_back(NativeThreads::ResumePoint{&place, {}});
  const auto hold = [&](const HeldMask& mask) {
    if (mask.slot) slots.push_back(*mask.slot);
    point.masks.push_back(
        {mask.slot ? std::optional(row_of(*mask.slot)) : std::nullopt, mask.construct, mask.is_else});
  };
  hold({warp_.is_full ? std::nullopt : std::optional(warp_.mask_slot), nullptr, false});
  std::ranges::for_each(masks, hold);
  for (const Value* value : warp_.structure.live_after(place)) {
    if (!warp_.analysis.fact(*value).invariant) slots.push_back(warp_.slot(*value));
  }
  for (const Warp::Slot& slot : slots) e_.store(e_.load(slot.shape, slot.address), saved(slot));
  resume_labels_.push_back(e_.label());
  e_.store(i32(std::ssize(resume_labels_)), saved(resume_point_));
  e_.store(i1(true), any_paused_);
  if (!is_barrier) e_.store(i1(true), any_running_);
  e_.jump(next_);

  e_.place(resume_labels_.back());
  if (is_barrier) {
    // It stays closed only while some other warp runs, and that one keeps the rounds going.
    const Label open = e_.label();
    e_.jump_if(e_.load(kFlag, barrier_is_open_), open, Odds::Likely);
    e_.store(i1(true), any_paused_);
    e_.jump(next_);
    e_.place(open);
  }
  for (const Warp::Slot& slot : slots) e_.store(e_.load(slot.shape, saved(slot)), slot.address);
  for (const Value* value : warp_.structure.live_after(place)) warp_.refresh_loose(*value);
}

void WarpScheduler::suspend_if_due() {
  const Operand left = e_.binary("sub", e_.load(kStateWord, rounds_left_), e_.load(kStateWord, round_cost_));
  e_.store(left, rounds_left_);
  e_.jump_if(e_.compare("sgt", left, i32(0)), round_, Odds::Likely);
  e_.store(
      e_.select(e_.load(kFlag, barrier_is_open_), word_of(Phase::BarrierOpen), word_of(Phase::BarrierClosed)),
      phase_address(warp_));
  e_.leave(i32(NativeThreads::kSuspended));

  details_.resume_point = row_of(resume_point_);
  details_.back_edge = row_of(back_edge_);
  for (auto& [pc, rows] : details_.loop_states) {
    for (const Value* value : loop_state(*warp_.code.steps[pc].instr)) {
      const Warp::Slot slot = warp_.slot(*value);
      if (const auto row = rows_.find(slot.address.text); row != rows_.end())
        rows.push_back({row->second, slot.shape.lanes, bits(slot.shape.element)});
    }
  }
}

void WarpScheduler::finish() {
  if (pauses() > 0) e_.store(i32(0), saved(resume_point_));
  e_.jump(next_);

  e_.place(resume_);
  for (size_t i = 0; i < pauses(); ++i) {
    e_.jump_if(e_.compare("eq", e_.load(kStateWord, saved(resume_point_)), i32(static_cast<int64_t>(i) + 1)),
               resume_labels_[i]);
  }

  e_.place(next_);
  const Operand following = e_.binary("add", warp_.index(), i32(1));
  e_.store(following, warp_.index_slot);
  e_.jump_if(e_.compare("ult", following, i32(warps_)), turn_);
  if (pauses() == 0) return;
  const Label done = e_.label();
  e_.store(i1(false), is_first_round_);
  e_.store(e_.invert(e_.load(kFlag, any_running_)), barrier_is_open_);
  e_.jump_if(e_.invert(e_.load(kFlag, any_paused_)), done);
  if (can_suspend_) {
    suspend_if_due();
  } else {
    warp_.call_backs.tick();
    e_.jump(round_);
  }
  e_.place(done);
}

}  // namespace pypto::jit
