// Makes a list of lane functions known to the JIT. Each file under jit/inlined holds one line:
//
//   const bool kInlined = inline_lanes(lanes::ArithmeticLanes{});
#pragma once

#include <utility>

#include "jit/lanes.h"
#include "jit/symbol.h"
#include "numeric/lane_function.h"

namespace pypto::jit {

void add_inline_lanes(std::string_view name, DType dtype, InlineLanes lanes);

// From the held form to the one that a function works on, and back.
Operand to_working_form(const Operand& held, DType dtype, bool raw_bits);
Operand to_held_form(const Operand& result, DType dtype);

template <class Function, class T>
Operand emit_lanes(DType dtype, std::span<const Operand> operands) {
  const float smallest = dtype == DType::Fp16 ? kSmallestNormalFp16 : kSmallestNormal;
  const auto operand = [&](size_t index) {
    return Symbol<T>(to_working_form(operands[index], dtype, Function::kRawBits));
  };
  const auto apply = [&]<size_t... I>(std::index_sequence<I...>) {
    return apply_flushing<Function>(smallest, operand(I)...);
  };
  return to_held_form(apply(std::make_index_sequence<Function::kArity>{}).operand,
                      Function::kResult.value_or(dtype));
}

template <class Function, DType D>
void inline_for_dtype() {
  if constexpr (Function::kDTypes.contains(D)) {
    add_inline_lanes(Function::kName, D,
                     {emit_lanes<Function, Stored<working_dtype<Function>(D)>>,
                      Function::kCanonicalNan && is_float(Function::kResult.value_or(D))});
  }
}

template <class Function, size_t... D>
void inline_function(std::index_sequence<D...> /*dtypes*/) {
  (inline_for_dtype<Function, static_cast<DType>(D)>(), ...);
}

template <class... Functions>
bool inline_lanes(LaneList<Functions...> /*functions*/) {
  (inline_function<Functions>(std::make_index_sequence<kDTypes.size()>{}), ...);
  return true;
}

}  // namespace pypto::jit
