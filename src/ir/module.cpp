#include "ir/module.h"

#include <algorithm>
#include "ir/op.h"

namespace pypto {

Module::Module() : locations(1) {}
Module::~Module() = default;

Value* Module::new_value(Type type, Role role, Function* owner) {
  Value* value = values_.emplace_back(std::make_unique<Value>()).get();
  value->type = std::move(type);
  value->role = role;
  value->id = static_cast<uint32_t>(values_.size() - 1);
  value->owner = owner;
  value->invariant = role == Role::Constant || role == Role::Parameter;
  return value;
}

Instr* Module::new_instr(const OpDef& op, LocationId location) {
  return instrs_.emplace_back(std::make_unique<Instr>(Instr{.op = &op, .location = location})).get();
}

Function* Module::new_function() { return functions_.emplace_back(std::make_unique<Function>()).get(); }

std::vector<Function*> Module::functions() const {
  std::vector<Function*> found;
  for (Function* program : {cube_program, vector_program}) {
    if (program != nullptr) found.push_back(program);
  }
  if (vector_program == nullptr) return found;
  walk(vector_program->body, [&](const Instr& instr) {
    if (instr.callee != nullptr && std::ranges::find(found, instr.callee) == found.end()) {
      found.push_back(instr.callee);
    }
  });
  return found;
}

std::string to_string(Side side) { return side == Side::Cube ? "cube" : "vector"; }

std::string describe(const Value& value) {
  if (value.is(Kind::Enum)) {
    return cat({"pl.", value.enumeration->name, ".", member_name(*value.enumeration, value.integer)});
  }
  if (value.is(Kind::DataType)) return cat({"pl.", value.dtype()});
  if (value.is(Kind::Text)) return cat({"the string \"", value.text, "\""});
  // Only the frontend knows the fields of a named tuple, so it leaves a description.
  if (value.is(Kind::Tuple))
    return value.text.empty() ? cat({"a list of ", value.elements.size()}) : value.text;
  if (!value.is(Kind::Scalar)) return describe(value.type);
  if (!value.is_constant()) return cat({"a run-time ", value.type.nominal, " scalar"});
  if (value.dtype() == DType::Bool) return value.integer != 0 ? "True" : "False";
  return is_float(value.dtype()) ? cat({"the float ", value.real}) : cat({"the integer ", value.integer});
}

bool has_trait(const Module& module, Trait trait) {
  bool found = false;
  for (const Function* function : module.functions())
    walk(function->body, [&](const Instr& instr) { found |= instr.op->has(trait); });
  return found;
}

}  // namespace pypto
