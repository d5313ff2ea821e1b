// Which values hold no NaN but the canonical one. A loop's accumulator then need not be tested in each trip.
#include <functional>
#include <utility>

#include "jit/lanes.h"
#include "jit/registers/body.h"
#include "ops/vf/instructions.h"

namespace pypto::jit::registers {
namespace {

using namespace low;
using namespace vf;

// Whether an argument is taken to be such a value. An omitted register is zeros.
using Holds = const std::function<bool(size_t arg)>&;

bool makes_canonical_nans(const Instr& instr) {
  return instr.lanes->result == instr.results[0]->dtype() &&
         find_inline_lanes(*instr.lanes)->makes_canonical_nans;
}

bool is_number(const Instr& from_bits) {
  const DType dtype = from_bits.results[0]->dtype();
  float number = 0;
  conversion_kernel(dtype, DType::Fp32)(&number, &from_bits.args[0]->integer, nullptr, nullptr, 1);
  return from_bits.args[0]->is_constant() && number == number;
}

const OpTable<bool (*)(const Instr&, Holds)> kRules{
    {"copy", [](const Instr&, Holds holds) { return holds(0); }},
    {"vf.lanes",
     [](const Instr& instr, Holds holds) { return makes_canonical_nans(instr) && holds(Lanes::Old); }},
    {"vf.blend", [](const Instr&, Holds holds) { return holds(Blend::On) && holds(Blend::Off); }},
    {"vf.broadcast",
     [](const Instr&, Holds holds) { return holds(Broadcast::Source) && holds(Broadcast::Old); }},
    {"vf.convert", [](const Instr& instr, Holds) { return instr.results[0]->dtype() == DType::Fp32; }},
    {kApply, [](const Instr& instr,
                Holds holds) { return instr.lanes != nullptr ? makes_canonical_nans(instr) : holds(0); }},
    {kKeepLeading, [](const Instr&, Holds holds) { return holds(0) && holds(2); }},
    {kZeros, [](const Instr&, Holds) { return true; }},
    {kFromBits, [](const Instr& instr, Holds) { return is_number(instr); }},
};

}  // namespace

std::unordered_set<const Value*> variables_with_canonical_nans(const Function& function) {
  // Each variable is taken to be one, until an assignment shows otherwise.
  std::unordered_set<const Value*> canonical;
  std::unordered_set<const Value*> variables;
  walk(function.body, [&](const Instr& instr) {
    const Value* variable = is_assignment(instr) ? instr.args[0] : nullptr;
    if (variable != nullptr && kFloats.contains(variable->dtype()) && Target::enables("loose-nans"))
      variables.insert(variable);
  });
  for (bool changed = !variables.empty(); std::exchange(changed, false);) {
    canonical = variables;
    walk(function.body, [&](const Instr& instr) {
      const std::span<Value* const> defined = defined_by(instr);
      if (defined.size() != 1 || !kFloats.contains(defined[0]->dtype())) return;
      const auto holds = [&](size_t arg) {
        const Value* value = instr.args[arg];
        return value == nullptr ||
               (value->dtype() == defined[0]->dtype() &&
                (value->is_constant() ? value->real == value->real : canonical.contains(value)));
      };
      const auto* rule = kRules.find(*instr.op);
      if (is_assignment(instr)) changed |= !holds(1) && variables.erase(defined[0]) > 0;
      else if (rule != nullptr && (*rule)(instr, holds)) canonical.insert(defined[0]);
    });
  }
  return variables;
}

}  // namespace pypto::jit::registers
