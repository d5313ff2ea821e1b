#include "interp/body_facts.h"

#include <algorithm>

#include "machine/attention.h"
#include "ops/simt/polling.h"

namespace pypto {
namespace {

uint32_t place_of_thread_index(const Code& code) {
  uint32_t pc = 0;
  while (thread_op(*code.steps[pc].instr) != ThreadOp::LinearThreadIdx) ++pc;
  return pc;
}

}  // namespace

BodyFacts::BodyFacts(const Code& code)
    : shape(block_shape(code.function)), first_pc(place_of_thread_index(code)), shortcuts(code, first_pc) {
  const auto cell_of = [&](const Value* value) {
    return CellRange{code.cell(*value), static_cast<uint32_t>(cell_bytes(value->type, kWarpSize))};
  };
  for (const Step& step : std::span(code.steps).first(code.steps.size() - 1)) {
    const ThreadOp op = thread_op(*step.instr);
    const bool is_back_edge = step.kind == StepKind::ForNext || step.kind == StepKind::Repeat;
    steps.push_back({op, op == ThreadOp::Load || op == ThreadOp::Store ? sites++ : 0,
                     is_back_edge && may_poll(*step.instr),
                     !only_computes(step) && step.instr->op->name != "assign" && !is_barrier(op)});
    for (const Value* arg : step.instr->args) {
      if (arg != nullptr && arg->role == Role::Variable) variables.push_back(cell_of(arg));
    }
  }
  std::ranges::sort(variables);
  variables.erase(std::unique(variables.begin(), variables.end()), variables.end());
  if (std::ranges::none_of(steps, &StepFacts::polls)) return;
  for (const Value* value : steering_values(code.function)) steering.push_back(cell_of(value));
}

}  // namespace pypto
