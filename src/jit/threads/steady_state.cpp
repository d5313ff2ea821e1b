#include "jit/threads/steady_state.h"

#include <algorithm>

#include "jit/threads/compute.h"
#include "jit/threads/loop_order.h"
#include "jit/threads/warp_scheduler.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

constexpr Shape kWord{Element::I64};
// What stands before the loop is computed again in each trip, and the loop is compiled twice.
constexpr int64_t kMaxLeadingInstructions = 32;
constexpr int64_t kMaxInstructions = 100;

bool carries_nothing(const Warp& warp, const Instr& loop) {
  int64_t count = 0;
  bool is_fit = !warp.structure.is_escaped(loop);
  walk(loop.regions[0], [&](const Instr& instr) {
    is_fit &= (!is_loop(instr) || is_unrolled(instr)) && instr.target != &loop && ++count <= kMaxInstructions;
    for (const Value* value : defined_by(instr))
      is_fit &= value->is(Kind::Scalar) &&
                (value->role != Role::Variable || warp.structure.is_local_to(*value, loop));
  });
  return is_fit;
}

const Instr* find_loop(const Warp& warp) {
  if (block_shape(warp.code.function).threads() % warp.width != 0 || !Target::enables("whole-rounds"))
    return nullptr;
  int64_t leading = 0;
  for (const Instr* instr : warp.code.function.body) {
    if (warp.is_invariant(*instr)) continue;
    if (instr->op == &kFor)
      return is_grid_stride(warp, *instr) && is_interchanged(warp, *instr) && carries_nothing(warp, *instr)
                 ? instr
                 : nullptr;
    const bool only_computes = is_plain_computation(*instr) || thread_op(*instr) == ThreadOp::LinearThreadIdx;
    if (!only_computes || ++leading > kMaxLeadingInstructions) break;
  }
  return nullptr;
}

}  // namespace

SteadyState::SteadyState(Warp& warp, const std::function<void()>& start_warp, const EmitRegion& emit)
    : warp_(warp), e_(warp.e), loop_(find_loop(warp)) {
  if (loop_ == nullptr) return;
  warp.applied(*loop_, "whole-rounds", {"while all threads of the block have a trip, they need no masks"});
  warp.is_full = true;
  const Region& body = warp.code.function.body;
  const auto reach_loop = [&] {
    start_warp();
    emit({body.begin(), std::ranges::find(body, loop_)});
  };

  const Operand fewest = e_.variable(kWord);
  e_.store(i64(INT64_MAX), fewest);
  for_each_warp([&] {
    reach_loop();
    e_.store(e_.intrinsic("smin", {e_.load(kWord, fewest), further_whole_trips()}), fewest);
  });
  // The last whole round is left over, so that the loop still starts with a counter that it would have had.
  const Operand count = e_.select(is_fresh_entry(warp), e_.load(kWord, fewest), i64(0));

  const Operand done = e_.variable(kWord);
  const Label again = e_.label();
  const Label end = e_.label();
  e_.store(i64(0), done);
  e_.place(again);
  rounds_ = e_.load(kWord, done);
  e_.jump_if(e_.compare("eq", rounds_, count), end);
  for_each_warp([&] {
    reach_loop();
    warp_.set(*loop_->results[0], first_counter(*loop_));
    emit(loop_->regions[0]);
  });
  e_.store(e_.binary("add", rounds_, i64(1)), done);
  warp_.call_backs.tick();
  e_.jump(again);
  e_.place(end);
  rounds_ = count;
}

void SteadyState::for_each_warp(const std::function<void()>& emit) {
  const Label again = e_.label();
  e_.store(i32(0), warp_.index_slot);
  e_.place(again);
  emit();
  const Operand next = e_.binary("add", warp_.index(), i32(1));
  e_.store(next, warp_.index_slot);
  e_.jump_if(e_.compare("ult", next, i32(warp_.count)), again, Emitter::Odds::Likely);
}

// How many trips after its first this warp makes with all its lanes.
Operand SteadyState::further_whole_trips() {
  const Operand end = e_.binary("add", warp_.base(*loop_->args[0]), i64(warp_.width));
  const Operand room =
      e_.intrinsic("smax", {e_.intrinsic("ssub.sat", {warp_.base(*loop_->args[1]), end}), i64(0)});
  const Operand step = warp_.base(*loop_->args[2]);
  return e_.select(e_.compare("sgt", step, i64(0)),
                   e_.binary("udiv", room, e_.intrinsic("umax", {step, i64(1)})), i64(0));
}

Operand SteadyState::first_counter(const Instr& loop) const {
  const Operand start = warp_.base(*loop.args[0]);
  return &loop == loop_ ? e_.binary("add", start, e_.binary("mul", rounds_, warp_.base(*loop.args[2])))
                        : start;
}

}  // namespace pypto::jit
