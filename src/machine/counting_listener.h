// A listener that only counts. It can do without most events of a body, which makes it much cheaper.
#pragma once

#include "machine/listener.h"

namespace pypto {

// How often the warps of a block ran one step.
struct StepCount {
  int64_t runs = 0;
  int64_t active_lanes = 0;
  int64_t partings = 0;  // runs that sent some of the lanes elsewhere
  int64_t jumping_lanes = 0;
};

class CountingListener : public Listener {
 public:
  // Null if the listener is of another kind, or there is none.
  static CountingListener* of(Listener* listener) { return dynamic_cast<CountingListener*>(listener); }

  // If so, it is still told of every step of every body.
  virtual bool needs_steps() const { return false; }

  // Whether it already knows what this VF call will do. The body then runs unobserved, and may be compiled.
  virtual bool knows(const Exec& call) = 0;

  // In place of `began` and `ended` in a SIMT function, once its threads have all returned.
  virtual void ran(const Exec& call, std::span<const StepCount> steps) = 0;
};

inline bool needs_steps(Listener* listener) {
  const CountingListener* counting = CountingListener::of(listener);
  return listener != nullptr && (counting == nullptr || counting->needs_steps());
}

}  // namespace pypto
