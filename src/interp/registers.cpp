#include "interp/registers.h"

#include "machine/launch.h"
#include "ops/vf/memory/streams.h"

namespace pypto {
namespace {

template <bool Observed>
int64_t interpret(Exec& x, const Code& code) {
  const Step* const steps = code.steps.data();
  int64_t work = 0;
  for (uint32_t pc = 0; steps[pc].kind != StepKind::End; ++work) {
    const Step& step = steps[pc];
    x.step = &step;
    if constexpr (Observed) x.listener->began(x);
    if (step.kind == StepKind::Op) {
      step.run(x);
      ++pc;
    } else {
      pc = follow(step, x.frame, pc);
      x.core->tick();
    }
    if constexpr (Observed) x.listener->ended(x);
  }
  return work;
}

}  // namespace

Exec body_exec(const Exec& call, Byte* frame) {
  Exec x = call;
  x.frame = frame;
  x.caller = &call;
  x.lanes = call.step->callee->lanes;
  return x;
}

void enter_body(const Exec& call, Byte* frame, size_t first_arg) {
  const Code& code = *call.step->callee;
  std::memcpy(frame, code.image.data(), code.image.size());
  for (size_t i = 0; i < code.function.parameters.size(); ++i) {
    const Value& parameter = *code.function.parameters[i];
    copy_cell(parameter.type, frame + code.cell(parameter), call.cell(first_arg + i), code.lanes);
  }
}

void run_register_function(Exec& call) {
  const Code& code = *call.step->callee;
  Exec x = body_exec(call, call.core->scratch(code.image.size()));
  enter_body(call, x.frame);
  const int64_t work = x.listener != nullptr ? interpret<true>(x, code) : interpret<false>(x, code);
  if (x.checking()) vf::report_unflushed_stores(x);
  call.core->launch.interpreted(code, work);
}

}  // namespace pypto
