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
  return launch.executable.has_machine_code.load(std::memory_order_relaxed) &&
         core.code.ignores_other_cores && is_switched_on("elision");
}

struct Elision {
  bool is_decided = false;
  std::optional<Mirrors> mirrors;
};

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
    if (ahead.step->kind == StepKind::Command) ++ahead.serial;
    if (op.has(Trait::OnlyObserved) || op.has(Trait::OrdersPipes)) continue;
    if (op.name != "store.vec") {
      // A new valid shape must not reach the stores before it.
      const bool can_run_early = ahead.instr().lanes != nullptr || op.has(Trait::Idempotent);
      if (ahead.step->kind != StepKind::Op || !can_run_early ||
          (has_passed_store && op.name == "set_validshape"))
        return;
      if (!take_shortcut(*ahead.step, ahead.frame)) op.run(ahead);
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
  if (x.core->mirrors != nullptr) return x.core->mirrors;
  auto& elision = x.core->attachments.get<Elision>();
  if (!std::exchange(elision.is_decided, true) && may_elide(*x.core)) {
    x.core->mirrors = &elision.mirrors.emplace(x.core->block.late_zeroed(MemorySpace::Vec, x.core->subblock));
  }
  return x.core->mirrors;
}

Byte* ub_of(const Exec& x) {
  Buffer& ub = x.core->block.late_zeroed(MemorySpace::Vec, x.core->subblock);
  return mirrors_of(x) != nullptr ? ub.data() : ub.zeroed();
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
