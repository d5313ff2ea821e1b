#include "jit/translate.h"

#include <atomic>

#include "machine/native.h"
#include "support/switches.h"

namespace pypto::jit {
namespace {

constexpr int64_t kTicksPerPoll = 16384;

std::atomic<bool> has_llvm{true};

}  // namespace

bool is_available() {
#if defined(__x86_64__)
  if (active_isa() == Isa::baseline) return false;
#endif
  return has_llvm.load(std::memory_order_relaxed);
}

void give_up() { has_llvm = false; }

bool Target::enables(std::string_view optimisation) { return is_switched_on(optimisation); }

CallBacks::CallBacks(Emitter& emitter, const Code& code)
    : e_(emitter), failed_(e_.label()), ticks_(e_.variable({Element::I32})) {
  for (const Step& step : code.steps) {
    if (step.kind == StepKind::Op) steps_[step.instr] = &step - code.steps.data();
  }
  e_.store(i32(kTicksPerPoll), ticks_);
}

void CallBacks::call(int64_t member, const std::string& more_args) {
  const Operand function = e_.load({Element::Pointer}, e_.offset(e_.call, member), 8);
  const Operand status = e_.emit({Element::I32}, {"call i32 ", function.text, "(", e_.call, more_args, ")"});
  check(status);
}

void CallBacks::check(const Operand& status) {
  e_.jump_if(e_.compare("ne", status, i32(0)), failed_, Emitter::Odds::Unlikely);
}

void CallBacks::run_step(const Instr& instr, const Operand& active, const Operand& warp) {
  call(offsetof(NativeCall, run_step), cat({", ", i32(steps_.at(&instr)), ", ", active, ", ", warp}));
}

Operand CallBacks::count_trip(const Operand& trips) {
  const Operand left = e_.binary("sub", e_.load({Element::I32}, ticks_), trips);
  e_.store(left, ticks_);
  return left;
}

void CallBacks::tick() {
  const Label done = e_.label();
  e_.jump_if(e_.compare("sgt", count_trip(), i32(0)), done, Emitter::Odds::Likely);
  e_.store(i32(kTicksPerPoll), ticks_);
  call(offsetof(NativeCall, poll), "");
  e_.place(done);
}

Operand CallBacks::facts() {
  return e_.load({Element::Pointer}, e_.offset(e_.call, offsetof(NativeCall, facts)), 8);
}

void CallBacks::finish() {
  e_.leave(i32(0));
  e_.place(failed_);
  e_.leave(i32(1));
}

}  // namespace pypto::jit
