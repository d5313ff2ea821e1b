// Constant folding, and the identities that need no new instruction.
#include <algorithm>

#include "ir/constants.h"
#include "opt/evaluate.h"
#include "opt/writer.h"

namespace pypto::opt {
namespace {

using enum ScalarFunction;

bool is(const Value* value, int64_t number) { return value->is_constant() && value->integer == number; }

Value* identity(Unit& unit, ScalarFunction function, Value* a, Value* b) {
  const int64_t ones = a->dtype() == DType::Bool ? 1 : -1;
  switch (function) {
    case Add: return is(a, 0) ? b : (is(b, 0) ? a : nullptr);
    case Subtract:
    case ShiftLeft:
    case ShiftRight: return is(b, 0) ? a : nullptr;
    case Multiply: return is(a, 1) || is(b, 0) ? b : (is(b, 1) || is(a, 0) ? a : nullptr);
    case FloorDivide: return is(b, 1) ? a : nullptr;
    case And: return is(a, ones) || is(b, 0) || a == b ? b : (is(b, ones) || is(a, 0) ? a : nullptr);
    case Or: return is(a, 0) || is(b, ones) || a == b ? b : (is(b, 0) || is(a, ones) ? a : nullptr);
    case Minimum:
    case Maximum: return a == b ? a : nullptr;
    case Equal:
    case LessEqual:
    case GreaterEqual: return a == b ? unit.boolean(true) : nullptr;
    case NotEqual:
    case Less:
    case Greater: return a == b ? unit.boolean(false) : nullptr;
    default: return nullptr;
  }
}

Value* chosen(const Instr& instr) {
  const Args& args = instr.args;
  if (std::all_of(args.begin() + 2, args.end(), [&](const Value* choice) { return choice == args[1]; }))
    return args[1];
  if (!args[0]->is_constant()) return nullptr;
  if (instr.op == &kSelect) return args[args[0]->integer != 0 ? 1 : 2];
  return args[1 + std::min<uint64_t>(args[0]->integer, args.size() - 2)];
}

}  // namespace

Value* folded(Unit& unit, const Instr& instr, DType result) {
  if (instr.op == &kSelect || instr.op == &kPick) return chosen(instr);
  if (instr.op == &kInput || instr.op == &kReadConstant || !can_evaluate(instr)) return nullptr;
  const Args& args = instr.args;
  const bool moves_bits = instr.op == &kToBits || instr.op == &kFromBits;
  if (moves_bits && args[0]->dtype() == result) return args[0];
  // A constant holds a float as Python's double, which would lose the bits of a NaN.
  if (!is_float(result) && std::ranges::all_of(args, &Value::is_constant)) {
    std::array<uint64_t, 3> operands{};
    std::ranges::transform(args, operands.begin(), [](const Value* arg) { return encoded(*arg); });
    const uint64_t bits = evaluate(instr, operands.data(), result);
    const int unused = 64 - pypto::bits(result);
    return unit.integer(
        is_signed(result) ? static_cast<int64_t>(bits << unused) >> unused : static_cast<int64_t>(bits),
        result);
  }
  const bool on_integers = instr.lanes != nullptr && args.size() == 2 &&
                           (instr.lanes->dtype == DType::Int64 || instr.lanes->dtype == DType::Bool);
  return on_integers ? identity(unit, scalar_function(instr), args[0], args[1]) : nullptr;
}

}  // namespace pypto::opt
