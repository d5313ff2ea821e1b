#include "ops/memory/elision.h"

#include <algorithm>
#include <utility>

#include "machine/launch.h"
#include "support/switches.h"

namespace pypto {
namespace {

bool may_elide(const Core& core) {
  const Launch& launch = core.launch;
  if (launch.listener != nullptr || launch.options.engine == Engine::Interpreter ||
      core.code.module.is_mixed())
    return false;
  if (!launch.executable.has_machine_code.load(std::memory_order_relaxed)) return false;
  for (const Step& step : core.code.steps) {
    // A `while` loop may be polling for another core.
    if (step.kind == StepKind::Repeat) return false;
    if (step.kind == StepKind::End) break;
    if (step.instr->op->has(Trait::Synchronises) && !step.instr->op->has(Trait::OrdersPipes)) return false;
    if (step.callee != nullptr && step.callee->function.kind == FunctionKind::Threads) return false;
  }
  return is_switched_on("elision");
}

struct Elision {
  bool is_decided = false;
  std::optional<Mirrors> mirrors;
};

// Running it early, and again in its turn, makes no difference.
bool can_run_early(const Step& step) {
  static const std::array kHarmless{find_op("group.current"), find_op("set_validshape")};
  return step.instr->lanes != nullptr || step.instr->op->has(Trait::Idempotent) ||
         std::ranges::count(kHarmless, step.instr->op) > 0;
}

// Visits the stores that are certain to come next, for as long as `visit` returns true.
template <class Visit>
void for_each_next_store(const Exec& command, const Visit& visit) {
  // With commands queued, the program has moved on or something else may come between.
  if (command.core->has_queued_commands()) return;
  Exec ahead = command;
  bool has_passed_store = false;
  for (++ahead.step; ahead.step->kind == StepKind::Op || ahead.step->kind == StepKind::Command;
       ++ahead.step) {
    const OpDef& op = ahead.op();
    if (op.has(Trait::OnlyObserved) || op.has(Trait::OrdersPipes)) continue;
    if (op.name != "store.vec") {
      // A new valid shape must not reach the stores before it.
      if (ahead.step->kind != StepKind::Op || !can_run_early(*ahead.step) ||
          (has_passed_store && op.name == "set_validshape"))
        return;
      op.run(ahead);
      continue;
    }
    has_passed_store = true;
    const std::optional<Mirror> output = stored_mirror(ahead);
    const bool can_stream = output && reinterpret_cast<uintptr_t>(output->gm) % kBlockBytes == 0;
    if (!output || (output->is_streamed && !can_stream) || !visit(*output)) return;
  }
}

}  // namespace

Mirrors* mirrors_of(const Exec& x) {
  auto& elision = x.core->attachments.get<Elision>();
  if (!std::exchange(elision.is_decided, true) && may_elide(*x.core)) {
    x.core->mirrors = &elision.mirrors.emplace(x.core->block.buffer(MemorySpace::Vec, x.core->subblock));
  }
  return x.core->mirrors;
}

std::optional<Mirror> next_store(const Exec& command) {
  std::optional<Mirror> first;
  for_each_next_store(command, [&](const Mirror& output) {
    first = output;
    return false;
  });
  return first;
}

void forward_outputs(const Exec& call, TileUses tiles, Mirrors& mirrors) {
  if (tiles.written == 0) return;
  for_each_next_store(call, [&](const Mirror& output) {
    // Bytes that went past the caches would be slow to read back.
    const uint64_t candidates = output.is_streamed ? tiles.written & ~tiles.read : tiles.written;
    for (size_t arg = 0; arg < std::min<size_t>(call.step->arg_count, 64); ++arg) {
      if (((candidates >> arg) & 1) != 0 && call.tile(arg).address == output.address &&
          mirrors.fill_directly(output))
        return true;
    }
    return false;
  });
}

}  // namespace pypto
