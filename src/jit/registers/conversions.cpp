// Conversions of registers and vectors.
#include "jit/casts.h"
#include "jit/registers/body.h"
#include "ops/tile/stages.h"
#include "ops/vf/instructions.h"

namespace pypto::jit::registers {
namespace {

using namespace vf;

// They round so small a number as `Data::unflushed` allows to zero.
bool ignores_subnormals(const Cast& cast) {
  return (cast.rounding == Rounding::NearestEven || cast.rounding == Rounding::NearestAway ||
          cast.rounding == Rounding::TowardZero) &&
         cast.to != DType::Bf16 && cast.to != DType::Fp8E8M0;
}

Operand numbers_of(const Data& source, const Cast& cast) {
  const bool skips_flush = source.unflushed && cast.from == DType::Fp32 && ignores_subnormals(cast);
  return skips_flush ? *source.unflushed : source.any_number(cast.from);
}

// `lanes` are the source's dense numbers.
Data converted(Emitter& e, const Data& source, const Operand& lanes, const Cast& cast) {
  const bool has_floats = source.as_floats && source.as_floats->first == cast.from &&
                          source.as_floats->second.lanes() == lanes.lanes();
  Data result{has_floats ? cast_from_floats(source.as_floats->second, cast) : cast_lanes(lanes, cast)};
  if (cast.to == DType::Fp32) result.loose = DType::Fp32;
  if (kInt8s.contains(cast.from) && kHalves.contains(cast.to))
    result.as_floats = {cast.to, e.cast(is_signed(cast.from) ? "sitofp" : "uitofp", lanes, Element::F32)};
  return result;
}

// Each narrow value is taken from, or put into, a wide integer. LLVM cancels that against an unpacking
// load or a packing store.
void convert_register(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Cast cast = cast_of(instr, body.control);
  const auto& placement = *static_cast<const Placement*>(instr.plan.get());
  const Data source = body.values.data(instr.args[Convert::Source]);
  const Value* governing = instr.args[Convert::Mask];
  const Mask mask =
      governing != nullptr ? body.values.mask(governing) : Mask::known(first_lanes(kRegisterBytes, 1));

  // Zeros convert to zeros. So those between narrow values are left out, and the mask applies on either side.
  const bool is_sparse = source.narrow && bits(source.narrow->element()) == bits(cast.from) &&
                         placement.offset == 0 && source.narrow->lanes() * placement.slot <= kRegisterBytes;
  const int64_t slot = is_sparse ? kRegisterBytes / source.narrow->lanes() : placement.slot;
  const Shape slots = integer_lanes(slot);
  const Operand shift = constant(slots, 8 * placement.offset);
  const bool widens = width(cast.from) < slot;
  const bool masks_source = widens && placement.offset != 0;
  Operand lanes =
      is_sparse ? *source.narrow : e.broadcast(numbers_of(source, cast), lane_shape(cast.from).lanes);
  if (masks_source) lanes = e.select(mask.flags(placement.piece), lanes, constant(lanes.shape, 0));
  if (widens && !is_sparse)
    lanes =
        e.resize(e.binary("lshr", e.bitcast(lanes, slots), shift), integer_element(bits(cast.from)), false);

  Data result =
      converted(e, is_sparse ? source : Data{}, e.cast("bitcast", lanes, element_of(cast.from)), cast);
  if (!masks_source) {
    const auto keep_active = [&](Operand& each) {
      each = e.select(mask.flags(slot), each, constant(each.shape, 0));
    };
    keep_active(result.bits);
    if (result.as_floats) keep_active(result.as_floats->second);
  }
  if (width(cast.to) < slot) {
    const Operand narrow = e.cast("bitcast", result.bits, integer_element(bits(cast.to)));
    result = {.bits = e.binary("shl", e.resize(narrow, slots.element, false), shift),
              .as_floats = result.as_floats};
    if (placement.offset == 0) result.narrow = narrow;
  }
  body.values.set(instr.results[0], result);
}

// A slot of four bytes holds two wide values, or one byte with two narrow ones.
void convert_nibbles(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  Cast cast = cast_of(instr, body.control);
  const int64_t offset = static_cast<const Placement*>(instr.plan.get())->offset;
  const Data source = body.values.data(instr.args[Convert::Source]);
  const Shape slots = integer_lanes(4);
  const Shape halves = integer_lanes(2);
  const Value* mask = instr.args[Convert::Mask];
  const auto masked = [&](const Operand& lanes, int64_t width) {
    if (mask == nullptr || body.values.mask(mask).is_full(width)) return lanes;
    const Operand each = e.bitcast(lanes, integer_lanes(width));
    return e.bitcast(e.select(body.values.mask(mask).flags(width), each, constant(each.shape, 0)), slots);
  };
  if (bits(cast.to) == 4) {
    const Operand codes = cast_lanes(e.broadcast(source.any_number(cast.from), halves.lanes), cast);
    const Operand pairs =
        e.binary("and", e.bitcast(e.resize(codes, halves.element, false), slots), i32(0x000F000F));
    const Operand bytes = e.binary("and", e.binary("or", pairs, e.binary("lshr", pairs, i32(12))), i32(0xFF));
    return body.values.set(instr.results[0], Data{masked(e.binary("shl", bytes, i32(8 * offset)), 4)});
  }
  const Operand bytes = e.binary("lshr", masked(source.as(slots), offset == 0 ? 4 : 1), i32(8 * offset));
  const Operand pairs = e.binary("or", e.binary("shl", e.binary("and", bytes, i32(0x0F)), i32(12)),
                                 e.binary("shl", e.binary("and", bytes, i32(0xF0)), i32(24)));
  const Operand codes = e.binary("ashr", e.bitcast(pairs, halves), constant({halves.element}, 12));
  if (cast.from == DType::Int4) cast.from = DType::Int8;
  body.values.set(instr.results[0], Data{cast_lanes(e.resize(codes, Element::I8, false), cast)});
}

void convert(Body& body, const Instr& instr) {
  const bool has_nibbles =
      bits(instr.args[Convert::Source]->dtype()) == 4 || bits(instr.args[Convert::Type]->dtype()) == 4;
  (has_nibbles ? convert_nibbles : convert_register)(body, instr);
}

void convert_vector(Body& body, const Instr& instr) {
  using low::ConvertArg;
  const Value* source = instr.args[ConvertArg::Source];
  const Cast cast = tiles::under_control({source->dtype(), instr.results[0]->dtype(),
                                          static_cast<Rounding>(instr.args[ConvertArg::Rounding]->integer),
                                          static_cast<Overflow>(instr.args[ConvertArg::Overflow]->integer)},
                                         body.control);
  const Data data = body.values.data(source);
  const Operand lanes = body.e.broadcast(numbers_of(data, cast), shape_of(*instr.results[0]).lanes);
  body.values.set(instr.results[0], converted(body.e, data, lanes, cast));
}

const Printers kPrinters{{"vf.convert", {convert}}, {low::kConvert, {convert_vector}}};

}  // namespace
}  // namespace pypto::jit::registers
