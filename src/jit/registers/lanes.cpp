// Lane functions on registers, and the movement of whole lanes.
#include "jit/lanes.h"

#include <algorithm>

#include "analysis/scalar_function.h"
#include "jit/registers/body.h"
#include "ops/vf/instructions.h"
#include "ops/vf/saturation.h"

namespace pypto::jit::registers {
namespace {

using namespace vf;

bool keeps_nans_loose(DType dtype) { return kFloats.contains(dtype) && Target::enables("loose-nans"); }

bool is_number(const Value& constant) { return constant.is_constant() && constant.real == constant.real; }

// An omitted register is zeros, which have no NaN to mind.
Data operand(Body& body, const Value* value, DType dtype) {
  if (value != nullptr) return body.values.data(value);
  return {constant({lane_shape(dtype).element}, 0),
          kFloats.contains(dtype) ? std::optional(dtype) : std::nullopt};
}

Data blended(Body& body, const Value* mask, const Data& on, const Value* others, DType dtype) {
  if (mask == nullptr || body.values.mask(mask).is_full(width(dtype))) return on;
  const Data off = operand(body, others, dtype);
  const Operand active = body.values.mask(mask).flags(width(dtype));
  if (on.loose == dtype && off.loose == dtype)
    return {body.e.select(active, on.number(dtype), off.number(dtype)), dtype};
  Data result{body.e.select(active, on.as(lane_shape(dtype)), off.as(lane_shape(dtype)))};
  if (keeps_nans_loose(dtype))
    result.relaxed = {dtype, body.e.select(active, on.any_number(dtype), off.any_number(dtype))};
  return result;
}

Data apply_once(const LaneKernel& kernel, std::span<const Data> sources, int count) {
  Emitter& e = Emitter::current();
  const InlineLanes& lanes = *find_inline_lanes(kernel);
  const bool is_predicate = kernel.result == DType::Bool;
  const auto apply = [&](bool minds_nans) {
    std::vector<Operand> operands;
    for (const Data& data : sources) {
      operands.push_back(minds_nans ? Data{data.exact()}.number(kernel.dtype)
                                    : data.any_number(kernel.dtype));
      count = std::max(count, operands.back().lanes());
    }
    // Where every operand is a broadcast, so is the result. Otherwise LLVM hoists vectors best.
    for (Operand& each : operands) each = e.broadcast(each, count);
    return lanes.emit(kernel.dtype, operands);
  };
  Data data{apply(!is_predicate && !lanes.makes_canonical_nans)};
  if (lanes.makes_canonical_nans) data.loose = kernel.result;
  if (!keeps_nans_loose(kernel.result)) return {data.exact()};
  // LLVM keeps whichever of the two is used.
  if (changes_only_sign(kernel)) data.relaxed = {kernel.dtype, apply(false)};
  return data;
}

bool can_apply(const Instr& instr) {
  return instr.lanes == nullptr ||
         (instr.lanes->dtype != DType::Bool && find_inline_lanes(*instr.lanes) != nullptr);
}

Data apply(Body& body, const Instr& instr, bool is_plain, int lanes) {
  std::vector<Data> sources;
  for (int i = 0; i < instr.lanes->arity; ++i) sources.push_back(body.values.data(instr.args[i]));
  const ControlledLanes steps =
      is_plain ? ControlledLanes{instr.lanes} : controlled(*instr.lanes, body.control);
  std::optional<Data> result =
      steps.kernel == instr.lanes ? apply_knowingly(body, instr, lanes) : std::nullopt;
  if (!result) result = apply_once(*steps.kernel, sources, instr.lanes->result == DType::Bool ? lanes : 0);
  return steps.finish != nullptr ? apply_lanes(*steps.finish, {*result}) : *result;
}

void apply_to_registers(Body& body, const Instr& instr) {
  const DType dtype = instr.lanes->dtype;
  const Data result = apply(body, instr, instr.args[Lanes::Plain]->integer != 0, lane_shape(dtype).lanes);
  const Value* mask = instr.args[Lanes::Mask];
  if (instr.lanes->result != DType::Bool)
    return body.values.set(instr.results[0], blended(body, mask, result, instr.args[Lanes::Old], dtype));
  const Operand active = mask != nullptr ? body.values.mask(mask).flags(width(dtype)) : i1(true);
  body.values.set(instr.results[0], Mask::of_flags(body.e.binary("and", result.bits, active)));
}

void apply_to_vectors(Body& body, const Instr& instr) {
  const Value* result = instr.results[0];
  body.values.set(result, instr.lanes == nullptr ? body.values.data(instr.args[0])
                                                 : apply(body, instr, false, shape_of(*result).lanes));
}

void blend(Body& body, const Instr& instr) {
  const Data on = body.values.data(instr.args[Blend::On]);
  body.values.set(instr.results[0], blended(body, instr.args[Blend::Mask], on, instr.args[Blend::Off],
                                            instr.args[Blend::Type]->dtype()));
}

void broadcast(Body& body, const Instr& instr) {
  const Value& source = *instr.args[Broadcast::Source];
  const DType dtype = instr.args[Broadcast::Type]->dtype();
  const Data data = body.values.data(&source);
  Data lane{body.e.extract(data.number(dtype), i32(instr.args[Broadcast::Lane]->integer))};
  if (data.loose == dtype || (is_number(source) && keeps_nans_loose(dtype))) lane.loose = dtype;
  body.values.set(instr.results[0],
                  blended(body, instr.args[Broadcast::Mask], lane, instr.args[Broadcast::Old], dtype));
}

void iota(Body& body, const Instr& instr) {
  std::vector<int64_t> words = sequence(kRegisterBytes / 4);
  for (int64_t& word : words) word = load<uint32_t>(instr.plan.get(), word);
  body.values.set(instr.results[0], Data{constant_vector(Element::I32, words)});
}

template <bool Zips>
void rearrange(Body& body, const Instr& instr) {
  const Shape shape = integer_lanes(instr.args[Zip::Width]->integer);
  const Operand a = operand(body, instr.args[Zip::A], DType::UInt8).as(shape);
  const Operand b = operand(body, instr.args[Zip::B], DType::UInt8).as(shape);
  const std::vector<int64_t> zipped = interleaving(shape.lanes);
  for (int part = 0; part < 2; ++part) {
    const std::vector<int64_t> unzipped = sequence(shape.lanes, part, 2);
    const auto order =
        Zips ? std::span(zipped).subspan(part * shape.lanes, shape.lanes) : std::span(unzipped);
    body.values.set(instr.results[part], Data{body.e.shuffle(a, b, order)});
  }
}

bool broadcasts_a_number(const Instr& instr) {
  const Value& source = *instr.args[Broadcast::Source];
  return !source.is(Kind::Scalar) || source.dtype() != DType::Bool;
}

const Printers kPrinters{
    {"vf.lanes", {apply_to_registers, can_apply}},
    {low::kApply, {apply_to_vectors, can_apply}},
    {"vf.blend", {blend}},
    {"vf.broadcast", {broadcast, broadcasts_a_number}},
    {"vf.iota", {iota}},
    {"vf.zip", {rearrange<true>}},
    {"vf.unzip", {rearrange<false>}},
};

}  // namespace

Data apply_lanes(const LaneKernel& kernel, const std::vector<Data>& operands) {
  return apply_once(kernel, operands, 0);
}

}  // namespace pypto::jit::registers
