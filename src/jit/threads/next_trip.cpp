#include "jit/threads/next_trip.h"

#include <algorithm>

#include "jit/lanes.h"

namespace pypto::jit {
namespace {

using enum ScalarFunction;

constexpr int kMaxDepth = 12;

bool takes_digits(ScalarFunction function) {
  return function == FloorDivide || function == Modulo || function == ShiftRight || function == And;
}

}  // namespace

// Even what does not depend on the counter: after a barrier, a value that has had its last use is lost.
bool NextTrip::is_recomputed(const Value& value) const {
  const Instr* made = value.producer;
  return made != nullptr && !is_loop(*made) && !warp_.is_invariant(*made) &&
         warp_.structure.contains(loop_, *made);
}

NextTrip::Course NextTrip::course_of(const Value& value, int depth) {
  if (!value.is_integer() || warp_.form(value) == Form::Varying || depth > kMaxDepth) return Course::Unknown;
  if (const auto found = courses_.find(&value); found != courses_.end()) return found->second;
  if (is_recomputed(value)) return courses_[&value] = course_of_result(*value.producer, depth);
  if (!warp_.is_at_hand(value) || (value.role == Role::Variable && warp_.structure.is_local_to(value, loop_)))
    return Course::Unknown;
  return &value == loop_.results[0] ? Course::Moves : Course::Stays;
}

NextTrip::Course NextTrip::course_of_result(const Instr& instr, int depth) {
  if (thread_op(instr) == ThreadOp::Load) {
    const Course index = course_of(*instr.args[kOffset], depth + 1);
    return index == Course::Moves ? Course::Jumps : index;
  }
  const ScalarFunction function = scalar_function(instr);
  if (function == Other || is_comparison(function) || warp_.analysis.has_one_quotient(instr))
    return Course::Unknown;
  Course course = Course::Stays;
  for (const Value* arg : std::span(instr.args).first(instr.lanes->arity))
    course = std::max(course, course_of(*arg, depth + 1));
  const bool jumps =
      course == Course::Moves && takes_digits(function) && warp_.form(*instr.args[0]) == Form::Uniform;
  return jumps ? Course::Jumps : course;
}

Operand NextTrip::value_of(const Value& value) {
  if (&value == loop_.results[0]) return warp_.e.binary("add", warp_.base(value), warp_.base(*loop_.args[2]));
  if (!is_recomputed(value)) return warp_.base(value);
  if (const auto found = values_.find(&value); found != values_.end()) return found->second;
  const Instr& instr = *value.producer;
  if (thread_op(instr) == ThreadOp::Load) return values_[&value] = load(instr);
  std::vector<Operand> operands;
  for (const Value* arg : std::span(instr.args).first(instr.lanes->arity)) operands.push_back(value_of(*arg));
  const ScalarFunction function = scalar_function(instr);
  if (function == Convert) return values_[&value] = operands[0];
  // Unsigned division is the quicker.
  const DType dtype =
      takes_digits(function) && warp_.analysis.range_at(instr, 0).low >= 0 ? DType::UInt64 : DType::Int64;
  return values_[&value] = find_inline_lanes(lane_kernel(function, dtype))->emit(dtype, operands);
}

Operand NextTrip::load(const Instr& instr) {
  Emitter& e = warp_.e;
  const Container& container = containers_.of(instr);
  const DType dtype = instr.results[0]->dtype();
  const Operand offset = value_of(*instr.args[kOffset]);
  e.jump_if(e.compare("uge", offset, container.readable.count), given_up, Emitter::Odds::Unlikely);
  const Operand address = warp_.lane_address(container.start, element_of(dtype), offset);
  return e.resize(e.load({element_of(dtype)}, address), Element::I64, is_signed(dtype));
}

}  // namespace pypto::jit
