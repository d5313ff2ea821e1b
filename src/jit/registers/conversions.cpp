// vf.convert.
#include "jit/casts.h"
#include "jit/registers/body.h"
#include "ops/vf/instructions.h"

namespace pypto::jit::registers {
namespace {

using namespace vf;

// Each narrow value is taken from, or put into, a wide integer. LLVM cancels that against an unpacking
// load or a packing store.
bool convert_lanes(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Cast cast = cast_of(instr, ControlState{});
  if (bits(cast.from) == 4 || bits(cast.to) == 4) return false;
  body.details->conversions.push_back(&instr);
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
  return true;
}

const Inliners kInliners{{"vf.convert", convert_lanes}};

}  // namespace
}  // namespace pypto::jit::registers
