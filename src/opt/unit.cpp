#include "opt/unit.h"

namespace pypto::opt {

Unit::Unit(const Subject& subject, const Assumptions& refuted) : subject(subject), refuted_(refuted) {
  const Function& original = subject.code->function;
  function = {.name = original.name, .kind = original.kind, .location = original.location};
  precondition = function;
  precondition.name += ".precondition";
}

Value* Unit::integer(int64_t value, DType dtype) {
  Value*& known = integers_[{dtype, value}];
  if (known == nullptr) {
    known = arena_.new_value(Type::scalar(dtype), Role::Constant, nullptr);
    known->integer = value;
  }
  return known;
}

Value* Unit::constant(Value& original) {
  return original.is(Kind::Scalar) && !is_float(original.dtype())
             ? integer(original.integer, original.dtype())
             : &original;
}

Instr* Unit::new_instr(const OpDef& op, const Instr& like) {
  Instr* instr = arena_.new_instr(op, like.location);
  instr->origin = like.origin;
  instr->origin_operand = like.origin_operand;
  return instr;
}

int64_t Unit::number_of(const Assumption& assumption) {
  const auto [entry, is_new] = numbers_.emplace(assumption, std::ssize(assumptions));
  if (is_new) assumptions.push_back(assumption);
  return entry->second;
}

}  // namespace pypto::opt
