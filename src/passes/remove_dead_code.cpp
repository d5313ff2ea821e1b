#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/control.h"
#include "ir/operands.h"
#include "passes/passes.h"

namespace pypto {
namespace {

// What an instruction writes if that is all it does; otherwise nothing.
std::span<Value* const> only_effect(const Instr& instr) {
  return instr.op->has(Trait::Pure) || is_assignment(instr) ? defined_by(instr) : std::span<Value* const>();
}

void sweep(Region& region, const std::unordered_set<const Instr*>& live) {
  std::erase_if(region, [&](Instr* instr) {
    for (Region& inner : instr->regions) sweep(inner, live);
    if (instr->op == &kIf) return instr->regions[0].empty() && instr->regions[1].empty();
    return !live.contains(instr);
  });
}

}  // namespace

void remove_dead_code(Function& function) {
  std::unordered_map<const Value*, std::vector<const Instr*>> writers;
  std::vector<const Instr*> pending;
  walk(function.body, [&](const Instr& instr) {
    if (only_effect(instr).empty()) pending.push_back(&instr);
    for (const Value* written : only_effect(instr)) writers[written].push_back(&instr);
  });

  std::unordered_set<const Instr*> live;
  const auto need = [&](const Value* value) {
    const auto found = writers.find(value);
    if (found == writers.end()) return;
    pending.insert(pending.end(), found->second.begin(), found->second.end());
    writers.erase(found);
  };
  while (!pending.empty()) {
    const Instr* instr = pending.back();
    pending.pop_back();
    if (!live.insert(instr).second) continue;
    std::ranges::for_each(instr->args, need);
    // An operation on registers may read the one that it writes.
    std::ranges::for_each(instr->results, need);
  }
  sweep(function.body, live);
}

}  // namespace pypto
