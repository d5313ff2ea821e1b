// Counts live registers in the order that the source has. The vendor's compiler may reorder.
#include <algorithm>
#include <unordered_map>

#include "ir/operands.h"
#include "profile/sites.h"

namespace pypto::profile {
namespace {

LiveRegisters weight(const Value& value, FunctionKind kind) {
  if (kind == FunctionKind::Threads) {
    // Constants and parameters are the same for all threads; predicates have registers of their own.
    const bool is_own = value.role == Role::Result || value.role == Role::Variable;
    if (!is_own || !value.is(Kind::Scalar) || value.dtype() == DType::Bool) return {};
    return {width(value.dtype()) == 8 ? 2 : 1, 0};
  }
  return {value.is(Kind::Register) ? 1 : 0, value.is(Kind::Mask) ? 1 : 0};
}

struct Occurrences {
  std::vector<uint32_t> reads;
  std::vector<uint32_t> writes;
};

std::unordered_map<const Value*, Occurrences> occurrences_in(const Code& code) {
  std::unordered_map<const Value*, Occurrences> all;
  for (uint32_t pc = 0; pc + 1 < code.steps.size(); ++pc) {
    const Step& step = code.steps[pc];
    if (step.instr->op->has(Trait::OnlyObserved) || step.kind == StepKind::Jump) continue;
    for (size_t i = 0; i < step.instr->args.size(); ++i) {
      const Value* arg = step.instr->args[i];
      if (arg != nullptr && use_of(*step.instr, i) != Use::Writes) all[arg].reads.push_back(pc);
      if (arg != nullptr && is_written(use_of(*step.instr, i))) all[arg].writes.push_back(pc);
    }
    for (const Value* result : step.instr->results)
      (step.kind == StepKind::ForNext ? all[result].reads : all[result].writes).push_back(pc);
  }
  return all;
}

std::vector<std::vector<uint32_t>> predecessors_in(const Code& code) {
  std::vector<std::vector<uint32_t>> all(code.steps.size());
  for (uint32_t pc = 0; pc + 1 < code.steps.size(); ++pc) {
    const StepKind kind = code.steps[pc].kind;
    if (kind != StepKind::Jump && kind != StepKind::Repeat) all[pc + 1].push_back(pc);
    if (kind != StepKind::Op && kind != StepKind::Command) all[code.steps[pc].target].push_back(pc);
  }
  return all;
}

}  // namespace

// Walks back from each read of a value until it meets a write.
std::vector<LiveRegisters> live_registers(const Code& code) {
  const auto predecessors = predecessors_in(code);
  std::vector<LiveRegisters> live(code.steps.size());
  std::vector<const Value*> last_visitor(code.steps.size());
  for (const auto& [value, at] : occurrences_in(code)) {
    const LiveRegisters size = weight(*value, code.function.kind);
    if (size.data + size.masks == 0) continue;
    for (std::vector<uint32_t> pending = at.reads; !pending.empty();) {
      const uint32_t pc = pending.back();
      pending.pop_back();
      for (const uint32_t before : predecessors[pc]) {
        if (last_visitor[before] == value) continue;
        last_visitor[before] = value;
        live[before].data += size.data;
        live[before].masks += size.masks;
        if (!std::ranges::binary_search(at.writes, before)) pending.push_back(before);
      }
    }
  }
  return live;
}

}  // namespace pypto::profile
