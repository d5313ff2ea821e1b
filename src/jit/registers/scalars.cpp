// Variables and scalar arithmetic.
#include "jit/lanes.h"
#include "jit/registers/body.h"

namespace pypto::jit::registers {
namespace {

bool copy(Body& body, const Value* to, const Value* from) {
  if (is_tracked(to)) body.values.copy(to, from);
  return is_tracked(to);
}

bool scalar_lanes(Body& body, const Instr& instr) {
  const InlineLanes* lanes = find_inline_lanes(*instr.lanes);
  if (lanes == nullptr) return false;
  std::vector<Operand> operands;
  for (int i = 0; i < instr.lanes->arity; ++i) operands.push_back(body.values.scalar(instr.args[i]));
  const Operand result = lanes->emit(instr.lanes->dtype, operands);
  body.values.set(instr.results[0],
                  Data{lanes->makes_canonical_nans ? canonical(result, instr.lanes->result) : result});
  return true;
}

const Inliners kInliners{
    {"assign", [](Body& body, const Instr& instr) { return copy(body, instr.args[0], instr.args[1]); }},
    {"copy", [](Body& body, const Instr& instr) { return copy(body, instr.results[0], instr.args[0]); }},
    {kScalarLanes, scalar_lanes},
};

}  // namespace
}  // namespace pypto::jit::registers
