// What is worked out for each function of a kernel, and kept from launch to launch.
#pragma once

#include "check/call_memo.h"
#include "check/races/register_order.h"
#include "check/rules/mask_widths.h"

namespace pypto::check {

struct CodePlan {
  explicit CodePlan(const Code& code);

  std::vector<UnassignedRead> unassigned;
  std::vector<Byte> is_plain;  // for each step: it only computes scalars or descriptors
  std::vector<RegisterStep> register_steps;
  std::vector<MaskMismatch> mask_mismatches;
  std::unique_ptr<CallMemo> memo;  // if one call can stand for another
};

using CodePlans = std::unordered_map<const Code*, CodePlan>;

// Like all that uses an executable's attachments, it is called with the GIL held.
std::shared_ptr<const CodePlans> plans_of(const Executable& executable);

}  // namespace pypto::check
