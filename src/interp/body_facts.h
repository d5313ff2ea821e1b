// What the warp interpreter works out once for a SIMT function.
#pragma once

#include "interp/fast_path.h"
#include "machine/livelock.h"
#include "ops/simt/instructions.h"

namespace pypto {

struct BodyFacts {
  explicit BodyFacts(const Code& code);

  struct StepFacts {
    ThreadOp op;
    uint32_t site;            // of a load or store: how many come before it
    int cost;                 // of the back-edge of an open-ended loop, in a warp's turn
    bool is_always_reported;  // even by a listener that skips computing
  };

  BlockShape shape;
  std::vector<StepFacts> steps;
  uint32_t sites = 0;
  uint32_t first_pc;  // the steps before it give the same in every warp
  FastPath fast_path;
  std::vector<const Value*> accumulated;  // see `accumulated_parameters`
  std::vector<CellRange> variables;
  std::map<uint32_t, std::vector<CellRange>> loop_states;  // by back-edge, if any loop is open-ended
};

}  // namespace pypto
