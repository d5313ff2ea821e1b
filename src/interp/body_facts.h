// What the warp interpreter works out once for a SIMT function.
#pragma once

#include "interp/shortcuts.h"
#include "ops/simt/instructions.h"

namespace pypto {

struct CellRange {
  uint32_t offset;
  uint32_t bytes;

  auto operator<=>(const CellRange&) const = default;
};

struct BodyFacts {
  explicit BodyFacts(const Code& code);

  struct StepFacts {
    ThreadOp op;
    uint32_t site;       // of a load or store: how many come before it
    bool polls;          // the back-edge of a loop that may
    bool needs_hearing;  // even by a listener that skips computing
  };

  BlockShape shape;
  std::vector<StepFacts> steps;
  uint32_t sites = 0;
  uint32_t first_pc;  // the steps before it give the same in every warp
  Shortcuts shortcuts;
  std::vector<CellRange> variables;
  std::vector<CellRange> steering;
};

}  // namespace pypto
