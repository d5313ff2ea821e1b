#include "check/cures/flushes.h"

#include <algorithm>

#include "check/context.h"
#include "ir/control.h"

namespace pypto::check {
namespace {

// What a flush may not be moved across, or out of. A `while` loop may be polling.
std::vector<LocationId> signals_of(const Module& module) {
  const KnownOps ops;
  std::vector<LocationId> signals;
  for (const Function* function : module.functions()) {
    walk(function->body, [&](const Instr& instr) {
      if (instr.op->has(Trait::Synchronises) || instr.op->has(Trait::ScalarAtomic) || instr.op == ops.dcci ||
          instr.op == &kLoop)
        signals.push_back(instr.location);
    });
  }
  return signals;
}

std::optional<uint32_t> gap_for(const MissingFlush& flush, const Module& module, Outline& outline) {
  const Path& path = outline.path(module, flush.access);
  if (path.empty()) return std::nullopt;
  const auto levels_shared_with = [&](LocationId other) {
    return static_cast<size_t>(std::ranges::mismatch(path, outline.path(module, other)).in1 - path.begin());
  };
  size_t outermost = flush.other == flush.access ? 0 : levels_shared_with(flush.other);
  for (const LocationId signal : signals_of(module))
    outermost = std::max(outermost, levels_shared_with(signal));
  for (size_t level = std::min(outermost, path.size() - 1); level < path.size(); ++level) {
    const Statement& statement = outline.at(path[level]);
    const uint32_t gap = statement.gap_before + (flush.goes_before ? 0 : 1);
    if (statement.kind != Statement::Kind::Section && !statement.may_jump_out && outline.is_open(gap))
      return gap;
  }
  return std::nullopt;
}

}  // namespace

std::vector<Cure> plan_flushes(std::span<const std::shared_ptr<Trace>> traces, Outline& outline) {
  std::vector<Cure> cures;
  std::set<std::pair<uint32_t, Side>> taken;
  for (const auto& trace : traces) {
    const Module& module = trace->module;
    for (const MissingFlush& flush : trace->missing_flushes) {
      if (outline.is_silenced(module, flush.access) || outline.is_silenced(module, flush.other)) continue;
      const std::optional<uint32_t> gap = gap_for(flush, module, outline);
      if (!gap || !taken.emplace(*gap, flush.side).second) continue;
      const SyncCall call{.kind = SyncCall::Kind::Flush, .tensor = flush.tensor};
      cures.push_back({{{*gap, flush.side, call}}, &module, {flush.access, flush.other}});
    }
  }
  return cures;
}

}  // namespace pypto::check
