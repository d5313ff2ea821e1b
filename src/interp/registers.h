// Runs a VF function, a whole register at a time.
#pragma once

#include "ops/memory/prefetch.h"

namespace pypto {

// What a vector function's machine code is told; see `NativeCall::facts`.
struct RegisterFacts {
  Byte* ub;
  Prefetcher::Schedule prefetches;
};

// What the JIT says of that code; see `Native::details`. It is made for the control word of a new launch.
struct NativeRegisterFunction {
  std::vector<const Instr*> conversions;      // those in line, which another word may change
  mutable std::atomic<int64_t> last_work{0};  // of a recent call, as a guess at the next
};

// `call` is the command; its arguments are those of `call.step->callee`.
void run_register_function(Exec& call);

// The state for running the steps of the body that `call` calls, in `frame`.
Exec body_exec(const Exec& call, Byte* frame);

// Makes `frame` a new frame of that body, with the arguments from `first_arg` on as its parameters.
void enter_body(const Exec& call, Byte* frame, size_t first_arg = 0);

}  // namespace pypto
