// Lane functions on floats of which enough is known to leave out some special case.
#include <bit>

#include "analysis/scalar_function.h"
#include "jit/lanes.h"
#include "jit/rare_values.h"
#include "jit/registers/body.h"
#include "jit/symbol.h"

namespace pypto::jit::registers {
namespace {

bool is_known(const Body& body, const Value* value, Facts fact) {
  return value->dtype() == DType::Fp32 && body.values.facts.has(value, fact);
}

Operand flushed_operand(Body& body, const Value* value) {
  const Operand floats = body.values.data(value).any_number(DType::Fp32);
  return is_known(body, value, kNormal) ? floats : flushed(floats);
}

// A subnormal dividend matters only if the divisor makes it large enough to be seen.
Data flushed_quotient(Body& body, const Value* dividend, const Value* divisor) {
  Emitter& e = body.e;
  const Operand given = body.values.data(dividend).any_number(DType::Fp32);
  const Operand by = flushed_operand(body, divisor);
  // Without the fence, LLVM's x86 code is wrong for the lanes in which it knows that 0 is divided by 0.
  const auto divide = [&](const Operand& a) {
    return e.intrinsic("arithmetic.fence", {e.binary("fdiv", a, by)});
  };
  const auto quotient = [&](float least_harmless) {
    const auto exact = [&] { return flushed_operand(body, dividend); };
    if (is_known(body, divisor, kAtLeastOne)) return divide(given);
    if (by.is_vector() || !is_worth_testing(given)) return divide(exact());
    const Operand least = constant(by.shape, std::bit_cast<uint32_t>(least_harmless));
    return divide(unless(e.compare("olt", e.intrinsic("fabs", {by}), least), given, exact));
  };
  return {.bits = flushed(quotient(1.0F)), .loose = DType::Fp32, .unflushed = quotient(0x1p-64F)};
}

// The even and the odd lanes are computed apart, which needs no shuffle. A NaN that comes of BF16 operands
// has no low bits, so rounding leaves it one.
Data bf16_arithmetic(Body& body, const Instr& instr, int lanes) {
  Emitter& e = body.e;
  const auto pairs = [&](size_t arg) {
    const Operand halves = e.broadcast(body.values.data(instr.args[arg]).any_number(DType::Bf16), lanes);
    return Symbol<uint32_t>(e.bitcast(halves, {Element::I32, lanes / 2}));
  };
  const auto rounded = [&](const Symbol<uint32_t>& a, const Symbol<uint32_t>& b) {
    const std::vector<Operand> floats{bits_as<float>(a).operand, bits_as<float>(b).operand};
    const LaneKernel& kernel = lane_kernel(scalar_function(*instr.lanes), DType::Fp32);
    const auto raw = bits_as<uint32_t>(Symbol<float>(find_inline_lanes(kernel)->emit(DType::Fp32, floats)));
    return raw + 0x7FFFU + ((raw >> 16U) & 1U);
  };
  const Symbol<uint32_t> a = pairs(0);
  const Symbol<uint32_t> b = pairs(1);
  const auto even = rounded(a << 16U, b << 16U) >> 16U;
  const auto odd = rounded(a & 0xFFFF0000U, b & 0xFFFF0000U) & 0xFFFF0000U;
  return {e.bitcast((even | odd).operand, {Element::I16, lanes}), DType::Bf16};
}

}  // namespace

std::optional<Data> apply_knowingly(Body& body, const Instr& instr, int lanes) {
  const auto is = [&](std::string_view name) { return instr.lanes == &lane_kernel(name, DType::Fp32); };
  if (!Target::enables("float-facts")) return std::nullopt;
  if (instr.lanes->dtype == DType::Bf16 && scalar_function(*instr.lanes) <= ScalarFunction::Multiply)
    return bf16_arithmetic(body, instr, lanes);
  if (instr.lanes->dtype != DType::Fp32) return std::nullopt;
  if (is("divide_flushed")) return flushed_quotient(body, instr.args[0], instr.args[1]);
  // Their results are never subnormal.
  if (is("sqrt_flushed") || is("log_flushed")) {
    return apply_lanes(lane_kernel(is("log_flushed") ? "log" : "sqrt", DType::Fp32),
                       {{flushed_operand(body, instr.args[0]), DType::Fp32}});
  }
  if (!is_maximum(*instr.lanes) || !is_known(body, instr.args[0], kNonNegative) ||
      !is_known(body, instr.args[1], kNonNegative))
    return std::nullopt;
  const auto number = [&](size_t arg) { return body.values.data(instr.args[arg]).any_number(DType::Fp32); };
  return Data{larger_magnitude(number(0), number(1)), DType::Fp32};
}

}  // namespace pypto::jit::registers
