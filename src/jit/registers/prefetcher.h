// Code that works through a `Prefetcher::Schedule` from inside loops, so that memory is busy while they
// compute.
#pragma once

#include "jit/emitter.h"

namespace pypto::jit::registers {

class Prefetches {
 public:
  // `facts` points to `RegisterFacts`.
  Prefetches(Emitter& emitter, const Operand& facts);

  // For each trip of a loop of that many instructions.
  void work(int64_t instructions);
  void finish();

 private:
  Operand field(int64_t offset) { return e_.offset(schedule_, offset); }

  Emitter& e_;
  Operand schedule_;
  Operand work_;
  Operand due_;
};

}  // namespace pypto::jit::registers
