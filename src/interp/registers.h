// Runs a VF function, a whole register at a time.
#pragma once

#include "ops/memory/elision.h"
#include "ops/memory/prefetch.h"

namespace pypto {

// What a vector function's machine code is told; see `NativeCall::facts`.
struct RegisterFacts {
  static constexpr size_t kMaxWindows = 24;

  Byte* ub;
  Prefetcher::Schedule prefetches;
  UbWindow windows[kMaxWindows];  // for the tiles among the arguments, in order
};

// What the JIT says of that code, and what its calls have shown; see `Native::details`.
struct NativeRegisterFunction {
  // The code is made for the control word of a new launch. Another word may change these.
  std::vector<const Instr*> conversions;
  bool has_windows = false;  // otherwise it takes all of UB as it lies
  TileUses tiles;

  mutable std::atomic<int64_t> last_work{0};  // of a recent call, as a guess at the next
  mutable std::atomic<int> failed_fills{0};   // lately, of outputs that it was to write straight to GM
};

// `call` is the command; its arguments are those of `call.step->callee`.
void run_register_function(Exec& call);

// The state for running the steps of the body that `call` calls, in `frame`.
Exec body_exec(const Exec& call, Byte* frame);

// Makes `frame` a new frame of that body, with its arguments as its parameters.
void enter_body(const Exec& call, Byte* frame);

}  // namespace pypto
