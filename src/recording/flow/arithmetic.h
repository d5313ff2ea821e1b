// The wirings of the instructions that compute, a function for each `Shape`.
#pragma once

#include "recording/flow/wiring.h"

namespace pypto::recording {

// An instruction that has just run.
struct Ran {
  int32_t in(size_t operand = Port::kNoOperand) const { return find_port(ports, Use::Reads, operand); }
  int32_t out(size_t operand = Port::kNoOperand) const { return find_port(ports, Use::Writes, operand); }
  Term term(int32_t port) const { return term_of(ports, port); }
  // A rule with the instruction's stages, for all the elements of a port.
  Rule rule_for(int32_t port, Rule::Form form = Rule::Form::Lanes) const;

  const Exec& x;
  const Facts& facts;
  Ports ports;
};

Wiring wire_fill(const Ran& ran);
Wiring wire_scalars(const Ran& ran);
Wiring wire_formula(const Ran& ran);
Wiring wire_tile_comparison(const Ran& ran);
Wiring wire_tile_reduction(const Ran& ran);
Wiring wire_register_lanes(const Ran& ran);
Wiring wire_register_conversion(const Ran& ran);
Wiring wire_register_reduction(const Ran& ran);
Wiring wire_warp_reduction(const Ran& ran);
Wiring wire_atomic(const Ran& ran);
Wiring wire_product(const Ran& ran);
// Adds the stages, and the terms that no probe finds.
Wiring wire_fixpipe(const Ran& ran, std::vector<Rule> drained);
// Makes a rule's result the second operand of an atomic store.
void combine_with_memory(const Ran& ran, Rule& rule);

}  // namespace pypto::recording
