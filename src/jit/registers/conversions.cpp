// Conversions of registers and vectors.
#include "jit/casts.h"
#include "jit/registers/body.h"
#include "ops/tile/stages.h"
#include "ops/vf/instructions.h"

namespace pypto::jit::registers {
namespace {

using namespace vf;

// Each narrow value is taken from, or put into, a wide integer. LLVM cancels that against an unpacking
// load or a packing store.
void convert_register(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Cast cast = cast_of(instr, body.control);
  const auto& placement = *static_cast<const Placement*>(instr.plan.get());
  const Shape slots = integer_lanes(placement.slot);
  const Operand shift = constant(slots, 8 * placement.offset);
  const bool widens = width(cast.from) < placement.slot;

  // Zeros convert to zeros, so the mask can be applied on either side.
  const Value* governing = instr.args[Convert::Mask];
  const Mask mask =
      governing != nullptr ? body.values.mask(governing) : Mask::known(first_lanes(kRegisterBytes, 1));
  const bool masks_source = widens && placement.offset != 0;
  Operand lanes = e.broadcast(body.values.data(instr.args[Convert::Source]).any_number(cast.from),
                              lane_shape(cast.from).lanes);
  if (masks_source) lanes = e.select(mask.flags(placement.piece), lanes, constant(lanes.shape, 0));
  if (widens) {
    lanes =
        e.resize(e.binary("lshr", e.bitcast(lanes, slots), shift), integer_element(bits(cast.from)), false);
    lanes = e.cast("bitcast", lanes, element_of(cast.from));
  }

  Data result{cast_lanes(lanes, cast)};
  if (cast.to == DType::Fp32) result.loose = DType::Fp32;
  if (!masks_source)
    result.bits = e.select(mask.flags(placement.slot), result.bits, constant(result.bits.shape, 0));
  if (width(cast.to) < placement.slot) {
    const Operand narrow = e.cast("bitcast", result.bits, integer_element(bits(cast.to)));
    result.bits = e.binary("shl", e.resize(narrow, slots.element, false), shift);
  }
  body.values.set(instr.results[0], result);
}

bool has_whole_bytes(const Instr& instr) {
  return bits(instr.args[Convert::Source]->dtype()) != 4 && bits(instr.args[Convert::Type]->dtype()) != 4;
}

void convert_vector(Body& body, const Instr& instr) {
  using low::ConvertArg;
  const Value* source = instr.args[ConvertArg::Source];
  const Cast cast = tiles::under_control({source->dtype(), instr.results[0]->dtype(),
                                          static_cast<Rounding>(instr.args[ConvertArg::Rounding]->integer),
                                          static_cast<Overflow>(instr.args[ConvertArg::Overflow]->integer)},
                                         body.control);
  const Operand lanes =
      body.e.broadcast(body.values.data(source).any_number(cast.from), shape_of(*instr.results[0]).lanes);
  body.values.set(instr.results[0], Data{cast_lanes(lanes, cast),
                                         cast.to == DType::Fp32 ? std::optional(cast.to) : std::nullopt});
}

const Printers kPrinters{{"vf.convert", {convert_register, has_whole_bytes}},
                         {low::kConvert, {convert_vector}}};

}  // namespace
}  // namespace pypto::jit::registers
