#include "interp/registers.h"

#include <algorithm>

#include "machine/attention.h"
#include "machine/counting_listener.h"
#include "machine/launch.h"
#include "machine/native.h"
#include "ops/memory/elision.h"
#include "ops/vf/instructions.h"
#include "ops/vf/memory/streams.h"
#include "ops/vf/saturation.h"

namespace pypto {
namespace {

template <bool Observed>
int64_t interpret(Exec& x, const Code& code) {
  const Step* const steps = code.steps.data();
  const Attention* const attention = Observed ? &Attention::of(*x.core) : nullptr;
  int64_t work = 0;
  for (uint32_t pc = 0; steps[pc].kind != StepKind::End; ++work) {
    const Step& step = steps[pc];
    x.step = &step;
    const bool is_heard = Observed && !(attention->skips_computing && only_computes(step));
    if (is_heard) x.listener->began(x);
    if (step.kind == StepKind::Op) {
      if (!take_shortcut(step, x.frame) && (Observed || !step.instr->op->has(Trait::OnlyObserved)))
        step.run(x);
      ++pc;
    } else {
      pc = follow(step, x.frame, pc);
      x.core->tick();
    }
    if (is_heard) x.listener->ended(x);
  }
  return work;
}

const NativeRegisterFunction& details_of(const Code& code) {
  return *static_cast<const NativeRegisterFunction*>(code.native.details.get());
}

bool suits_native_code(const ControlState& control, const Code& code) {
  if (control.word == ControlState::kLaunchWord) return true;
  return !saturates_arithmetic(control) &&
         std::ranges::all_of(details_of(code).conversions, [&](const Instr* instr) {
           return vf::cast_of(*instr, control).overflow == vf::cast_of(*instr, {}).overflow;
         });
}

// A failed attempt costs a copy more than none would, so a function that keeps failing is left alone.
constexpr int kMaxFailedFills = 8;

void open_windows(const Exec& call, const NativeRegisterFunction& details, Mirrors* mirrors,
                  RegisterFacts& facts) {
  size_t count = 0;
  for (size_t arg = 0; arg < call.step->arg_count; ++arg) {
    if (call.step->callee->parameters[arg].kind != Kind::Tile) continue;
    if (mirrors != nullptr) facts.windows[count++].address = call.tile(arg).address;
    else facts.windows[count++] = Mirrors::whole(facts.ub);
  }
  if (mirrors == nullptr) return;
  if (details.failed_fills.load(std::memory_order_relaxed) < kMaxFailedFills)
    forward_outputs(call, details.tiles, *mirrors);
  for (uint64_t rest = details.tiles.written; rest != 0; rest &= rest - 1)
    mirrors->prepare_for_writing(call.tile(std::countr_zero(rest)).address);
  mirrors->open(std::span(facts.windows, count));
}

void note_fills(const NativeRegisterFunction& details, bool succeeded) {
  const int failures = details.failed_fills.load(std::memory_order_relaxed);
  if (failures < kMaxFailedFills && (!succeeded || failures > 0))
    details.failed_fills.store(succeeded ? 0 : failures + 1, std::memory_order_relaxed);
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

void run_natively(Exec& x, const Code& code, void* entry) {
  // Machine code fills a register's cell before a call-back reads it.
  start_frame(*x.caller, x.frame, code.bytes_before_registers);
  const NativeRegisterFunction& details = details_of(code);
  const int64_t expected = details.last_work.load(std::memory_order_relaxed);
  RegisterFacts facts;
  Mirrors* mirrors = mirrors_of(x);
  facts.ub = ub_of(x);
  facts.prefetches = Prefetcher::of(x).schedule(expected);
  if (details.has_windows) open_windows(*x.caller, details, mirrors, facts);
  else if (mirrors != nullptr) mirrors->settle_between(int64_t{0}, info(MemorySpace::Vec).bytes);

  NativeCall native(x);
  native.facts = &facts;
  ensure(native.enter(entry, x.frame) == 0, {"compiled code refused an access that is legal"});

  if (mirrors != nullptr) note_fills(details, mirrors->close());
  // Threads share it, so it is written only when it is far out.
  if (std::abs(facts.prefetches.work - expected) > expected / 4)
    details.last_work.store(facts.prefetches.work, std::memory_order_relaxed);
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
  if (auto* counting = CountingListener::of(x.listener); counting != nullptr && counting->knows(call))
    x.listener = nullptr;
  if (x.listener != nullptr && Attention::of(*x.core).skips_call) x.listener = nullptr;
  void* entry = x.listener == nullptr ? call.core->launch.native_entry(code) : nullptr;
  if (entry != nullptr && suits_native_code(*x.control, code)) return run_natively(x, code, entry);
  enter_body(call, x.frame);
  const int64_t work = x.listener != nullptr ? interpret<true>(x, code) : interpret<false>(x, code);
  if (x.checking()) vf::report_unflushed_stores(x);
  else call.core->launch.interpreted(code, work);
}

}  // namespace pypto
