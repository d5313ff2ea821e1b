// Nearly every trip of an innermost loop has full masks and stays inside its windows. One test at its top
// decides that from scalars alone, and its vector code then runs without a mask or a branch.
#pragma once

#include <map>
#include <set>

#include "ir/module.h"
#include "jit/emitter.h"

namespace pypto::jit::registers {

class Body;

class UsualTrip {
 public:
  // Emits the test, by going through the start of the loop's body once without its vector code.
  void probe(Body& body, const Region& region);
  bool is_probing() const { return is_probing_; }
  // Null if it has no conditions.
  const std::optional<Operand>& condition() const { return condition_; }

  struct Access {
    Operand pointer;
    std::optional<Operand> filled;  // what its window has readable afterwards, if that grows
  };
  // While probing.
  void require(const Operand& condition);
  std::map<const Value*, Operand> filled;  // by tile

  // What the test has settled.
  std::map<const Instr*, Access> accesses;
  std::set<const Instr*> full_masks;

 private:
  bool is_probing_ = false;
  std::optional<Operand> condition_;
};

}  // namespace pypto::jit::registers
