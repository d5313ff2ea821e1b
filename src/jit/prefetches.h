// Code that works through a `Prefetcher::Schedule` from inside loops, so that memory is busy while they
// compute.
#pragma once

#include "jit/emitter.h"

namespace pypto::jit {

class Prefetches {
 public:
  Prefetches(Emitter& emitter, const Operand& schedule);

  // For each trip of a loop that does this much.
  void work(int64_t amount);
  void finish();

 private:
  Operand field(int64_t offset) { return e_.offset(schedule_, offset); }

  Emitter& e_;
  Operand schedule_;
  Operand work_;
  Operand due_;
};

}  // namespace pypto::jit
