// Variables, scalar arithmetic and choices.
#include "jit/lanes.h"
#include "jit/registers/body.h"

namespace pypto::jit::registers {
namespace {

using namespace low;

Operand scalar_argument(Body& body, const Instr& instr, size_t arg) {
  return body.values.scalar(instr.args[arg]);
}
void yield(Body& body, const Instr& instr, const Operand& result) {
  body.values.set(instr.results[0], Data{result});
}

void choose(Body& body, const Value* result, const Operand& condition, const Value* yes, const Value* no) {
  const DType dtype = result->dtype();
  const Data a = body.values.data(yes);
  const Data b = body.values.data(no);
  const auto is_plain_number = [](const Value* value) {
    return value->is_constant() && value->real == value->real;
  };
  const bool stays_loose = (a.loose == dtype || b.loose == dtype) &&
                           (a.loose == dtype || is_plain_number(yes)) &&
                           (b.loose == dtype || is_plain_number(no));
  if (stays_loose)
    return body.values.set(result, Data{body.e.select(condition, a.number(dtype), b.number(dtype)), dtype});
  Data chosen{body.e.select(condition, a.as(shape_of(*result)), b.as(shape_of(*result)))};
  if (kFloats.contains(dtype))
    chosen.relaxed = {dtype, body.e.select(condition, a.any_number(dtype), b.any_number(dtype))};
  body.values.set(result, chosen);
}

void select(Body& body, const Instr& instr) {
  choose(body, instr.results[0], body.values.scalar(instr.args[0]), instr.args[1], instr.args[2]);
}

void keep_leading(Body& body, const Instr& instr) {
  const int lanes = shape_of(*instr.results[0]).lanes;
  const Value* count = instr.args[1];
  if (count->is_constant() && count->integer == lanes)
    return body.values.copy(instr.results[0], instr.args[0]);
  const Element index = integer_element(std::max(16, bits(shape_of(*instr.results[0]).element)));
  const Operand kept = body.e.compare("slt", constant_vector(index, sequence(lanes)),
                                      body.e.resize(scalar_argument(body, instr, 1), index, false));
  choose(body, instr.results[0], kept, instr.args[0], instr.args[2]);
}

void pick(Body& body, const Instr& instr) {
  Operand picked = scalar_argument(body, instr, instr.args.size() - 1);
  for (size_t arg = 1; arg + 1 < instr.args.size(); ++arg) {
    const Operand is_it =
        body.e.compare("eq", scalar_argument(body, instr, 0), i64(static_cast<int64_t>(arg) - 1));
    picked = body.e.select(is_it, scalar_argument(body, instr, arg), picked);
  }
  yield(body, instr, picked);
}

void is_near(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Shape wide{Element::I64};
  const Operand product =
      e.intrinsic("smul.fix.sat", {wide}, &wide,
                  {scalar_argument(body, instr, 0), scalar_argument(body, instr, 1), i32(0)});
  yield(body, instr, e.compare("ule", e.binary("add", product, i64(kNear)), i64(2 * kNear)));
}

void to_bits(Body& body, const Instr& instr) {
  const Operand value = scalar_argument(body, instr, 0);
  yield(body, instr,
        body.e.resize(body.e.bitcast(value, {integer_element(bits(value.element()))}), Element::I64, false));
}

void from_bits(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Shape shape = shape_of(*instr.results[0]);
  if (instr.args[0]->is_constant() && shape.element != Element::I1)
    return yield(body, instr, constant(shape, instr.args[0]->integer));
  const Operand low =
      e.resize(scalar_argument(body, instr, 0), integer_element(std::max(bits(shape.element), 8)), false);
  yield(body, instr,
        shape.element == Element::I1 ? e.compare("ne", low, constant(low.shape, 0)) : e.bitcast(low, shape));
}

void lane_count(Body& body, const Instr& instr) {
  const Operand count = body.e.binary("and", scalar_argument(body, instr, 0), i64(UINT32_MAX));
  yield(body, instr, body.e.intrinsic("umin", {count, scalar_argument(body, instr, 1)}));
}

void zeros(Body& body, const Instr& instr) {
  if (instr.results[0]->is(Kind::Mask)) body.values.set(instr.results[0], Mask::known({}));
  else yield(body, instr, constant(shape_of(*instr.results[0]), 0));
}

void count_up(Body& body, const Instr& instr) {
  const Shape shape = shape_of(*instr.results[0]);
  yield(body, instr,
        body.e.binary("add", constant_vector(shape.element, sequence(shape.lanes)),
                      scalar_argument(body, instr, 0)));
}

const Printers kPrinters{
    {"assign", {[](Body& body, const Instr& instr) { body.values.assign(instr.args[0], instr.args[1]); }}},
    {"copy", {[](Body& body, const Instr& instr) { body.values.copy(instr.results[0], instr.args[0]); }}},
    {kSelect, {select}},
    {kKeepLeading, {keep_leading}},
    {kPick, {pick}},
    {kIsNear, {is_near}},
    {kToBits, {to_bits}},
    {kFromBits, {from_bits}},
    {kLaneCount, {lane_count}},
    {kZeros, {zeros}},
    {kCountUp, {count_up}},
    {kInput, {[](Body& body, const Instr& instr) {
       yield(body, instr, body.input(instr.args[0]->integer, Element::I64));
     }}},
};

}  // namespace

void print_scalar_lanes(Body& body, const Instr& instr) {
  const InlineLanes& lanes = *find_inline_lanes(*instr.lanes);
  std::vector<Operand> operands;
  for (int i = 0; i < instr.lanes->arity; ++i) operands.push_back(body.values.scalar(instr.args[i]));
  const Operand result = lanes.emit(instr.lanes->dtype, operands);
  yield(body, instr, lanes.makes_canonical_nans ? canonical(result, instr.lanes->result) : result);
}

}  // namespace pypto::jit::registers
