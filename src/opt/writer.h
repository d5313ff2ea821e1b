// How passes write and edit lowered code.
#pragma once

#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "analysis/affine.h"
#include "analysis/scalar_function.h"
#include "ir/control.h"
#include "ir/lowered.h"
#include "opt/unit.h"

namespace pypto::opt {

using namespace low;  // NOLINT(google-build-using-namespace): the vocabulary of passes
using Args = std::vector<Value*>;

class Writer;

// An INT64 or a BOOL, whose operators write the instructions that compute them. Arithmetic wraps.
class Term {
 public:
  // Either side of an operator may be a plain number.
  struct Other {
    Other(const Term& term) : value(term.value_) {}
    Other(Value* given) : value(given) {}
    Other(std::integral auto number) : literal(static_cast<int64_t>(number)) {}
    Value* value = nullptr;
    int64_t literal = 0;
  };

  Term(Writer& writer, Value* value) : writer_(&writer), value_(value) {}
  operator Value*() const { return value_; }
  Value* operator->() const { return value_; }

  // Templates, so that they beat the built-in operators on pointers.
  Term operator+(const auto& b) const { return apply(ScalarFunction::Add, b); }
  Term operator-(const auto& b) const { return apply(ScalarFunction::Subtract, b); }
  Term operator*(const auto& b) const { return apply(ScalarFunction::Multiply, b); }
  Term operator/(const auto& b) const { return apply(ScalarFunction::FloorDivide, b); }
  Term operator%(const auto& b) const { return apply(ScalarFunction::Modulo, b); }
  Term operator&(const auto& b) const { return apply(ScalarFunction::And, b); }
  Term operator|(const auto& b) const { return apply(ScalarFunction::Or, b); }
  Term operator<<(const auto& b) const { return apply(ScalarFunction::ShiftLeft, b); }
  Term operator>>(const auto& b) const { return apply(ScalarFunction::ShiftRight, b); }
  Term operator<(const auto& b) const { return apply(ScalarFunction::Less, b); }
  Term operator<=(const auto& b) const { return apply(ScalarFunction::LessEqual, b); }
  Term operator>(const auto& b) const { return apply(ScalarFunction::Greater, b); }
  Term operator>=(const auto& b) const { return apply(ScalarFunction::GreaterEqual, b); }
  Term operator!() const;
  Term equals(Other b) const { return apply(ScalarFunction::Equal, b); }
  Term differs(Other b) const { return apply(ScalarFunction::NotEqual, b); }
  Term min(Other b) const { return apply(ScalarFunction::Minimum, b); }
  Term max(Other b) const { return apply(ScalarFunction::Maximum, b); }
  Term is_between(Other lowest, Other highest) const { return (*this >= lowest) & (*this <= highest); }
  Term is_multiple_of(int64_t power_of_two) const { return (*this & (power_of_two - 1)).equals(0); }
  Term is_near(Other factor = 1) const;
  Term divided_up(int64_t unit) const { return (*this + (unit - 1)) / unit; }
  // Of a BOOL.
  Term choose(Other yes, Other no) const;

 private:
  Term apply(ScalarFunction function, Other b) const;

  Writer* writer_;
  Value* value_;
};

// Appends instructions to a region. They get the line and the origin of `like`.
class Writer {
 public:
  Writer(Unit& unit, Region& out, const Instr& like) : unit(unit), like(&like), out_(&out) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  Term operator()(Term::Other number) {
    return {*this, number.value != nullptr ? number.value : unit.integer(number.literal)};
  }
  Term boolean(bool value) { return {*this, unit.boolean(value)}; }
  Term sum(const Affine& form);
  Term field(const Value* value, size_t arg) { return {*this, low::field(value, arg)}; }
  Term input(size_t offset) { return {*this, pure(kInput, {(*this)(offset)}, Type::scalar(DType::Int64))}; }

  // Trailing arguments may be left out.
  Instr* add(const OpDef& op, Args args);
  Value* add(const OpDef& op, Args args, Type result, const LaneKernel* lanes = nullptr);
  // The same, unless the result is known already.
  Value* pure(const OpDef& op, Args args, Type result, const LaneKernel* lanes = nullptr);
  void append(Instr* instr) { out_->push_back(instr); }
  Value* place(const OpDef& op, Args args) {
    return add(op, std::move(args), Type::of(Kind::Pointer, DType::UInt8));
  }
  Value* rect(Value* root, Term::Other offset, Term::Other pitch, Term::Other rows, Term::Other bytes);

  Value* variable(Value* initial);
  void assign(Value* variable, Value* value);
  Term read(Value* variable);

  void guard(Value* condition, const Assumption& assumption);
  void guard(Value* condition, Claim claim) { guard(condition, about(*like, claim)); }

  // Each `body` writes through this same writer.
  using Body = std::function<void()>;
  void inside(Region& region, const Body& body);
  Instr* construct(const OpDef& op, Args args, const Body& body);
  void when(Value* condition, const Body& body, const Body& otherwise = {});
  // Counts from 0.
  void repeat(Value* trips, const std::function<void(Term)>& body);

  Unit& unit;
  const Instr* like;

 private:
  Region* out_;
};

// Collects changes to a function and makes them when it ends, so that analyses hold in the meantime.
class Editor {
 public:
  explicit Editor(Unit& unit) : unit(unit) {}
  Editor(const Editor&) = delete;
  Editor& operator=(const Editor&) = delete;
  ~Editor() { commit(unit.function.body); }

  Writer before(const Instr& instr) { return {unit, before_[&instr], instr}; }
  Writer after(const Instr& instr) { return {unit, after_[&instr], instr}; }
  void erase(const Instr& instr) { erased_.insert(&instr); }
  bool is_erased(const Instr& instr) const { return erased_.contains(&instr); }

  Unit& unit;

 private:
  void commit(Region& region);

  std::unordered_map<const Instr*, Region> before_;
  std::unordered_map<const Instr*, Region> after_;
  std::unordered_set<const Instr*> erased_;
};

// Makes the instruction a copy of the value, which `simplify` then removes.
void replace_with(Instr& instr, Value* value);

// Writes instructions again, with new results. Their operands are looked up in `values` first.
class Cloner {
 public:
  explicit Cloner(Writer& writer) : writer_(writer) {}

  void clone(const Region& region);
  void clone(const Instr& instr);
  // Computes a value again from those that `is_available`. Null if that takes more than pure instructions.
  Value* recompute(Value* value, const std::function<bool(const Value&)>& is_available);
  Value* operator[](Value* value) const;

  std::unordered_map<const Value*, Value*> values;

 private:
  Writer& writer_;
  std::unordered_map<const Instr*, Instr*> constructs_;
};

const OpDef& assign_op();
const OpDef& copy_op();
inline bool reads_variable(const Instr& instr) {
  return instr.op == &copy_op() && instr.args[0]->role == Role::Variable;
}

// The result of a pure instruction, if constants or an identity give it; otherwise null.
Value* folded(Unit& unit, const Instr& instr, DType result);

}  // namespace pypto::opt
