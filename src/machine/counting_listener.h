// A listener that only counts. It can do without most events of a body, which makes it much cheaper.
#pragma once

#include "machine/listener.h"

namespace pypto {

class CountingListener : public Listener {
 public:
  // Null if the listener is of another kind, or there is none.
  static CountingListener* of(Listener* listener) { return dynamic_cast<CountingListener*>(listener); }

  // If so, it is still told of every step of every body.
  virtual bool needs_steps() const { return false; }

  // Whether it already knows what this VF call will do. The body then runs unheard, and may be compiled.
  virtual bool knows(const Exec& call) = 0;

  // In place of `began` and `ended` in a SIMT function: the active lanes have run the steps from `first`
  // to `x.step`. If they `parted`, that one sent some of them elsewhere.
  virtual void ran(const Exec& x, uint32_t first, bool parted) = 0;
};

inline bool needs_steps(Listener* listener) {
  const CountingListener* counting = CountingListener::of(listener);
  return listener != nullptr && (counting == nullptr || counting->needs_steps());
}

}  // namespace pypto
