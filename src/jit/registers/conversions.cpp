// vf.convert, from the same steps as `cast_array`.
#include "jit/lanes.h"
#include "jit/registers/body.h"
#include "jit/symbol.h"
#include "numeric/lanes/cast.h"
#include "ops/vf/instructions.h"

namespace pypto::jit::registers {
namespace {

using namespace vf;
using Floats = Symbol<float>;
using Codes = Symbol<uint32_t>;

Operand between_integers(Emitter& e, Operand lanes, const Cast& cast) {
  if (cast.overflow != Overflow::Plain) {
    const IntegerRange source(cast.from, cast.overflow);
    const IntegerRange limit(cast.to, cast.overflow);
    if (limit.lowest > source.lowest)
      lanes = e.intrinsic("smax", {lanes, constant(lanes.shape, limit.lowest)});
    if (limit.highest < source.highest) {
      lanes =
          e.intrinsic(is_signed(cast.from) ? "smin" : "umin", {lanes, constant(lanes.shape, limit.highest)});
    }
  }
  return e.resize(lanes, element_of(cast.to), is_signed(cast.from));
}

// Its NaNs are loose.
Floats decoded(Emitter& e, const Operand& lanes, const Cast& cast) {
  if (kFloats.contains(cast.from)) return Floats(widened(lanes, cast.from));
  if (is_integer(cast.from)) {
    if (bits(cast.from) > 16 && cast.rounding != Rounding::NearestEven) {
      return lanes::float_from_integer(Symbol<int64_t>(e.resize(lanes, Element::I64, true)),
                                       RoundingRule(cast.rounding));
    }
    return Floats(e.cast(is_signed(cast.from) ? "sitofp" : "uitofp", lanes, Element::F32));
  }
  const Codes codes(e.resize(lanes, Element::I32, false));
  if (cast.from == DType::Hf8) return lanes::decode_hifloat8(codes);
  if (cast.from == DType::Fp8E8M0) return lanes::decode_exponent(codes, cast.to);
  return lanes::decode_float(codes, float_format(cast.from));
}

Operand encoded_integers(const Floats& x, const Cast& cast) {
  const InlineLanes& integral =
      *find_inline_lanes(lane_kernel(kIntegralNames[static_cast<size_t>(cast.rounding)], DType::Fp32));
  const Floats whole(integral.emit(DType::Fp32, std::span(&x.operand, 1)));
  const IntegerRange range(cast.to, cast.overflow);
  return bits(cast.to) == 64 ? lanes::encode_integer<uint64_t>(whole, range).operand
                             : lanes::encode_integer<uint32_t>(whole, range).operand;
}

// In the low bits of each lane.
Operand encoded(const Floats& x, const Cast& cast) {
  const RoundingRule rule(cast.rounding);
  if (is_integer(cast.to)) return encoded_integers(x, cast);
  if (kHalves.contains(cast.to) && (rule.to_even | rule.away) != 0) {
    const Floats nudged = rule.away != 0 ? lanes::with_ties_broken(x, rule) : canonical_nan(x);
    return narrowed(
        (cast.overflow == Overflow::Plain ? nudged : lanes::within_half(nudged, cast.to, cast.overflow))
            .operand,
        cast.to);
  }
  if (cast.to == DType::Hf8) return lanes::encode_hifloat8(x, cast).operand;
  if (cast.to == DType::Fp8E8M0) return lanes::encode_exponent(x, cast.overflow).operand;
  return lanes::encode_float(x, float_format(cast.to), rule, cast.overflow).operand;
}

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

  Data result;
  if (is_integer(cast.from) && is_integer(cast.to)) result = {between_integers(e, lanes, cast)};
  else if (cast.to == DType::Fp32) result = {decoded(e, lanes, cast).operand, DType::Fp32};
  else result = {e.resize(encoded(decoded(e, lanes, cast), cast), element_of(cast.to), false)};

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
