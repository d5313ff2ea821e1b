// What the checker works out from a kernel's text, before it runs.
#pragma once

#include <unordered_map>
#include <unordered_set>

#include "ir/operands.h"

namespace pypto::check {

// Whether undefined data is followed through values of this kind.
constexpr bool is_followed(Kind kind) {
  return kind == Kind::Scalar || kind == Kind::Register || kind == Kind::Mask || kind == Kind::State;
}

// Whether the instruction writes that operand, and it is followed.
inline bool is_output(const Instr& instr, size_t index) {
  const Value* value = operand_of(instr, index);
  return value != nullptr && is_followed(value->type.kind) &&
         (index >= instr.args.size() || is_written(use_of(instr, index)));
}

inline bool is_phase(const Value* value) {
  return value != nullptr &&
         (value->enumeration == &definition(AccPhase{}) || value->enumeration == &definition(STPhase{}));
}

// For each instruction of a VF function that stores, the latest loads that its operands may derive from.
using LoadSources = std::unordered_map<const Instr*, std::vector<const Instr*>>;
LoadSources load_sources(const Function& function);

// What the arguments of a VF or SIMT function decide.
struct CallInputs {
  // Of a struct, the bytes from `first` up to `end`.
  struct Part {
    size_t arg = 0;
    int64_t first = 0;
    int64_t end = 0;
  };
  std::vector<Part> deciding;   // which bytes it touches, and all that it may report
  std::vector<size_t> masking;  // the further integers that its masks are made from
  // The values that those two do not fix.
  std::unordered_set<const Value*> varying;

  // Of threads.
  bool depends_on_block = false;                     // its index and the grid's size decide too
  std::unordered_set<const Instr*> steered_by_data;  // branches and loops, which touch nothing
};
// None if loaded data or the core's state has a say in what it touches.
std::optional<CallInputs> call_inputs(const Function& function);

// For each tile declaration, whether a program may set its valid shape.
std::vector<bool> reshaped_tiles(const Module& module);

// Adds all that the values are computed from, whatever the order of the instructions.
void add_sources(const Function& function, std::unordered_set<const Value*>& values);

// The atomics whose result is used, and so may tell a thread or a core what others have done.
std::unordered_set<const Instr*> ticket_atomics(const Module& module);

// The scalar and register variables that some path may read before it has assigned them.
struct UnassignedRead {
  const Value* variable;
  const Instr* reader;  // the first
};
std::vector<UnassignedRead> unassigned_reads(const Function& function);

}  // namespace pypto::check
