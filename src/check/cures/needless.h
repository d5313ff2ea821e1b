// `needless-sync`: barriers and flags that a launch could have done without.
#pragma once

#include "check/cures/trace.h"
#include "check/findings.h"

namespace pypto::check {

// What the barriers inside vector functions and SIMT functions were needed for. Thread-safe.
class BodyBarriers {
 public:
  // A set of bits, one for each `MemBarMode` that was needed; `pl.simt.syncthreads` has only the first.
  using Needs = uint32_t;

  // Returns what it is known to be needed for.
  Needs passed(const Instr& barrier) { return needed(barrier, 0); }
  Needs needed(const Instr& barrier, Needs needs);

  // Both reports return the places of what has to stay as it is.
  std::vector<LocationId> report_needless(Findings& findings) const;

 private:
  std::mutex mutex_;
  std::map<const Instr*, Needs> needs_;
};

// The advice holds together: all of it can be followed at once.
std::vector<LocationId> report_needless(const Trace& trace, Findings& findings);

}  // namespace pypto::check
