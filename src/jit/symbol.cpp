#include "jit/symbol.h"

namespace pypto::jit {
namespace {

const char* spelling(Number number, const Spellings& spellings) {
  return spellings[number.is_float ? 0 : (number.is_signed ? 1 : 2)];
}

}  // namespace

Operand arithmetic(Number number, const Spellings& spellings, const Operand& a, const Operand& b) {
  return Emitter::current().binary(spelling(number, spellings), a, b);
}

Operand comparison(Number number, const Spellings& spellings, const Operand& a, const Operand& b) {
  return Emitter::current().compare(spelling(number, spellings), a, b);
}

Operand negated(Number number, const Operand& a) {
  Emitter& e = Emitter::current();
  return number.is_float ? e.emit(a.shape, {"fneg ", a}) : e.binary("sub", constant(a.shape, 0), a);
}

Operand converted(Number from, Number to, const Operand& a) {
  Emitter& e = Emitter::current();
  if (to.element == Element::I1) return e.compare(from.is_float ? "une" : "ne", a, constant(a.shape, 0));
  if (from.is_float && to.is_float)
    return e.cast(to.element == Element::F64 ? "fpext" : "fptrunc", a, to.element);
  if (from.is_float) return e.cast(to.is_signed ? "fptosi" : "fptoui", a, to.element);
  if (to.is_float) return e.cast(from.is_signed ? "sitofp" : "uitofp", a, to.element);
  return e.resize(a, to.element, from.is_signed);
}

}  // namespace pypto::jit
