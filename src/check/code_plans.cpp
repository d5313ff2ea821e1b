#include "check/code_plans.h"

#include <algorithm>

#include "check/thread_inputs.h"

namespace pypto::check {

CodePlan::CodePlan(const Code& code) : unassigned(unassigned_reads(code.function)) {
  if (code.function.kind == FunctionKind::Threads && !code.polls) {
    if (auto inputs = thread_inputs(code.function)) memo = std::make_unique<CallMemo>(std::move(*inputs));
  }
  if (code.function.kind != FunctionKind::Registers) return;
  register_steps = plan_register_steps(code);
  mask_mismatches = find_mask_mismatches(code);
  if (auto inputs = call_inputs(code.function); inputs && mask_mismatches.empty())
    memo = std::make_unique<CallMemo>(std::move(*inputs));
}

std::shared_ptr<const CodePlans> plans_of(const Executable& executable) {
  auto& kept = executable.attachments.get<std::shared_ptr<const CodePlans>>();
  // A memo that other shapes have filled would keep this launch's out.
  const auto is_full = [](const auto& entry) { return entry.second.memo && !entry.second.memo->has_room(); };
  if (kept && std::ranges::none_of(*kept, is_full)) return kept;
  auto plans = std::make_shared<CodePlans>();
  for (const auto& code : executable.codes()) plans->emplace(code.get(), *code);
  return kept = plans;
}

}  // namespace pypto::check
