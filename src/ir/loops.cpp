#include "ir/loops.h"

#include <algorithm>
#include <unordered_set>

#include "ir/control.h"
#include "ir/operands.h"

namespace pypto {
namespace {

bool reads_memory(const Instr& instr) {
  const auto is_record = [](const Value* arg) { return arg != nullptr && arg->is(Kind::Record); };
  return instr.regions.empty() && !instr.results.empty() &&
         (!instr.op->has(Trait::Pure) || std::ranges::any_of(instr.args, is_record));
}

// It cannot fault, and all that it changes is a scalar or the printed output.
bool is_inert(const Instr& instr) {
  static const OpDef* const kPrintf = &required_op("printf");
  static const OpDef* const kClock = &required_op("get_cycle");
  if (!instr.regions.empty() || instr.op == kPrintf || instr.op == kClock ||
      instr.op->has(Trait::OnlyObserved))
    return true;
  if (instr.op->has(Trait::Copies)) return instr.args[0]->is(Kind::Scalar);
  return instr.lanes != nullptr && instr.op->has(Trait::Pure);
}

}  // namespace

LoopSlicer::LoopSlicer(const Instr& loop) { index(loop); }

void LoopSlicer::index(const Instr& construct) {
  for (const Region& region : construct.regions) {
    for (const Instr* instr : region) {
      parents_[instr] = &construct;
      for (const Value* value : defined_by(*instr)) writers_[value].push_back(instr);
      if (instr->op == &kExit) exits_[instr->target].push_back(instr);
      if (instr->op == &kExit && !parents_.contains(instr->target)) leaving_.push_back(instr);
      index(*instr);
    }
  }
}

std::vector<const Instr*> LoopSlicer::slice(std::vector<const Instr*> roots, Dependence dependence) const {
  std::unordered_set<const Instr*> seen(roots.begin(), roots.end());
  std::unordered_set<const Value*> followed;
  const auto add = [&](const Instr* instr) {
    if (parents_.contains(instr) && seen.insert(instr).second) roots.push_back(instr);
  };
  for (size_t next = 0; next < roots.size(); ++next) {
    const Instr* const instr = roots[next];
    for (const Value* arg : std::span(instr->args).subspan(is_assignment(*instr) ? 1 : 0)) {
      if (const auto found = writers_.find(arg); found != writers_.end() && followed.insert(arg).second)
        std::ranges::for_each(found->second, add);
    }
    if (dependence == Dependence::Data) continue;
    add(parents_.at(instr));
    if (const auto found = exits_.find(instr); found != exits_.end())
      std::ranges::for_each(found->second, add);
  }
  return roots;
}

bool may_poll(const Instr& loop) {
  return std::ranges::any_of(LoopSlicer(loop).exit_slice(),
                             [](const Instr* instr) { return reads_memory(*instr); });
}

bool is_open_ended(const Instr& loop) { return loop.op == &kLoop || (loop.op == &kFor && may_poll(loop)); }

std::vector<const Value*> loop_state(const Instr& loop) {
  std::vector<const Instr*> effects;
  walk(loop.regions[0], [&](const Instr& instr) {
    if (!is_inert(instr)) effects.push_back(&instr);
  });
  std::vector<const Value*> state(loop.results.begin(), loop.results.end());
  for (const Instr* instr : LoopSlicer(loop).slice(effects, LoopSlicer::Dependence::DataAndControl)) {
    // A mutex's tickets only ever grow.
    if (instr->op->has(Trait::OrdersPipes)) continue;
    for (const Value* value : defined_by(*instr)) {
      if (value->is(Kind::Scalar)) state.push_back(value);
    }
  }
  std::ranges::sort(state, {}, &Value::id);
  state.erase(std::unique(state.begin(), state.end()), state.end());
  return state;
}

}  // namespace pypto
