#include "analysis/slice.h"
#include "ir/control.h"
#include "ir/operands.h"
#include "passes/passes.h"

namespace pypto {
namespace {

// It does more than write values.
bool has_effect(const Instr& instr) {
  return defined_by(instr).empty() || !(instr.op->has(Trait::Pure) || is_assignment(instr));
}

void remove_empty_branches(Region& region) {
  std::erase_if(region, [](Instr* instr) {
    for (Region& inner : instr->regions) remove_empty_branches(inner);
    return instr->op == &kIf && instr->regions[0].empty() && instr->regions[1].empty();
  });
}

}  // namespace

void remove_dead_code(Function& function) {
  keep_only(function.body, backward_slice(function.body, has_effect));
  remove_empty_branches(function.body);
}

}  // namespace pypto
