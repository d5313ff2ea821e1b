// The loop over a block's warps. A warp runs until a barrier, or until it gives way to the next one;
// then what it still needs goes to memory, and a later round resumes it.
#pragma once

#include "jit/threads/warp.h"

namespace pypto::jit {

class Turns {
 public:
  // Code after this runs once for each warp.
  explicit Turns(Warp& warp);

  // `masks` are those that the constructs around `place` hold.
  void wait_at_barrier(const Instr& place, const std::vector<Warp::Slot>& masks) {
    pause(place, masks, true);
  }
  void give_way(const Instr& loop, const std::vector<Warp::Slot>& masks) { pause(loop, masks, false); }

  // Returns the bytes that the warps' state needs.
  int64_t finish();

 private:
  void pause(const Instr& place, std::vector<Warp::Slot> slots, bool is_barrier);
  Operand saved(const Warp::Slot& slot);

  Warp& warp_;
  Emitter& e_;
  const int64_t warps_;
  const Warp::Slot resume_point_;  // 0 when the warp has finished
  const Operand is_first_round_;
  const Operand any_paused_;
  const Operand any_running_;      // some warp has given way in this round
  const Operand barrier_is_open_;  // none did in the last
  const Label round_;
  const Label turn_;
  const Label resume_;
  const Label next_;
  std::vector<Label> resume_points_;
  std::unordered_map<std::string, int64_t> offsets_;
  int64_t bytes_ = 0;
};

}  // namespace pypto::jit
