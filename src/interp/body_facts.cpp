#include "interp/body_facts.h"

#include <algorithm>

#include "interp/deferred_atomics.h"
#include "interp/thread_block.h"
#include "ir/operands.h"
#include "machine/attention.h"

namespace pypto {
namespace {

uint32_t place_of_thread_index(const Code& code) {
  uint32_t pc = 0;
  while (thread_op(*code.steps[pc].instr) != ThreadOp::LinearThreadIdx) ++pc;
  return pc;
}

}  // namespace

BodyFacts::BodyFacts(const Code& code)
    : shape(block_shape(code.function)),
      first_pc(place_of_thread_index(code)),
      fast_path(code, first_pc),
      accumulated(accumulated_parameters(code)) {
  const auto cell_of = [&](const Value* value) {
    return CellRange{code.cell(*value), static_cast<uint32_t>(cell_bytes(value->type, kWarpSize))};
  };
  for (const Step& step : std::span(code.steps).first(code.steps.size() - 1)) {
    const ThreadOp op = thread_op(*step.instr);
    steps.push_back({op, op == ThreadOp::Load || op == ThreadOp::Store ? sites++ : 0,
                     step.polls || step.kind == StepKind::Repeat ? trip_cost(step.polls) : 0,
                     !only_computes(step) && !is_assignment(*step.instr) && !is_barrier(op)});
    for (const Value* arg : step.instr->args) {
      if (arg != nullptr && arg->role == Role::Variable) variables.push_back(cell_of(arg));
    }
  }
  std::ranges::sort(variables);
  variables.erase(std::unique(variables.begin(), variables.end()), variables.end());
  if (std::ranges::none_of(steps, &StepFacts::cost)) return;
  for (uint32_t pc = 0; pc < steps.size(); ++pc) {
    if (code.steps[pc].kind == StepKind::ForNext || code.steps[pc].kind == StepKind::Repeat)
      loop_states[pc] = loop_state_cells(code, pc);
  }
}

}  // namespace pypto
