// A load or store of an interpreted block of threads. Nearly always its lanes are neighbours inside their
// container, and then all but the place is known from the last time.
#pragma once

#include "machine/exec.h"

namespace pypto {

class ElementSite {
 public:
  // Does what the step's `run` does. Every call must be for the same step and block.
  // Unless `is_observed`, the listener may not be told.
  void run(Exec& x, bool is_observed);

  bool is_ignored = false;  // see `Attention::ignored_load`

 private:
  void open(Exec& x);
  bool move_neighbours(Exec& x, bool is_observed);
  bool gather_unobserved(Exec& x) const;
  void prefetch_next_trip(const Byte* elements);

  Access access_;
  Byte* buffer_ = nullptr;  // once it is open
  int64_t count_ = 0;       // of the elements that may be touched
  int64_t unchecked_ = 0;   // of those, the ones whose indices need no checking
  bool has_guard_ = false;
  uint32_t values_ = 0;  // their cell
  uintptr_t latest_ = 0;
  uintptr_t stride_ = 0;
};

}  // namespace pypto
