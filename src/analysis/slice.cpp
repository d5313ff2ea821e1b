#include "analysis/slice.h"

#include <algorithm>
#include <unordered_map>

#include "ir/operands.h"

namespace pypto {
namespace {

struct Node {
  const Instr* instr;
  const Node* parent;
};

class Slicer {
 public:
  Slicer(const Region& body, const std::function<bool(const Instr&)>& is_root) : is_root_(is_root) {
    size_t count = 0;
    walk(body, [&](const Instr&) { ++count; });
    nodes_.reserve(count);
    add(body, nullptr);
  }

  InstrSet slice() {
    InstrSet needed;
    while (!pending_.empty()) {
      const Node* node = pending_.back();
      pending_.pop_back();
      if (node == nullptr || !needed.insert(node->instr).second) continue;
      pending_.push_back(node->parent);
      for (const Value* arg : node->instr->args) need(arg);
      // An operation on registers may read the variable that it writes.
      for (const Value* result : node->instr->results) {
        if (result->role == Role::Variable) need(result);
      }
    }
    return needed;
  }

 private:
  void add(const Region& region, const Node* parent) {
    for (const Instr* instr : region) {
      const Node& node = nodes_.emplace_back(Node{instr, parent});
      if (is_root_(*instr)) pending_.push_back(&node);
      for (const Value* value : defined_by(*instr)) writers_.emplace(value, &node);
      for (const Region& inner : instr->regions) add(inner, &node);
    }
  }

  void need(const Value* value) {
    if (value == nullptr || value->role == Role::Constant) return;
    const auto [first, last] = writers_.equal_range(value);
    for (auto writer = first; writer != last; ++writer) pending_.push_back(writer->second);
    writers_.erase(first, last);
  }

  const std::function<bool(const Instr&)>& is_root_;
  std::vector<Node> nodes_;
  std::vector<const Node*> pending_;
  std::unordered_multimap<const Value*, const Node*> writers_;
};

}  // namespace

InstrSet backward_slice(const Region& body, const std::function<bool(const Instr&)>& is_root) {
  return Slicer(body, is_root).slice();
}

void keep_only(Region& body, const InstrSet& kept) {
  std::erase_if(body, [&](const Instr* instr) { return !kept.contains(instr); });
  for (Instr* instr : body) {
    for (Region& inner : instr->regions) keep_only(inner, kept);
  }
}

}  // namespace pypto
