// Making masks, and logic on them.
#include "jit/registers/body.h"

namespace pypto::jit::registers {
namespace {

void create(Body& body, const Instr& instr) {
  body.values.set(instr.results[0], Mask::known(*static_cast<const MaskBits*>(instr.plan.get())));
}

void leading(Body& body, const Instr& instr) {
  const Value* count = instr.args[0];
  const int64_t size = instr.args[1]->integer;
  body.values.set(instr.results[0],
                  count->is_constant()
                      ? Mask::known(first_lanes(count->integer, size))
                      : Mask::leading(body.e.binary("mul", body.values.scalar(count), i64(size)), size));
}

// On lanes where all operands have them, which keeps comparisons' results in the CPU's own masks.
template <auto Combine>
void bitwise(Body& body, const Instr& instr) {
  std::vector<Mask> masks;
  int64_t granule = 8;
  for (const Value* arg : instr.args) {
    if (arg != nullptr) granule = std::min(granule, masks.emplace_back(body.values.mask(arg)).granule());
  }
  std::vector<Operand> operands;
  for (const Mask& mask : masks) operands.push_back(granule > 1 ? mask.flags(granule) : mask.bytes());
  const Operand result =
      Combine(body.e, operands.front(), operands[operands.size() > 2 ? 1 : 0], operands.back());
  body.values.set(instr.results[0], granule > 1 ? Mask::of_flags(result) : Mask::of_bytes(result));
}

using In = const Operand&;
Operand both(Emitter& e, In a, In b, In governing) {
  return e.binary("and", e.binary("and", a, b), governing);
}
Operand either(Emitter& e, In a, In b, In governing) {
  return e.binary("and", e.binary("or", a, b), governing);
}
Operand just_one(Emitter& e, In a, In b, In governing) {
  return e.binary("and", e.binary("xor", a, b), governing);
}
Operand opposite(Emitter& e, In a, In /*b*/, In governing) { return e.binary("and", e.invert(a), governing); }
Operand chosen(Emitter& e, In a, In b, In governing) {
  return e.binary("xor", just_one(e, a, b, governing), b);
}

const Printers kPrinters{
    {"vf.create_mask", {create}},          {low::kLeadingMask, {leading}},
    {"vf.mask.and_", {bitwise<both>}},     {"vf.mask.move", {bitwise<both>}},
    {"vf.mask.or_", {bitwise<either>}},    {"vf.mask.xor", {bitwise<just_one>}},
    {"vf.mask.not_", {bitwise<opposite>}}, {"vf.mask.select", {bitwise<chosen>}},
};

}  // namespace
}  // namespace pypto::jit::registers
