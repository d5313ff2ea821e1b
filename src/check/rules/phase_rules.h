// The sanitizer's rules for `phase=`. They are stricter than the device, so checking mode leaves them out.
#pragma once

#include <map>

#include "check/context.h"

namespace pypto::check {

// One core's part.
class PhaseRules {
 public:
  explicit PhaseRules(const Context& context) : context_(context) {}

  // After each attempt at a command on M or FIX.
  void ended(const Exec& x);
  void core_ended() const;
  void deadlocked() const;

 private:
  struct Sum {
    bool is_phased = false;
    bool is_open = false;              // its latest product was `Partial`
    std::optional<LocationId> unread;  // a `Final` product
  };

  void multiplied(const Exec& x, AccPhase phase, Sum& sum) const;

  const Context& context_;
  std::map<std::pair<int, int64_t>, Sum> sums_;  // by declaration and slot
  std::map<PipeType, LocationId> waiting_;       // for a unit flag
};

}  // namespace pypto::check
