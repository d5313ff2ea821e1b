// Gathers what the threads of one call touch in their tiles, for `CallMemo`.
#pragma once

#include <map>

#include "check/call_memo.h"
#include "check/races/races.h"
#include "machine/counting_listener.h"

namespace pypto::check {

class ThreadFootprint {
 public:
  ThreadFootprint(const Context& context, Races& races, const CallInputs& inputs)
      : context_(context), races_(races), inputs_(inputs), comparisons_before_(races.comparisons()) {}

  void accessing(const Exec& x, const Access& access);
  void ran(const Exec& call, std::span<const StepCount> steps);
  // Nothing if another call with these arguments could have another verdict.
  std::optional<CallFootprint> finish() const;

 private:
  // Of one load or store.
  struct Trail {
    Stamp stamp;
    Range tile;
    int size_log = 0;
    std::vector<Byte> is_touched;  // for each element
  };

  const Context& context_;
  Races& races_;
  const CallInputs& inputs_;
  const uint64_t comparisons_before_;
  std::map<const Step*, Trail> trails_;
  bool is_confined_ = true;  // to whole elements of the tiles
  bool took_every_way_ = true;
};

}  // namespace pypto::check
