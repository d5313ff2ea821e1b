// The lane functions that analyses and passes reason about.
#pragma once

#include "ir/module.h"
#include "numeric/kernels.h"

namespace pypto {

enum class ScalarFunction : uint8_t {
  // clang-format off
  Add, Subtract, Multiply, Negate, FloorDivide, Modulo, And, Or, Xor, Not, ShiftLeft, ShiftRight, Minimum, Maximum,
  Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual,
  Convert, Other,
  // clang-format on
};

ScalarFunction scalar_function(const LaneKernel& kernel);
// Whether the instruction is just its lane function, on scalars.
bool applies_to_scalars(const Instr& instr);
// `Other` unless it is.
ScalarFunction scalar_function(const Instr& instr);
// The same for the instruction that made a value, if that is an INT64, a BOOL or a comparison of INT64s.
ScalarFunction integer_function(const Value& value);

// Of the vector unit's functions.
bool is_maximum(const LaneKernel& kernel);
bool changes_only_sign(const LaneKernel& kernel);

const LaneKernel& lane_kernel(ScalarFunction function, DType dtype);
const OpDef& scalar_op(ScalarFunction function);

constexpr bool is_comparison(ScalarFunction function) {
  return function >= ScalarFunction::Equal && function <= ScalarFunction::GreaterEqual;
}

}  // namespace pypto
