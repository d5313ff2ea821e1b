// Lane functions on registers, and the movement of whole lanes.
#include "jit/lanes.h"

#include "jit/registers/body.h"
#include "ops/vf/instructions.h"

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

bool apply_lanes(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const LaneKernel& kernel = *instr.lanes;
  const InlineLanes* lanes = find_inline_lanes(kernel);
  if (lanes == nullptr || kernel.dtype == DType::Bool) return false;
  const bool is_predicate = kernel.result == DType::Bool;
  const auto apply = [&](bool minds_nans) {
    std::vector<Operand> operands;
    int count = is_predicate ? lane_shape(kernel.dtype).lanes : 0;
    for (int i = 0; i < kernel.arity; ++i) {
      const Data data = body.values.data(instr.args[i]);
      operands.push_back(minds_nans ? Data{data.exact()}.number(kernel.dtype)
                                    : data.any_number(kernel.dtype));
      count = std::max(count, operands.back().lanes());
    }
    // Where every operand is a broadcast, so is the result. Otherwise LLVM hoists vectors best.
    for (Operand& each : operands) each = e.broadcast(each, count);
    return lanes->emit(kernel.dtype, operands);
  };
  const Operand result = apply(!is_predicate && !lanes->makes_canonical_nans);
  const Value* mask = instr.args[Lanes::Mask];
  if (is_predicate) {
    const Operand flags =
        mask != nullptr ? e.binary("and", result, body.values.mask(mask).flags(width(kernel.dtype))) : result;
    body.values.set(instr.results[0], Mask::of_flags(flags));
    return true;
  }
  Data data{result};
  if (lanes->makes_canonical_nans) data.loose = kernel.result;
  if (!keeps_nans_loose(kernel.result)) data = {data.exact()};
  else if (kernel.name == "neg" || kernel.name == "abs") data.relaxed = {kernel.dtype, apply(false)};
  body.values.set(instr.results[0], blended(body, mask, data, instr.args[Lanes::Old], kernel.dtype));
  return true;
}

bool blend(Body& body, const Instr& instr) {
  const Data on = body.values.data(instr.args[Blend::On]);
  body.values.set(instr.results[0], blended(body, instr.args[Blend::Mask], on, instr.args[Blend::Off],
                                            instr.args[Blend::Type]->dtype()));
  return true;
}

bool broadcast(Body& body, const Instr& instr) {
  const Value& source = *instr.args[Broadcast::Source];
  const DType dtype = instr.args[Broadcast::Type]->dtype();
  if (source.is(Kind::Scalar) && source.dtype() == DType::Bool) return false;
  const Data data = body.values.data(&source);
  Data lane{body.e.extract(data.number(dtype), i32(instr.args[Broadcast::Lane]->integer))};
  if (data.loose == dtype || (is_number(source) && keeps_nans_loose(dtype))) lane.loose = dtype;
  body.values.set(instr.results[0],
                  blended(body, instr.args[Broadcast::Mask], lane, instr.args[Broadcast::Old], dtype));
  return true;
}

bool iota(Body& body, const Instr& instr) {
  std::vector<int64_t> words = sequence(kRegisterBytes / 4);
  for (int64_t& word : words) word = load<uint32_t>(instr.plan.get(), word);
  body.values.set(instr.results[0], Data{constant_vector(Element::I32, words)});
  return true;
}

template <bool Zips>
bool rearrange(Body& body, const Instr& instr) {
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
  return true;
}

const Inliners kInliners{
    {"vf.lanes", apply_lanes}, {"vf.blend", blend},         {"vf.broadcast", broadcast},
    {"vf.iota", iota},         {"vf.zip", rearrange<true>}, {"vf.unzip", rearrange<false>},
};

}  // namespace

bool leaves_canonical_nans(const Instr& instr) {
  if (instr.op->name != "vf.lanes") return false;
  const InlineLanes* lanes = find_inline_lanes(*instr.lanes);
  const Value* old = instr.args[Lanes::Old];
  return lanes != nullptr && lanes->makes_canonical_nans &&
         instr.lanes->result == instr.results[0]->dtype() && (old == nullptr || old == instr.results[0]);
}

}  // namespace pypto::jit::registers
