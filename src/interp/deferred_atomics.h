// The interpreter's use of the `AtomicLog`, without which host threads would pass one lock back and forth for
// each warp.
#pragma once

#include <vector>

#include "interp/atomic_log.h"

namespace pypto {

// The parameters that get only atomics whose results nobody reads, in a body that cannot signal to other
// blocks.
std::vector<const Value*> accumulated_parameters(const Code& code);

class DeferredAtomics {
 public:
  // Leaves out the `accumulated` parameters whose storage the call can also reach through another.
  void start(const Exec& call, std::span<const Value* const> accumulated);

  // Does what the step's `run` does, but perhaps not yet to memory.
  void run(Exec& x);
  void apply() {
    if (log_ && log_->size != 0) AtomicLog::apply(log_.get());
  }

 private:
  std::vector<const Value*> targets_;
  std::unique_ptr<AtomicLog> log_;
};

}  // namespace pypto
