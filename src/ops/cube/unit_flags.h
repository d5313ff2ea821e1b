// `phase=`: a flag on each 16 x 16 box of L0C that orders products and the fixpipe without any lock.
#pragma once

#include "ops/cube/strips.h"

namespace pypto::cube {

// One product's, or one read's, turn at some boxes. It does nothing for a call without a phase.
class UnitFlags {
 public:
  // `strips` are those of the Acc argument `arg`; `phase` is the AccPhase or STPhase argument.
  UnitFlags(Exec& x, size_t arg, const Strips& strips, size_t phase);

  // False if the command must wait.
  bool acquire() const;
  void release() const;

 private:
  template <class Visit>
  void for_each_box(const Visit& visit) const;
  SyncEvent event(SyncEvent::Action action, bool from_product, int64_t round) const;

  Exec& x_;
  size_t arg_;
  Strips strips_;
  AccPhase phase_;
  bool is_product_;
};

// Exempts an Acc argument from `auto_mutex` if the call has a phase.
void unlock_if_phased(Call& call, size_t arg, size_t phase);

}  // namespace pypto::cube
