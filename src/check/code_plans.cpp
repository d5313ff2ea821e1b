#include "check/code_plans.h"

#include <algorithm>

#include "check/thread_inputs.h"
#include "ir/control.h"

namespace pypto::check {
namespace {

bool is_plain_step(const Step& step) {
  if (step.kind != StepKind::Op) return false;
  const Instr& instr = *step.instr;
  for (size_t arg = 0; arg < instr.args.size(); ++arg) {
    const Value* const value = instr.args[arg];
    if (value == nullptr || value->is(Kind::Scalar) || value->is(Kind::Integers)) continue;
    if (value->is(Kind::Record) || use_of(instr, arg) != Use::Ignores) return false;
  }
  static const OpDef& kSetValidShape = required_op("set_validshape");
  return (instr.op->has(Trait::Pure) || instr.op == &kSetValidShape || is_assignment(instr)) &&
         std::ranges::none_of(instr.results, [](const Value* value) { return value->is(Kind::Record); });
}

}  // namespace

CodePlan::CodePlan(const Code& code) : unassigned(unassigned_reads(code.function)) {
  std::ranges::transform(code.steps, std::back_inserter(is_plain), is_plain_step);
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
