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

// It has its own bytes, whereas other records refer to somebody else's.
bool owns_bytes(const Value& record) {
  static const OpDef* const kNewRecord = &required_op("record.new");
  static const OpDef* const kNewArray = &required_op("array.new");
  return record.producer != nullptr &&
         (record.producer->op == kNewRecord || record.producer->op == kNewArray);
}

// The field that it reads or assigns, if that is always the same one.
std::optional<Field> fixed_field(const Instr& instr) {
  static const OpDef* const kGet = &required_op("record.get");
  static const OpDef* const kSet = &required_op("record.set");
  if ((instr.op != kGet && instr.op != kSet) || !owns_bytes(*instr.args[0]) || !instr.args[1]->is_constant())
    return std::nullopt;
  const Value& value = instr.op == kGet ? *instr.results[0] : *instr.args[3];
  return Field{instr.args[0], instr.args[1]->integer, width(value.dtype())};
}

bool may_read(const Instr& instr, const Field& field) {
  if (const std::optional<Field> other = fixed_field(instr)) return *other == field && !instr.results.empty();
  return std::ranges::any_of(instr.args, [&](const Value* arg) {
    return arg != nullptr && arg->is(Kind::Record) && (arg == field.record || !owns_bytes(*arg));
  });
}

// What bears on a loop's path or on its effects.
struct Bearing {
  InstrSet instrs;
  std::vector<Field> idle;
};

Bearing bearing_of(const Instr& loop) {
  Bearing found;
  walk(loop.regions[0], [&](const Instr& instr) {
    const std::optional<Field> field = fixed_field(instr);
    if (field && instr.results.empty() && std::ranges::count(found.idle, *field) == 0)
      found.idle.push_back(*field);
  });
  const auto is_root = [&](const Instr& instr) {
    const std::optional<Field> field = fixed_field(instr);
    return field ? instr.results.empty() && std::ranges::count(found.idle, *field) == 0 : !is_inert(instr);
  };
  const auto is_read = [&](const Field& field) {
    return std::ranges::any_of(found.instrs, [&](const Instr* instr) { return may_read(*instr, field); });
  };
  const Slicer slicer(loop.regions[0]);
  found.instrs = slicer.slice(is_root, Slicer::Dependence::DataAndControl);
  while (std::erase_if(found.idle, is_read) > 0)
    found.instrs = slicer.slice(is_root, Slicer::Dependence::DataAndControl);
  return found;
}

}  // namespace

bool may_poll(const Instr& loop) {
  return std::ranges::any_of(Slicer(loop.regions[0]).exit_slice(),
                             [](const Instr* instr) { return reads_memory(*instr); });
}

bool is_open_ended(const Instr& loop) { return loop.op == &kLoop || (loop.op == &kFor && may_poll(loop)); }

std::vector<const Value*> loop_state(const Instr& loop) {
  std::vector<const Value*> state(loop.results.begin(), loop.results.end());
  const Bearing bearing = bearing_of(loop);
  for (const Instr* instr : bearing.instrs) {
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

std::vector<Field> idle_fields(const Instr& loop) { return bearing_of(loop).idle; }

}  // namespace pypto
