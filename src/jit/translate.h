// Lowered code, or a SIMT body, as LLVM IR. Python hands the text to llvmlite, and caches the result by it.
#pragma once

#include <optional>
#include <unordered_map>

#include "jit/emitter.h"
#include "machine/code.h"
#include "numeric/isa.h"
#include "opt/remark.h"

namespace pypto::jit {

struct Translation {
  std::string text;
  std::shared_ptr<const void> details;  // becomes `Code::native_details`
};

// Not on an x86 CPU without FMA and F16C, where generated code would call library routines for each lane.
bool is_available();
// For the rest of the process, because LLVM cannot be loaded.
void give_up();

// The function runs if the precondition holds. `code` is that of the kernel's function which they were made
// from.
Translation translate_lowered(const Code& code, const Function& precondition, const Function& function,
                              bool is_last_to_use_ub, bool may_be_polled);
// Whether lowered code may hold this operation on scalars or registers.
bool is_printable(const Instr& instr);

// Nothing if the body is left to the interpreter. Adds to `remarks` either way.
std::optional<Translation> translate_threads(const Code& code, std::set<opt::Remark>& remarks);

struct Target {
  Isa isa = active_isa();
  int vector_bytes() const { return isa == Isa::avx512 ? 64 : (isa == Isa::avx2 ? 32 : 16); }
  // False if PYPTO_PRO_JIT_WITHOUT lists the optimisation, or says "all". For tests and for hunting bugs.
  static bool enables(std::string_view optimisation);
};

// The calls from generated code back into ours (machine/native.h).
class CallBacks {
 public:
  CallBacks(Emitter& emitter, const Code& code);

  // Runs the instruction through its precompiled `run`. Its operands must be in their cells, and its
  // results then are.
  void run_step(const Instr& instr, const Operand& active = i32(1), const Operand& warp = i32(0));
  // For a loop's back-edge: polls once in a few thousand times.
  void tick();
  // For that of a short innermost loop: never polls, but brings the next poll nearer.
  Operand count_trip(const Operand& trips = i32(1));
  Operand facts();
  // Of a call that has left an exception in the `NativeCall` unless it returns 0.
  void check(const Operand& status);

  // Once, after all other code.
  void finish();

 private:
  void call(int64_t member, const std::string& more_args);

  Emitter& e_;
  std::unordered_map<const Instr*, int64_t> steps_;
  Label failed_;
  Operand ticks_;
};

}  // namespace pypto::jit
