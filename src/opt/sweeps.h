// The loads and stores in the body of a sweep.
#pragma once

#include "ops/tile/formula.h"
#include "opt/writer.h"

namespace pypto::opt {

using tiles::Spread;

inline bool is_element_access(const Instr& instr) {
  return instr.op == &kSweepLoad || instr.op == &kSweepStore;
}

inline DType dtype_of(const Instr& access) {
  return (access.op == &kSweepLoad ? access.results[0] : access.args[ElementArg::Data])->dtype();
}

inline Spread spread_of(const Instr& access) {
  return access.op == &kSweepLoad ? static_cast<Spread>(access.args[ElementArg::Spread]->integer)
                                  : Spread::Element;
}

}  // namespace pypto::opt
