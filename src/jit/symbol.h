// The vocabulary of numeric/lane.h, printing LLVM IR in place of computing.
#pragma once

#include <bit>
#include <concepts>

#include "jit/emitter.h"
#include "jit/steering.h"
#include "numeric/lanes/arithmetic.h"

namespace pypto::jit {

// The C++ type of a lane, as far as choosing an instruction goes.
struct Number {
  Element element;
  bool is_signed;
  bool is_float;
};

template <class T>
constexpr Number number_of() {
  if (std::same_as<T, bool>) return {Element::I1, false, false};
  if (std::floating_point<T>) return {sizeof(T) == 4 ? Element::F32 : Element::F64, true, true};
  return {static_cast<Element>(std::countr_zero(sizeof(T)) + 1), std::signed_integral<T>, false};
}

// `spellings` are the instruction or predicate for floats, signed integers and unsigned ones.
using Spellings = std::array<const char*, 3>;
Operand arithmetic(Number number, const Spellings& spellings, const Operand& a, const Operand& b);
Operand comparison(Number number, const Spellings& spellings, const Operand& a, const Operand& b);
Operand negated(Number number, const Operand& a);
Operand converted(Number from, Number to, const Operand& a);

template <class T>
struct Symbol {
  using Element = T;
  template <class U>
  using As = Symbol<U>;
  static constexpr Number kNumber = number_of<T>();

  Symbol(T value) : operand(constant({kNumber.element}, bits_of(value))) {}
  explicit Symbol(Operand value) : operand(std::move(value)) {}

#define PYPTO_OPERATOR(Result, op, emit, ...)                          \
  friend Result operator op(const Symbol& a, const Symbol& b) {        \
    return Result(emit(kNumber, {__VA_ARGS__}, a.operand, b.operand)); \
  }
  PYPTO_OPERATOR(Symbol, +, arithmetic, "fadd", "add", "add")
  PYPTO_OPERATOR(Symbol, -, arithmetic, "fsub", "sub", "sub")
  PYPTO_OPERATOR(Symbol, *, arithmetic, "fmul", "mul", "mul")
  PYPTO_OPERATOR(Symbol, /, arithmetic, "fdiv", "sdiv", "udiv")
  PYPTO_OPERATOR(Symbol, %, arithmetic, "", "srem", "urem")
  PYPTO_OPERATOR(Symbol, &, arithmetic, "", "and", "and")
  PYPTO_OPERATOR(Symbol, |, arithmetic, "", "or", "or")
  PYPTO_OPERATOR(Symbol, ^, arithmetic, "", "xor", "xor")
  PYPTO_OPERATOR(Symbol, <<, arithmetic, "", "shl", "shl")
  PYPTO_OPERATOR(Symbol, >>, arithmetic, "", "ashr", "lshr")
  PYPTO_OPERATOR(Symbol<bool>, ==, comparison, "oeq", "eq", "eq")
  PYPTO_OPERATOR(Symbol<bool>, !=, comparison, "une", "ne", "ne")
  PYPTO_OPERATOR(Symbol<bool>, <, comparison, "olt", "slt", "ult")
  PYPTO_OPERATOR(Symbol<bool>, <=, comparison, "ole", "sle", "ule")
  PYPTO_OPERATOR(Symbol<bool>, >, comparison, "ogt", "sgt", "ugt")
  PYPTO_OPERATOR(Symbol<bool>, >=, comparison, "oge", "sge", "uge")
#undef PYPTO_OPERATOR

  friend Symbol operator-(const Symbol& a) { return Symbol(negated(kNumber, a.operand)); }
  friend Symbol operator~(const Symbol& a) { return Symbol(Emitter::current().invert(a.operand)); }
  friend Symbol operator!(const Symbol& a) { return ~a; }

  template <class Condition>
  friend Symbol select(const Condition& condition, const Symbol& a, const Symbol& b) {
    return Symbol(Emitter::current().select(condition.operand, a.operand, b.operand));
  }
  friend Symbol fma(const Symbol& a, const Symbol& b, const Symbol& c) {
    return Symbol(in_lockstep(Emitter::current().intrinsic("fma", {a.operand, b.operand, c.operand})));
  }
  // LLVM needs one instruction for these where an operand is a constant, and many otherwise.
  friend Symbol nan_or_max(const Symbol& a, const Symbol& b) {
    return b.operand.is_constant() ? a.call("maximum", b) : lanes::nan_or_max<Symbol>(a, b);
  }
  friend Symbol nan_or_min(const Symbol& a, const Symbol& b) {
    return b.operand.is_constant() ? a.call("minimum", b) : lanes::nan_or_min<Symbol>(a, b);
  }
  // Without the fence LLVM takes the NaN that `canonical_nan` selects for the root's own, and keeps that.
  friend Symbol sqrt(const Symbol& a) { return a.call("sqrt").call("arithmetic.fence"); }
  friend Symbol fabs(const Symbol& a) { return a.call("fabs"); }
  friend Symbol floor(const Symbol& a) { return a.call("floor"); }
  friend Symbol ceil(const Symbol& a) { return a.call("ceil"); }
  friend Symbol trunc(const Symbol& a) { return a.call("trunc"); }
  friend Symbol rint(const Symbol& a) { return a.call("rint"); }

  Operand operand;

 private:
  template <class... Others>
  Symbol call(std::string_view name, const Others&... others) const {
    return Symbol(Emitter::current().intrinsic(name, {operand, others.operand...}));
  }

  static uint64_t bits_of(T value) {
    if constexpr (std::same_as<T, float>) return std::bit_cast<uint32_t>(value);
    else if constexpr (std::same_as<T, double>) return std::bit_cast<uint64_t>(value);
    else return static_cast<uint64_t>(value);
  }
};

template <class U, class T>
Symbol<U> convert(const Symbol<T>& x) {
  return Symbol<U>(converted(number_of<T>(), number_of<U>(), x.operand));
}

template <class U, class T>
Symbol<U> bits_as(const Symbol<T>& x) {
  return Symbol<U>(Emitter::current().cast("bitcast", x.operand, number_of<U>().element));
}

}  // namespace pypto::jit
