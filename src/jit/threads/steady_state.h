// Most bodies are one grid-stride loop that carries nothing from trip to trip. While every lane of every warp
// has a trip to make, warps need no mask, and nothing to resume from: two plain loops run those rounds first.
#pragma once

#include <functional>

#include "jit/threads/warp.h"

namespace pypto::jit {

class SteadyState {
 public:
  using EmitRegion = std::function<void(std::span<Instr* const>)>;

  // Emits them, if the body has such a loop. `start_warp` must come before a warp's first instruction.
  SteadyState(Warp& warp, const std::function<void()>& start_warp, const EmitRegion& emit);

  // The base of the counter in the first trip that is still to be made.
  Operand first_counter(const Instr& loop) const;

 private:
  void for_each_warp(const std::function<void()>& emit);
  Operand further_whole_trips();

  Warp& warp_;
  Emitter& e_;
  const Instr* loop_;
  Operand rounds_;  // that are done
};

}  // namespace pypto::jit
