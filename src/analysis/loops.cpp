#include "analysis/loops.h"

#include <algorithm>

#include "analysis/slice.h"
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

bool may_poll(const Instr& loop) {
  return std::ranges::any_of(Slicer(loop.regions[0]).exit_slice(),
                             [](const Instr* instr) { return reads_memory(*instr); });
}

bool is_open_ended(const Instr& loop) { return loop.op == &kLoop || (loop.op == &kFor && may_poll(loop)); }

std::vector<const Value*> loop_state(const Instr& loop) {
  std::vector<const Value*> state(loop.results.begin(), loop.results.end());
  for (const Instr* instr : backward_slice(loop.regions[0], std::not_fn(is_inert))) {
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
