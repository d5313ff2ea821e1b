#include "opt/writer.h"

#include <algorithm>
#include <utility>

namespace pypto::opt {

const OpDef& assign_op() {
  static const OpDef& op = required_op("assign");
  return op;
}

const OpDef& copy_op() {
  static const OpDef& op = required_op("copy");
  return op;
}

Term Term::apply(ScalarFunction function, Other b) const {
  const LaneKernel& kernel = lane_kernel(function, value_->dtype());
  return {*writer_,
          writer_->pure(scalar_op(function), {value_, (*writer_)(b)}, Type::scalar(kernel.result), &kernel)};
}

Term Term::operator!() const {
  constexpr ScalarFunction kNot = ScalarFunction::Not;
  return {*writer_, writer_->pure(scalar_op(kNot), {value_}, value_->type, &lane_kernel(kNot, DType::Bool))};
}

Term Term::is_near(Other factor) const {
  return {*writer_, writer_->pure(kIsNear, {value_, (*writer_)(factor)}, Type::scalar(DType::Bool))};
}

Term Term::choose(Other yes, Other no) const {
  Value* first = (*writer_)(yes);
  return {*writer_, writer_->pure(kSelect, {value_, first, (*writer_)(no)}, Type::scalar(first->dtype()))};
}

Term Writer::sum(const Affine& form) {
  Term total = (*this)(form.constant);
  for (const auto& [value, factor] : form.terms) total = total + (*this)(value)*factor;
  return total;
}

Instr* Writer::add(const OpDef& op, Args args) {
  Instr* instr = unit.new_instr(op, *like);
  instr->args = std::move(args);
  instr->args.resize(std::max(instr->args.size(), op.params.fixed_count()));
  append(instr);
  return instr;
}

Value* Writer::add(const OpDef& op, Args args, Type result, const LaneKernel* lanes) {
  Instr* instr = add(op, std::move(args));
  instr->lanes = lanes;
  Value* value = instr->results.emplace_back(unit.new_value(std::move(result)));
  value->producer = instr;
  return value;
}

Value* Writer::pure(const OpDef& op, Args args, Type result, const LaneKernel* lanes) {
  Instr wanted{.op = &op, .args = std::move(args), .lanes = lanes};
  Value* known = result.kind == Kind::Scalar ? folded(unit, wanted, result.dtype) : nullptr;
  return known != nullptr ? known : add(op, std::move(wanted.args), std::move(result), lanes);
}

Value* Writer::rect(Value* root, Term::Other offset, Term::Other pitch, Term::Other rows, Term::Other bytes) {
  Writer& w = *this;
  return place(kRect, {root, w(offset), w(pitch), w(rows), w(bytes)});
}

Value* Writer::variable(Value* initial) {
  Value* made = unit.new_value(initial->type, Role::Variable);
  assign(made, initial);
  return made;
}

void Writer::assign(Value* variable, Value* value) { add(assign_op(), {variable, value}); }

Term Writer::read(Value* variable) {
  Type type = variable->type;
  type.tag.clear();
  return {*this, add(copy_op(), {variable}, std::move(type))};
}

void Writer::guard(Value* condition, const Assumption& assumption) {
  if (condition != unit.boolean(true)) add(kGuard, {condition, unit.integer(unit.number_of(assumption))});
}

void Writer::inside(Region& region, const Body& body) {
  Region* outer = std::exchange(out_, &region);
  if (body) body();
  out_ = outer;
}

Instr* Writer::construct(const OpDef& op, Args args, const Body& body) {
  Instr* instr = add(op, std::move(args));
  instr->regions.resize(&op == &kIf ? 2 : 1);
  inside(instr->regions[0], body);
  return instr;
}

void Writer::when(Value* condition, const Body& body, const Body& otherwise) {
  if (condition == unit.boolean(true)) return body();
  inside(construct(kIf, {condition}, body)->regions[1], otherwise);
}

void Writer::repeat(Value* trips, const std::function<void(Term)>& body) {
  Value* counter = add(kFor, {unit.integer(0), trips, unit.integer(1)}, Type::scalar(DType::Int64));
  inside(counter->producer->regions.emplace_back(), [&] { body({*this, counter}); });
}

void Editor::commit(Region& region) {
  Region edited;
  const auto insert = [&](const std::unordered_map<const Instr*, Region>& additions, const Instr* instr) {
    if (const auto found = additions.find(instr); found != additions.end())
      edited.insert(edited.end(), found->second.begin(), found->second.end());
  };
  for (Instr* instr : region) {
    for (Region& inner : instr->regions) commit(inner);
    insert(before_, instr);
    if (!is_erased(*instr)) edited.push_back(instr);
    insert(after_, instr);
  }
  region = std::move(edited);
}

void replace_with(Instr& instr, Value* value) {
  instr.op = &copy_op();
  instr.args = {value};
  instr.lanes = nullptr;
}

Value* Cloner::operator[](Value* value) const {
  const auto found = values.find(value);
  return found == values.end() ? value : found->second;
}

void Cloner::clone(const Region& region) {
  for (const Instr* instr : region) clone(*instr);
}

void Cloner::clone(const Instr& instr) {
  Instr* made = writer_.unit.new_instr(*instr.op, instr);
  made->lanes = instr.lanes;
  made->plan = instr.plan;
  for (Value* arg : instr.args) made->args.push_back((*this)[arg]);
  for (const Value* result : instr.results) {
    Value* value = values[result] = made->results.emplace_back(writer_.unit.new_value(result->type));
    value->name = result->name;
    value->producer = made;
  }
  if (instr.target != nullptr)
    made->target = constructs_.contains(instr.target) ? constructs_[instr.target] : instr.target;
  writer_.append(made);
  if (instr.regions.empty()) return;
  constructs_[&instr] = made;
  made->regions.resize(instr.regions.size());
  for (size_t i = 0; i < instr.regions.size(); ++i)
    writer_.inside(made->regions[i], [&] { clone(instr.regions[i]); });
}

Value* Cloner::recompute(Value* value, const std::function<bool(const Value&)>& is_available) {
  if (const auto found = values.find(value); found != values.end()) return found->second;
  if (value->role == Role::Constant || is_available(*value)) return value;
  const Instr& instr = *value->producer;
  const bool can = instr.op->has(Trait::Pure) && !reads_variable(instr) &&
                   std::ranges::all_of(instr.args, [&](Value* arg) {
                     return arg == nullptr || recompute(arg, is_available) != nullptr;
                   });
  if (!can) return values[value] = nullptr;
  clone(instr);
  return values[value];
}

}  // namespace pypto::opt
