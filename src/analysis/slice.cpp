#include "analysis/slice.h"

#include <algorithm>

#include "ir/control.h"
#include "ir/operands.h"

namespace pypto {

Slicer::Slicer(const Region& body) {
  size_t count = 0;
  walk(body, [&](const Instr&) { ++count; });
  nodes_.reserve(count);
  add(body, nullptr);
}

void Slicer::add(const Region& region, const Node* parent) {
  for (const Instr* instr : region) {
    const Node& node = nodes_.emplace_back(Node{instr, parent});
    for (const Value* value : defined_by(*instr)) writers_.emplace(value, &node);
    if (instr->op == &kExit) exits_.emplace(instr->target, &node);
    for (const Region& inner : instr->regions) add(inner, &node);
  }
}

InstrSet Slicer::slice(const std::function<bool(const Instr&)>& is_root, Dependence dependence) const {
  std::vector<const Node*> pending;
  for (const Node& node : nodes_) {
    if (is_root(*node.instr)) pending.push_back(&node);
  }
  const auto add_all = [&](auto range) {
    for (auto entry = range.first; entry != range.second; ++entry) pending.push_back(entry->second);
  };
  std::unordered_set<const Value*> variables;  // whose writers, which may be many, have been added
  const auto need = [&](const Value* value) {
    if (value == nullptr || value->role == Role::Constant) return;
    if (value->role == Role::Result || variables.insert(value).second) add_all(writers_.equal_range(value));
  };
  InstrSet needed;
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || !needed.insert(node->instr).second) continue;
    const Instr& instr = *node->instr;
    std::ranges::for_each(std::span(instr.args).subspan(is_assignment(instr) ? 1 : 0), need);
    // An operation on registers may read the variable that it writes.
    for (const Value* result : instr.results) {
      if (result->role == Role::Variable) need(result);
    }
    if (dependence == Dependence::Data) continue;
    pending.push_back(node->parent);
    if (!instr.regions.empty()) add_all(exits_.equal_range(&instr));
  }
  return needed;
}

InstrSet Slicer::exit_slice() const {
  InstrSet inside;
  for (const Node& node : nodes_) inside.insert(node.instr);
  return slice([&](const Instr& instr) { return instr.op == &kExit && !inside.contains(instr.target); },
               Dependence::DataAndControl);
}

void keep_only(Region& body, const InstrSet& kept) {
  std::erase_if(body, [&](const Instr* instr) { return !kept.contains(instr); });
  for (Instr* instr : body) {
    for (Region& inner : instr->regions) keep_only(inner, kept);
  }
}

}  // namespace pypto
