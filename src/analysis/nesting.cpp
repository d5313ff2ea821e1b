#include "analysis/nesting.h"

#include "ir/control.h"

namespace pypto {

Nesting::Nesting(const Region& body) { add(body, nullptr); }

void Nesting::add(const Region& region, Instr* parent) {
  for (Instr* instr : region) {
    Place& place = places_[instr] = {instrs_.size(), 0, parent, &region};
    instrs_.push_back(instr);
    for (const Region& inner : instr->regions) add(inner, instr);
    place.end = instrs_.size();
  }
}

Instr* Nesting::loop_around(const Instr& instr) const {
  Instr* outer = parent(instr);
  while (outer != nullptr && !is_loop(*outer)) outer = parent(*outer);
  return outer;
}

Instr* Nesting::around(const Instr& instr, const OpDef& construct) const {
  Instr* outer = parent(instr);
  while (outer != nullptr && outer->op != &construct) outer = parent(*outer);
  return outer;
}

}  // namespace pypto
