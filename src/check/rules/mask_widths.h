// Masks that were made for lanes of another width than those they govern. That is legal and common, so
// it is reported only where it leaves out data that the mask was evidently meant to cover.
#pragma once

#include "check/context.h"

namespace pypto::check {

struct MaskMismatch {
  const Instr* maker = nullptr;  // null if the step has no mismatch
  size_t mask = 0;               // arguments of the step
  size_t data = 0;
  int64_t made_for = 0;  // bytes of a lane
  int64_t used_for = 0;
};

// One for each step of a VF function; none if no step has a mismatch.
std::vector<MaskMismatch> find_mask_mismatches(const Code& code);

// Before the step runs.
void check_mask_width(const Context& context, const Exec& x, const MaskMismatch& mismatch);

}  // namespace pypto::check
