#include "check/cures/flushes.h"

#include <algorithm>

#include "analysis/slice.h"
#include "check/context.h"
#include "ir/control.h"
#include "ir/operands.h"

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

// The read that ends a `while` loop which does nothing but read one element of GM again and again, if any.
const Instr* cached_poll(const Instr& loop) {
  const KnownOps ops;
  std::set<const Value*> changing;
  bool only_waits = true;
  walk(loop.regions[0], [&](const Instr& inner) {
    changing.insert(defined_by(inner).begin(), defined_by(inner).end());
    only_waits &= inner.pipe.value_or(PipeType::S) == PipeType::S && inner.op != ops.dcci &&
                  inner.op != ops.write_element;
  });
  const InstrSet steering = Slicer(loop.regions[0]).exit_slice();
  for (const Instr* read : loop.regions[0]) {
    if (only_waits && steering.contains(read) && read->op == ops.read_element &&
        read->args[0]->is(Kind::Tensor) &&
        std::ranges::none_of(read->args, [&](const Value* arg) { return changing.contains(arg); }))
      return read;
  }
  return nullptr;
}

void add_poll_flush(std::map<uint32_t, Cure>& cures, const Trace& trace, const Instr& loop, Side side,
                    Outline& outline) {
  // In a helper the tensor may have another name.
  const Instr* const read =
      trace.module.at(loop.location).caller == LocationId::Unknown ? cached_poll(loop) : nullptr;
  const Path& path = outline.path(trace.module, loop.location);
  if (read == nullptr || path.empty() || outline.at(path.back()).body < 0) return;
  const uint32_t gap = outline.suite(outline.at(path.back()).body).first_gap;
  const auto looks = [&](const Instr* one) { return one->op == read->op && one->args[0] == read->args[0]; };
  for (const auto& [earlier, later] : trace.racing_lines) {
    if (!(looks(earlier) || looks(later)) || !outline.is_open(gap) ||
        outline.is_silenced(trace.module, earlier->location) ||
        outline.is_silenced(trace.module, later->location))
      continue;
    const SyncCall call{.kind = SyncCall::Kind::Flush, .tensor = read->args[0]->name};
    cures.try_emplace(gap, Cure{{{gap, side, call}}, &trace.module, {earlier->location, later->location}});
  }
}

}  // namespace

std::vector<Cure> plan_poll_flushes(std::span<const std::shared_ptr<Trace>> traces, Outline& outline) {
  std::map<uint32_t, Cure> by_gap;
  for (const auto& trace : traces) {
    for (const Function* function : trace->module.functions()) {
      if (function->kind != FunctionKind::Program) continue;
      walk(function->body, [&](const Instr& instr) {
        if (instr.op == &kLoop) add_poll_flush(by_gap, *trace, instr, function->side, outline);
      });
    }
  }
  std::vector<Cure> cures;
  for (auto& [gap, cure] : by_gap) cures.push_back(std::move(cure));
  return cures;
}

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
