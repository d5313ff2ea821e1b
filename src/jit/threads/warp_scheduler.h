// The loop over a block's warps. A warp runs until a barrier, or until it yields to the next one;
// then what it still needs goes to memory, and a later round resumes it. Between two rounds the whole
// function can therefore return, and be entered again.
#pragma once

#include "interp/native_threads.h"
#include "jit/threads/warp.h"

namespace pypto::jit {

// Lanes that wait while others run a part of the construct.
struct HeldMask {
  std::optional<Warp::Slot> slot;  // nothing: the construct began with all lanes, and ends so
  const Instr* construct;
  bool is_else;
};

// Whether the function is entered for the first time.
Operand is_fresh_entry(Warp& warp);

class WarpScheduler {
 public:
  // Code after this runs once for each warp.
  WarpScheduler(Warp& warp, NativeThreads& details);

  // `masks` are those that the constructs around `place` hold, from the inside out.
  void wait_at_barrier(const Instr& place, const std::vector<HeldMask>& masks) { pause(place, masks, true); }
  void yield(const Instr& loop, const std::vector<HeldMask>& masks);
  // The same, once the warp has used up its turn in open-ended loops. `cost` comes from `trip_cost`.
  void spend(const Operand& cost, const Instr& loop, const std::vector<HeldMask>& masks);
  void renew_budget();

  // At the back-edge of any loop with a pause inside.
  void note_back_edge(const Instr& loop);

  void finish();

 private:
  size_t pauses() const { return resume_labels_.size(); }
  void pause(const Instr& place, const std::vector<HeldMask>& masks, bool is_barrier);
  NativeThreads::Row row_of(const Warp::Slot& slot);
  Operand saved(const Warp::Slot& slot);
  void suspend_if_due();

  Warp& warp_;
  Emitter& e_;
  NativeThreads& details_;
  const int64_t warps_;
  const Warp::Slot resume_point_;
  const Warp::Slot back_edge_;
  const Operand budget_;       // of the warp's turn
  const Operand rounds_left_;  // of the block's turn
  const Operand round_cost_;
  const Operand is_first_round_;
  const Operand any_paused_;
  const Operand any_running_;      // some warp has yielded in this round
  const Operand barrier_is_open_;  // none did in the last
  const Label round_;
  const Label turn_;
  const Label resume_;
  const Label next_;
  std::vector<Label> resume_labels_;
  std::unordered_map<std::string, NativeThreads::Row> rows_;
  std::unordered_map<const Instr*, uint32_t> back_edges_;
  bool can_suspend_ = false;
};

}  // namespace pypto::jit
