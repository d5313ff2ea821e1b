#include "opt/numbering.h"

#include <algorithm>
#include <bit>

namespace pypto::opt {

using enum ScalarFunction;

size_t Numbering::Hash::operator()(const Key& key) const {
  auto hash = reinterpret_cast<uintptr_t>(key.op);
  for (const Value* arg : key.args) hash = hash * 1000003 + reinterpret_cast<uintptr_t>(arg);
  return hash;
}

void Numbering::close() {
  for (const Key* key : scopes_.back().keys) values_.erase(values_.find(*key));
  scopes_.pop_back();
}

size_t& Numbering::depth_of(const Value& value) {
  if (value.id >= depths_.size()) depths_.resize(2 * unit_.value_count());
  return depths_[value.id];
}

void Numbering::append(Instr* instr, size_t depth) {
  scopes_[depth].region->push_back(instr);
  for (const Value* result : instr->results) depth_of(*result) = instr->op == &kFor ? depth + 1 : depth;
}

bool Numbering::is_first(const OpDef& op, Args args) {
  const auto [entry, is_new] = values_.emplace(Key{&op, nullptr, DType::Bool, std::move(args)}, nullptr);
  if (is_new) scopes_.back().keys.push_back(&entry->first);
  return is_new;
}

Value* Numbering::numbered(Instr& instr) {
  Value* result = instr.results[0];
  if (Value* known = result->is(Kind::Scalar) ? folded(unit_, instr, result->dtype()) : nullptr) return known;
  const auto [entry, is_new] =
      values_.emplace(Key{instr.op, instr.lanes, result->dtype(), instr.args}, result);
  if (!is_new) return entry->second;
  size_t depth = 0;
  for (const Value* arg : instr.args) {
    if (arg != nullptr && arg->role != Role::Constant) depth = std::max(depth, depth_of(*arg));
  }
  scopes_[depth].keys.push_back(&entry->first);
  append(&instr, depth);
  return result;
}

Instr& Numbering::make(const OpDef& op, const LaneKernel* lanes, Args args, DType result, const Instr& like) {
  Instr* instr = unit_.new_instr(op, like);
  instr->lanes = lanes;
  instr->args = std::move(args);
  instr->results.emplace_back(unit_.new_value(Type::scalar(result)))->producer = instr;
  return *instr;
}

Instr& Numbering::make(ScalarFunction function, Value* a, Value* b, const Instr& like) {
  const LaneKernel& kernel = lane_kernel(function, a->dtype());
  return make(scalar_op(function), &kernel, {a, b}, kernel.result, like);
}

Value* Numbering::select(Value* condition, Value* a, Value* b, const Instr& like) {
  return value_of(make(kSelect, nullptr, {condition, a, b}, a->dtype(), like));
}

Value* Numbering::value_of(Instr& instr) {
  Value* result = instr.results[0];
  if (!result->is(Kind::Scalar)) return numbered(instr);
  if (Value* known = folded(unit_, instr, result->dtype())) return known;
  if (instr.op == &kSelect || instr.op == &kPick) return without_known_choices(instr);
  if (const std::optional<Affine> form = forms_.of_result(instr)) return canonical_sum(*form, instr);
  const ScalarFunction function = integer_function(*result);
  Value* simpler = through_constant_choice(instr);
  if (simpler == nullptr && is_comparison(function)) simpler = simpler_comparison(instr, function);
  if (simpler == nullptr && function == And) simpler = low_bits(instr);
  return simpler != nullptr ? simpler : numbered(instr);
}

// Terms from outer regions come first, so that their sum stands there. Equal sums become one value.
Value* Numbering::canonical_sum(Affine form, const Instr& like) {
  std::ranges::stable_sort(form.terms, {}, [&](const Affine::Term& term) { return depth_of(*term.value); });
  Value* total = unit_.integer(0);
  for (const auto& [value, factor] : form.terms) {
    Value* term =
        factor == 1 || factor == -1 ? value : numbered(make(Multiply, value, unit_.integer(factor), like));
    total = factor != -1 && total->is_constant()
                ? term
                : numbered(make(factor == -1 ? Subtract : Add, total, term, like));
  }
  return form.constant == 0 ? total : numbered(make(Add, total, unit_.integer(form.constant), like));
}

// A choice that is itself chosen by the same value. This is how a slot's new valid shape is found again.
Value* Numbering::without_known_choices(Instr& choice) {
  Value* key = choice.args[0];
  for (size_t i = 1; i < choice.args.size(); ++i) {
    for (Value*& option = choice.args[i]; option->producer != nullptr;) {
      const Instr& inner = *option->producer;
      if (inner.op == choice.op && inner.args[0] == key && inner.args.size() == choice.args.size()) {
        option = inner.args[i];
        continue;
      }
      if (choice.op != &kPick || inner.op != &kSelect) break;
      const Value* test = inner.args[0];
      if (integer_function(*test) != Equal || field(test, 0) != key || !field(test, 1)->is_constant()) break;
      option = inner.args[field(test, 1)->integer == static_cast<int64_t>(i - 1) ? 1 : 2];
    }
  }
  return numbered(choice);
}

// A function of one of several constants, which is the same for all.
Value* Numbering::through_constant_choice(const Instr& instr) {
  const Value* choice = instr.args[0];
  if (!is_made_by(choice, kPick) && !is_made_by(choice, kSelect)) return nullptr;
  Value* common = nullptr;
  Instr trial{.op = instr.op, .args = instr.args, .lanes = instr.lanes};
  for (Value* option : std::span(choice->producer->args).subspan(1)) {
    trial.args[0] = option;
    Value* result = option->is_constant() ? folded(unit_, trial, instr.results[0]->dtype()) : nullptr;
    if (result == nullptr || !result->is_constant() || (common != nullptr && result != common))
      return nullptr;
    common = result;
  }
  return common;
}

// Of min(x, k) or max(x, k) with a constant: either k decides, or x does.
Value* Numbering::simpler_comparison(const Instr& instr, ScalarFunction function) {
  Value* bound = instr.args[1];
  if (function == Equal || function == NotEqual) {
    const Affine difference = forms_.of(instr.args[0]) - forms_.of(bound);
    return difference.is_constant() ? unit_.boolean((difference.constant == 0) == (function == Equal))
                                    : nullptr;
  }
  const ScalarFunction extreme = integer_function(*instr.args[0]);
  if (!bound->is_constant() || (extreme != Minimum && extreme != Maximum)) return nullptr;
  const size_t limit = field(instr.args[0], 0)->is_constant() ? 0 : 1;
  if (!field(instr.args[0], limit)->is_constant()) return nullptr;
  Value* of_limit = value_of(make(function, field(instr.args[0], limit), bound, instr));
  const bool needs_both = (function == Greater || function == GreaterEqual) == (extreme == Minimum);
  if ((of_limit->integer != 0) != needs_both) return of_limit;
  return value_of(make(function, field(instr.args[0], 1 - limit), bound, instr));
}

// Multiples of a higher power of two change nothing there. Most tests of alignment end up constant.
Value* Numbering::low_bits(Instr& instr) {
  const Value* mask = instr.args[1];
  if (mask->dtype() != DType::Int64 || !mask->is_constant() || mask->integer >= kRegisterBytes ||
      !std::has_single_bit(static_cast<uint64_t>(mask->integer) + 1))
    return nullptr;
  Affine form = forms_.of(instr.args[0]);
  if (std::erase_if(form.terms,
                    [&](const Affine::Term& term) { return (term.factor & mask->integer) == 0; }) == 0)
    return nullptr;
  instr.args[0] = canonical_sum(form, instr);
  return numbered(instr);
}

}  // namespace pypto::opt
