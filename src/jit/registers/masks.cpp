// Making masks, and logic on them.
#include "jit/registers/body.h"

namespace pypto::jit::registers {
namespace {

int64_t lane_width(const Instr& update) { return width(update.args[1]->dtype()); }

bool create(Body& body, const Instr& instr) {
  body.values.set(instr.results[0], Mask::known(*static_cast<const MaskBits*>(instr.plan.get())));
  return true;
}

bool update(Body& body, const Instr& instr) {
  const int64_t size = lane_width(instr);
  if (body.trip.full_masks.contains(&instr)) {
    body.values.set(instr.results[0], Mask::known(first_lanes(kRegisterBytes, size)));
  } else if (instr.args[0]->is_constant()) {
    body.values.set(instr.results[0],
                    Mask::known(first_lanes(static_cast<uint32_t>(instr.args[0]->integer), size)));
  } else {
    const Operand end = body.e.binary("mul", lane_count(body.values.scalar(instr.args[0])), i64(size));
    body.values.set(instr.results[0],
                    Mask::leading(body.e.intrinsic("umin", {end, i64(kRegisterBytes)}), size));
  }
  return true;
}

// On lanes where all operands have them, which keeps comparisons' results in the CPU's own masks.
template <auto Combine>
bool bitwise(Body& body, const Instr& instr) {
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
  return true;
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

const Inliners kInliners{
    {"vf.create_mask", create},          {"vf.update_mask", update},
    {"vf.mask.and_", bitwise<both>},     {"vf.mask.move", bitwise<both>},
    {"vf.mask.or_", bitwise<either>},    {"vf.mask.xor", bitwise<just_one>},
    {"vf.mask.not_", bitwise<opposite>}, {"vf.mask.select", bitwise<chosen>},
};

}  // namespace

Operand lane_count(const Operand& argument) {
  return Emitter::current().binary("and", argument, i64(UINT32_MAX));
}

int64_t full_count(const Instr& update) { return kRegisterBytes / lane_width(update); }

}  // namespace pypto::jit::registers
