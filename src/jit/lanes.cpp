#include <map>

#include "jit/lane_emitters.h"
#include "jit/rare_values.h"

namespace pypto::jit {
namespace {

std::map<std::pair<std::string_view, DType>, InlineLanes>& table() {
  static std::map<std::pair<std::string_view, DType>, InlineLanes> instance;
  return instance;
}

}  // namespace

void add_inline_lanes(std::string_view name, DType dtype, InlineLanes lanes) {
  table()[{name, dtype}] = lanes;
}

const InlineLanes* find_inline_lanes(const LaneKernel& kernel) {
  const auto found = table().find({kernel.name, kernel.dtype});
  return found == table().end() ? nullptr : &found->second;
}

Operand widened(const Operand& value, DType dtype) {
  Emitter& e = Emitter::current();
  if (dtype == DType::Fp16) return e.cast("fpext", e.cast("bitcast", value, Element::F16), Element::F32);
  return dtype == DType::Bf16 ? float_from_bf16(Symbol<uint16_t>(value)).operand : value;
}

Operand narrowed(const Operand& value, DType dtype) {
  if (dtype != DType::Fp16)
    return dtype == DType::Bf16 ? bf16_from_float(Symbol<float>(value)).operand : value;
  // Without the fence LLVM moves the arithmetic into `half`, which it then does one lane at a time.
  Emitter& e = Emitter::current();
  return e.cast("bitcast", e.cast("fptrunc", e.intrinsic("arithmetic.fence", {value}), Element::F16),
                Element::I16);
}

Operand larger_magnitude(const Operand& a, const Operand& b) {
  Emitter& e = Emitter::current();
  const Operand larger =
      e.intrinsic("umax", {e.cast("bitcast", a, Element::I32), e.cast("bitcast", b, Element::I32)});
  return e.cast("bitcast", larger, Element::F32);
}

Operand flushed(const Operand& floats) { return flush_below(Symbol<float>(floats), kSmallestNormal).operand; }

Operand canonical(const Operand& value, DType dtype) {
  if (dtype == DType::Fp32) return canonical_nan(Symbol<float>(value)).operand;
  const Symbol<uint16_t> half(value);
  return select((half & 0x7FFF) > (dtype == DType::Fp16 ? 0x7C00 : 0x7F80), 0x7FFF, half).operand;
}

Operand canonical_behind_test(const Operand& floats) {
  const auto each = [&] { return canonical(floats, DType::Fp32); };
  return is_worth_testing(floats) ? unless(has_nan(floats), floats, each) : each();
}

Operand to_working_form(const Operand& held, DType dtype, bool raw_bits) {
  if (!raw_bits) return widened(held, dtype);
  return dtype == DType::Fp32 ? Emitter::current().cast("bitcast", held, Element::I32) : held;
}

Operand to_held_form(const Operand& result, DType dtype) {
  if (result.element() == Element::F32) return narrowed(result, dtype);
  return Emitter::current().cast("bitcast", result, element_of(dtype));
}

}  // namespace pypto::jit
