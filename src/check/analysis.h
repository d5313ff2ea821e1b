// What the checker works out from a kernel's text, before it runs.
#pragma once

#include <unordered_map>

#include "ir/module.h"
#include "ir/op.h"

namespace pypto::check {

inline Use use_of(const Instr& instr, size_t arg) {
  return instr.op->params.size() == 0 ? Use::Ignores : instr.op->params[arg].use;
}
constexpr bool is_written(Use use) { return use == Use::Writes || use == Use::Updates; }

// For each parameter of the kernel, whether any instruction may write through it.
std::vector<bool> written_arguments(const Module& module);

// For each instruction of a VF function that stores, the loads that its operands may derive from.
using LoadSources = std::unordered_map<const Instr*, std::vector<const Instr*>>;
LoadSources load_sources(const Function& function);

// The scalar and register variables that some path reads before it has assigned them.
std::vector<const Value*> unassigned_variables(const Function& function);

}  // namespace pypto::check
