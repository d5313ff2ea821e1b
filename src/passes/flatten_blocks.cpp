#include <unordered_map>

#include "ir/control.h"
#include "passes/passes.h"

namespace pypto {
namespace {

class Flattener {
 public:
  explicit Flattener(Function& function) {
    walk(function.body, [&](const Instr& instr) {
      if (instr.target != nullptr) ++exits_[instr.target];
    });
    flatten(function.body);
  }

 private:
  void flatten(Region& region) {
    Region kept;
    for (Instr* instr : region) {
      for (Region& inner : instr->regions) flatten(inner);
      if (instr->op == &kBlock) drop_final_exits(instr->regions[0], instr);
      if (instr->op == &kBlock && exits_[instr] == 0) {
        kept.insert(kept.end(), instr->regions[0].begin(), instr->regions[0].end());
      } else {
        kept.push_back(instr);
      }
      if (!kept.empty() && kept.back()->op == &kExit) break;
    }
    region = std::move(kept);
  }

  // An exit from `block` changes nothing where the block ends anyway.
  void drop_final_exits(Region& region, const Instr* block) {
    if (region.empty()) return;
    Instr* last = region.back();
    if (last->target == block) {
      region.pop_back();
      --exits_[block];
    } else if (last->op == &kIf) {
      for (Region& branch : last->regions) drop_final_exits(branch, block);
    }
  }

  std::unordered_map<const Instr*, int> exits_;
};

}  // namespace

void flatten_blocks(Function& function) { Flattener{function}; }

}  // namespace pypto
