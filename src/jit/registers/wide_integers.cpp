// Long products and carries, as ops/vf/wide_integers.cpp defines them.
#include "jit/registers/body.h"

namespace pypto::jit::registers {
namespace {

constexpr int64_t kWidth = 4;

Operand words(Body& body, const Value* value) { return body.values.data(value).as(integer_lanes(kWidth)); }

void set_active(Body& body, const Value* result, const Operand& lanes, const Value* mask) {
  body.values.set(result, Data{body.e.select(body.values.mask(mask).flags(kWidth), lanes, i32(0))});
}

void long_multiply(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Operand a = words(body, instr.args[0]);
  const Operand b = words(body, instr.args[1]);
  const bool has_sign = is_signed(instr.args[0]->dtype());
  const Operand product =
      e.binary("mul", e.resize(a, Element::I64, has_sign), e.resize(b, Element::I64, has_sign));
  set_active(body, instr.results[0], e.binary("mul", a, b), instr.args[2]);
  set_active(body, instr.results[1], e.resize(e.binary("lshr", product, i64(32)), Element::I32, false),
             instr.args[2]);
}

template <bool Complements>
void add_with_carry(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Operand a = words(body, instr.args[0]);
  const Operand b = words(body, instr.args[1]);
  const Operand partial = e.binary("add", a, Complements ? e.invert(b) : b);
  const Operand sum =
      e.binary("add", partial, e.resize(body.values.mask(instr.args[2]).flags(kWidth), Element::I32, false));
  const Operand carries = e.binary("or", e.compare("ult", partial, a), e.compare("ult", sum, partial));
  body.values.set(instr.results[0],
                  Mask::of_flags(e.binary("and", carries, body.values.mask(instr.args[3]).flags(kWidth))));
  set_active(body, instr.results[1], sum, instr.args[3]);
}

const Printers kPrinters{
    {"vf.mull", {long_multiply}}, {"vf.addc", {add_with_carry<false>}}, {"vf.subc", {add_with_carry<true>}}};

}  // namespace
}  // namespace pypto::jit::registers
