#include "analysis/affine.h"

#include <algorithm>

#include "analysis/scalar_function.h"

namespace pypto {
namespace {

// Keeps the work for each instruction constant.
constexpr size_t kMaxTerms = 8;

int64_t wrapping_sum(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
int64_t wrapping_product(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

}  // namespace

int64_t Affine::factor_of(const Value* value) const {
  const auto found = std::ranges::find(terms, value, &Term::value);
  return found == terms.end() ? 0 : found->factor;
}

Affine Affine::without(const Value* value) const {
  Affine rest = *this;
  std::erase_if(rest.terms, [&](const Term& term) { return term.value == value; });
  return rest;
}

Affine operator+(const Affine& a, const Affine& b) {
  Affine sum{a.terms, wrapping_sum(a.constant, b.constant)};
  for (const Affine::Term& term : b.terms) {
    const auto place = std::ranges::find_if(
        sum.terms, [&](const Affine::Term& other) { return other.value->id >= term.value->id; });
    if (place == sum.terms.end() || place->value != term.value) sum.terms.insert(place, term);
    else if (place->factor = wrapping_sum(place->factor, term.factor); place->factor == 0)
      sum.terms.erase(place);
  }
  return sum;
}

Affine operator*(const Affine& a, int64_t factor) {
  Affine product{{}, wrapping_product(a.constant, factor)};
  for (const Affine::Term& term : a.terms) {
    if (const int64_t scaled = wrapping_product(term.factor, factor); scaled != 0)
      product.terms.push_back({term.value, scaled});
  }
  return product;
}

const Affine& AffineForms::of(Value* value) {
  if (const auto found = forms_.find(value); found != forms_.end()) return found->second;
  if (value->is_constant()) return forms_[value] = {{}, value->integer};
  std::optional<Affine> form = value->producer != nullptr ? of_result(*value->producer) : std::nullopt;
  return forms_[value] = form ? std::move(*form) : Affine{{{value, 1}}};
}

std::optional<Affine> AffineForms::of_result(const Instr& instr) {
  using enum ScalarFunction;
  if (instr.lanes == nullptr || instr.lanes->dtype != DType::Int64) return std::nullopt;
  const auto operand = [&](size_t index) -> const Affine& { return of(instr.args[index]); };
  std::optional<Affine> form;
  switch (scalar_function(instr)) {
    case Add: form = operand(0) + operand(1); break;
    case Subtract: form = operand(0) - operand(1); break;
    case Negate: return operand(0) * -1;
    case Multiply:
      if (operand(1).is_constant()) return operand(0) * operand(1).constant;
      if (operand(0).is_constant()) return operand(1) * operand(0).constant;
      break;
    case ShiftLeft:
      if (operand(1).is_constant())
        return operand(0) * static_cast<int64_t>(uint64_t{1} << (operand(1).constant & 63));
      break;
    default: break;
  }
  return form && form->terms.size() <= kMaxTerms ? form : std::nullopt;
}

}  // namespace pypto
