// Code that works through a core's `Lookahead` from inside loops, so that memory is busy while they compute.
#pragma once

#include "jit/emitter.h"

namespace pypto::jit::registers {

class Prefetcher {
 public:
  // `facts` points to `RegisterFacts`.
  Prefetcher(Emitter& emitter, const Operand& facts);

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
