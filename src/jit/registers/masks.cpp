// Making masks, and logic on them.
#include <algorithm>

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

void from_register(Body& body, const Instr& instr) {
  const auto copies = static_cast<int>(width(instr.args[0]->dtype()));
  const int count = kMaskBytes / copies;
  const Operand bytes = body.values.data(instr.args[0]).as(integer_lanes(1));
  body.values.set(
      instr.results[0],
      Mask::repeated(body.e.shuffle(bytes, sequence(count, instr.args[1]->integer * count)), copies));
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

// Flags as words, which CPUs without mask registers shuffle better than bits.
Mask shuffled(Emitter& e, const Operand& a, const Operand& b, std::span<const int64_t> order) {
  const Element word = integer_lanes(kRegisterBytes / std::ssize(order)).element;
  const Operand words = e.shuffle(e.resize(a, word, true), e.resize(b, word, true), order);
  return Mask::of_flags(e.compare("slt", words, constant(words.shape, 0)));
}

bool is_upper(const Instr& instr) { return static_cast<PackPart>(instr.args[1]->integer) == PackPart::UPPER; }

void pack(Body& body, const Instr& instr) {
  const Mask& mask = body.values.mask(instr.args[0]);
  const Operand flags = mask.flags(std::max<int64_t>(mask.granule(), 2));
  const Operand none = constant(flags.shape, 0);
  body.values.set(instr.results[0], shuffled(body.e, is_upper(instr) ? none : flags,
                                             is_upper(instr) ? flags : none, sequence(2 * flags.lanes())));
}

void unpack(Body& body, const Instr& instr) {
  const Mask& mask = body.values.mask(instr.args[0]);
  const Operand flags = mask.flags(std::min<int64_t>(mask.granule(), 4));
  const int half = flags.lanes() / 2;
  body.values.set(instr.results[0],
                  shuffled(body.e, flags, flags, sequence(half, is_upper(instr) ? half : 0)));
}

template <bool Zips>
void rearrange_mask(Body& body, const Instr& instr) {
  const Mask a = body.values.mask(instr.args[0]);
  const Mask b = body.values.mask(instr.args[1]);
  const int64_t granule = std::min({a.granule(), b.granule(), width(instr.args[2]->dtype())});
  const int64_t group = width(instr.args[2]->dtype()) / granule;
  const auto lanes = static_cast<int>(kRegisterBytes / granule);
  for (int part = 0; part < 2; ++part) {
    std::vector<int64_t> order = sequence(lanes);
    for (int64_t& lane : order) {
      const int64_t index = lane / group;
      const int64_t start =
          Zips ? index % 2 * lanes + part * lanes / 2 + index / 2 * group : (2 * index + part) * group;
      lane = start + lane % group;
    }
    body.values.set(instr.results[part], shuffled(body.e, a.flags(granule), b.flags(granule), order));
  }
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
    {"vf.create_mask", {create}},
    {low::kLeadingMask, {leading}},
    {"vf.mask_gen_with_reg_tensor", {from_register}},
    {"vf.mask.and_", {bitwise<both>}},
    {"vf.mask.move", {bitwise<both>}},
    {"vf.mask.or_", {bitwise<either>}},
    {"vf.mask.xor", {bitwise<just_one>}},
    {"vf.mask.not_", {bitwise<opposite>}},
    {"vf.mask.select", {bitwise<chosen>}},
    {"vf.mask.pack", {pack}},
    {"vf.mask.unpack", {unpack}},
    {"vf.mask.interleave", {rearrange_mask<true>}},
    {"vf.mask.de_interleave", {rearrange_mask<false>}},
};

}  // namespace
}  // namespace pypto::jit::registers
