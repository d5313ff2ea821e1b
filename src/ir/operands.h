// What an instruction does with its operands, as its record declares.
#pragma once

#include "ir/module.h"
#include "ir/op.h"

namespace pypto {

inline Use use_of(const Instr& instr, size_t arg) { return instr.op->params[arg].use; }

// Arguments, then results, as `Step::cells` counts them.
inline size_t operand_count(const Instr& instr) { return instr.args.size() + instr.results.size(); }
inline const Value* operand_of(const Instr& instr, size_t index) {
  return index < instr.args.size() ? instr.args[index] : instr.results[index - instr.args.size()];
}

inline bool is_assignment(const Instr& instr) {
  return instr.op->has(Trait::Copies) && instr.results.empty();
}

// Its results, or the variable of an assignment.
inline std::span<Value* const> defined_by(const Instr& instr) {
  return is_assignment(instr) ? std::span(instr.args).first(1) : std::span(instr.results);
}

}  // namespace pypto
