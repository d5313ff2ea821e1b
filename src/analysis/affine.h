// INT64 values as sums of multiples of other values. Like the values, the sums wrap.
#pragma once

#include <unordered_map>

#include "ir/module.h"

namespace pypto {

struct Affine {
  struct Term {
    Value* value;
    int64_t factor;  // never 0
  };

  int64_t factor_of(const Value* value) const;
  Affine without(const Value* value) const;
  bool is_constant() const { return terms.empty(); }

  std::vector<Term> terms;  // in the order of their values' ids
  int64_t constant = 0;
};

Affine operator+(const Affine& a, const Affine& b);
Affine operator*(const Affine& a, int64_t factor);
inline Affine operator-(const Affine& a, const Affine& b) { return a + b * -1; }

// For code in which no operand is a variable.
class AffineForms {
 public:
  const Affine& of(Value* value);
  // Of the instruction's result, unless that is no sum or has too many terms to be worth following.
  std::optional<Affine> of_result(const Instr& instr);
  // For values that have not been asked about yet, nor have their users.
  void assume(const Value* value, Affine form) { forms_[value] = std::move(form); }

 private:
  std::unordered_map<const Value*, Affine> forms_;
};

}  // namespace pypto
