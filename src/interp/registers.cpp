#include "interp/registers.h"

#include "machine/attention.h"
#include "machine/counting_listener.h"
#include "machine/dry_run.h"
#include "machine/launch.h"
#include "ops/vf/memory/streams.h"

namespace pypto {
namespace {

template <bool Observed>
void interpret(Exec& x, const Code& code) {
  const Step* const steps = code.steps.data();
  const Attention* const attention = Observed ? &Attention::of(*x.core) : nullptr;
  for (uint32_t pc = 0; steps[pc].kind != StepKind::End;) {
    const Step& step = steps[pc];
    x.step = &step;
    // Control steps tell which lines have run.
    const bool is_observed =
        Observed && !(attention->skips_computing && step.kind == StepKind::Op && only_computes(step));
    if (is_observed) x.listener->began(x);
    if (step.kind == StepKind::Op) {
      if (!take_shortcut(step, x.frame) && (Observed || !step.instr->op->has(Trait::OnlyObserved)))
        step.run(x);
      ++pc;
    } else {
      pc = follow(step, x.frame, pc);
      x.core->tick();
    }
    if (is_observed) x.listener->ended(x);
  }
}

void start_frame(const Exec& call, Byte* frame, size_t bytes) {
  const Code& code = *call.step->callee;
  std::memcpy(frame, code.image.data(), bytes);
  for (size_t i = 0; i < code.parameters.size(); ++i) {
    const auto [kind, cell] = code.parameters[i];
    Byte* const to = frame + cell;
    if (kind == Kind::Tile) reinterpret_cast<TileCell*>(to)->take(call.as<TileCell>(i));
    else if (kind == Kind::Scalar && code.lanes == 1) store(to, 0, call.as<uint64_t>(i));
    else copy_cell(code.function.parameters[i]->type, to, call.cell(i), code.lanes);
  }
}

}  // namespace

Exec body_exec(const Exec& call, Byte* frame) {
  Exec x = call;
  x.frame = frame;
  x.caller = &call;
  x.lanes = call.step->callee->lanes;
  return x;
}

void enter_body(const Exec& call, Byte* frame) { start_frame(call, frame, call.step->callee->image.size()); }

void run_register_function(Exec& call) {
  const Code& code = *call.step->callee;
  Exec x = body_exec(call, call.core->scratch(code.image.size()));
  if (auto* counting = CountingListener::of(x.listener); counting != nullptr && counting->knows(call)) {
    if (is_dry(x)) return;
    x.listener = nullptr;
  }
  if (x.listener != nullptr && Attention::of(*x.core).skips_call) x.listener = nullptr;
  Launch& launch = call.core->launch;
  RegionVisit visit;
  if (x.listener == nullptr) {
    // Machine code fills a register's cell before a call-back reads it.
    start_frame(call, x.frame, code.bytes_before_registers);
    visit = launch.enter_function(x);
    if (visit.way == RegionVisit::Way::Skipped) return;
  }
  enter_body(call, x.frame);
  if (x.listener != nullptr) interpret<true>(x, code);
  else interpret<false>(x, code);
  if (x.checking()) vf::report_unflushed_stores(x);
  launch.leave_region(visit);
}

}  // namespace pypto
