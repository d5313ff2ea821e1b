#include "opt/lower/lowering.h"

#include <algorithm>
#include <utility>

#include "ir/operands.h"
#include "machine/launch.h"
#include "machine/region_inputs.h"
#include "ops/tile/formula.h"
#include "opt/passes.h"

namespace pypto::opt {
namespace {

OpTable<Lowering::Rule>& rules() {
  static OpTable<Lowering::Rule> table;
  return table;
}

bool is_held_in_variable(const Value* value) {
  return value != nullptr && (value->is(Kind::Scalar) || value->is(Kind::Register) || value->is(Kind::Mask));
}

bool only_computes_registers(const Instr& instr) {
  const auto is_vector = [](const Value* value) {
    return value != nullptr && (value->is(Kind::Register) || value->is(Kind::Mask));
  };
  const auto is_plain = [](const Value* value) {
    return value == nullptr || is_held_in_variable(value) || value->role == Role::Constant;
  };
  return !instr.results.empty() && std::ranges::all_of(instr.results, is_vector) &&
         std::ranges::any_of(instr.args, is_vector) && std::ranges::all_of(instr.args, is_plain);
}

Type lowered_type(const Value& value) {
  return Type::of(value.type.kind, value.is(Kind::Mask) ? DType::Bool : value.dtype());
}

// The same instruction, on the lowered values.
bool lower_as_it_is(Lowering& l, const Instr& instr) {
  Instr* made = l.unit.new_instr(*instr.op, *l.w.like);
  made->lanes = instr.lanes;
  made->plan = instr.plan;
  for (Value* arg : instr.args) made->args.push_back(is_held_in_variable(arg) ? l.get(arg) : arg);
  l.w.append(made);
  for (Value* result : instr.results) {
    made->results.emplace_back(l.unit.new_value(lowered_type(*result)))->producer = made;
    l.set(result, made->results.back());
  }
  return true;
}

}  // namespace

Rules::Rules(std::initializer_list<OpTable<Lowering::Rule>::Entry> entries) { rules().add(entries); }

Lowering::Lowering(Unit& unit)
    : unit(unit), w(unit, unit.function.body, like_), like_{.location = unit.function.location} {
  walk(unit.subject.code->function.body, [&](const Instr& instr) { mentioned_.insert(instr.op); });
}

void Lowering::run() {
  if (unit.is_program()) lower(unit.subject.instrs);
  else
    w.construct(kCompute, {w.read(control_variable())}, [&] { lower_vector_function(unit.subject.instrs); });
  unit.function.body.insert(unit.function.body.begin(), start_.begin(), start_.end());
}

bool Lowering::refuse(Text reason) {
  reason_ = cat(reason);
  return false;
}

void Lowering::lower(std::span<Instr* const> instrs) {
  for (const Instr* instr : instrs) lower(*instr);
}

void Lowering::lower(const Instr& instr) {
  if (instr.op->has(Trait::OnlyObserved)) return;
  like_ = {.location = instr.location, .origin = &instr};
  const bool lowered = unit.may_assume(about(like_, Claim::Compiles))
                           ? apply_rule(instr)
                           : refuse({"it faulted, waited or needed a finer rule when it ran"});
  if (lowered) return;
  if (can_call_back(instr)) call_back(instr);
  else if (call_ == nullptr && lower_command(*this, instr))
    unit.declined(instr, {"handed to the reference machine, with its tiles in UB: ", reason_});
  else unit.obstacles.push_back({call_ != nullptr ? call_ : &instr, reason_});
}

bool Lowering::apply_rule(const Instr& instr) {
  if (!instr.regions.empty()) {
    lower_construct(instr);
    return true;
  }
  if (instr.op == &kExit) {
    if (!constructs_.contains(instr.target)) return refuse({"it leaves a construct that is not compiled"});
    w.add(kExit, {})->target = constructs_[instr.target];
    return true;
  }
  if (!unit.may_assume({Claim::Inlines, &instr})) return refuse({"part of the function cannot be inlined"});
  if (instr.callee != nullptr && instr.callee->kind == FunctionKind::Threads)
    return refuse({"threads are compiled on their own"});
  if (instr.pipe) require_unlocked(*this, instr, Claim::Compiles);
  if (const Rule* rule = rules().find(*instr.op)) return (*rule)(*this, instr);
  if (instr.op->run == tiles::run_formula) return lower_formula(*this, instr);
  if (unit.subject.is_printable(instr)) return lower_as_it_is(*this, instr);
  return refuse({*instr.op, " runs in precompiled code"});
}

void Lowering::lower_construct(const Instr& instr) {
  Args args;
  for (Value* arg : instr.args) args.push_back(get(arg));
  Value* counter = instr.op == &kFor ? w.add(kFor, args, Type::scalar(DType::Int64)) : nullptr;
  Instr* made = constructs_[&instr] = counter != nullptr ? counter->producer : w.add(*instr.op, args);
  made->regions.resize(instr.regions.size());
  for (size_t i = 0; i < instr.regions.size(); ++i) {
    w.inside(made->regions[i], [&] {
      if (counter != nullptr) {
        counter->name = instr.results[0]->name;
        set(instr.results[0], counter);
      }
      lower(instr.regions[i]);
    });
  }
}

void Lowering::lower_vector_function(std::span<Instr* const> body) {
  streams = find_streams(unit, body);
  lower(body);
  guard_flushed(*this);
  streams = {};
}

void Lowering::lower_call(const Instr& call) {
  Region start;
  call_start_ = &start;
  call_ = &call;
  Instr* compute = w.construct(kCompute, {w.read(control_variable())}, [&] {
    for (size_t i = 0; i < call.args.size(); ++i) {
      Value* parameter = call.callee->parameters[i];
      // A struct stays where it is; see records.cpp.
      if (parameter->is(Kind::Record)) continue;
      const Args words = contents(call.args[i]);
      if (words.empty()) unit.obstacles.push_back({&call, cat({"it is given ", describe(*parameter)})});
      else set_contents(parameter, words);
    }
    lower_vector_function(call.callee->body);
  });
  compute->regions[0].insert(compute->regions[0].begin(), start.begin(), start.end());
  call_start_ = nullptr;
  call_ = nullptr;
}

// Only a vector function on its own has descriptors in a frame, and may fault.
bool Lowering::can_call_back(const Instr& instr) const {
  if (!instr.regions.empty() || instr.op == &kExit) return false;
  if (unit.is_program()) return call_ != nullptr && only_computes_registers(instr);
  const auto is_in_frame = [](const Value* value) {
    return value == nullptr || is_held_in_variable(value) || value->role == Role::Constant ||
           value->is(Kind::State) || (value->is(Kind::Tile) && value->role == Role::Parameter);
  };
  return std::ranges::all_of(instr.args, is_in_frame) && std::ranges::all_of(instr.results, is_in_frame);
}

void Lowering::call_back(const Instr& instr) {
  if (!streams.stored.empty() && !only_computes_registers(instr)) unit.untestable.insert(*streams.assumption);
  if (unit.is_program()) {
    const auto step = std::ranges::find(unit.subject.code->steps, call_, &Step::instr);
    unit.scratch_bytes = std::max(unit.scratch_bytes, round_up(std::ssize(step->callee->image), 64));
  }
  Args args;
  for (size_t i = 0; i < operand_count(instr); ++i) {
    auto* operand = const_cast<Value*>(operand_of(instr, i));
    args.push_back(is_held_in_variable(operand) && operand->role != Role::Constant
                       ? static_cast<Value*>(get(operand))
                       : nullptr);
  }
  Instr* made = w.add(kCallBack, std::move(args));
  for (Value* result : defined_by(instr)) {
    if (!is_held_in_variable(result)) continue;
    made->results.emplace_back(unit.new_value(lowered_type(*result)))->producer = made;
    set(result, made->results.back());
    called_back_.insert(result);
  }
  unit.declined(instr, {reason_});
}

Value* Lowering::at_start(const std::function<Value*()>& write) {
  Value* result = nullptr;
  w.inside(start_, [&] { result = write(); });
  return result;
}

Term Lowering::cell_address(const Value& value) {
  return w.input(offsetof(RegionInputs, frame)) + unit.subject.code->cell(value);
}

Value* Lowering::core_variable(int64_t key, const std::function<Value*()>& initial) {
  Value*& known = core_variables_[key];
  if (known == nullptr) known = at_start([&] { return w.variable(initial()); });
  return known;
}

Value* Lowering::control_variable() {
  return core_variable(-1, [&] { return w(unit.subject.control_word); });
}

Value* Lowering::initial_word(Value* value, size_t offset, const Type& type) {
  if (type.kind != Kind::Scalar) return w.add(kZeros, {}, type);
  const auto from_bits = [&](uint64_t bits) { return w.pure(kFromBits, {w(bits)}, type); };
  const Code& code = *unit.subject.code;
  const bool is_parameter = value->role == Role::Parameter;
  if (value->owner != &code.function || (!unit.is_program() && !is_parameter) ||
      is_slice_offset(*value, offset))
    return from_bits(0);
  if (unit.subject.starts_program && !is_parameter)
    return from_bits(load<uint64_t>(code.image.data() + code.cell(*value) + offset));
  if (Value* known = known_word(*this, value, offset)) return known;
  return w.pure(kReadConstant, {cell_address(*value) + offset}, type);
}

Value* Lowering::variable(Value* value, size_t offset, const Type& type) {
  Value*& known = variables_[{value->id, offset}];
  if (known != nullptr) return known;
  const bool is_of_call = value->owner != &unit.subject.code->function && call_start_ != nullptr;
  w.inside(is_of_call ? *call_start_ : start_,
           [&] { known = w.variable(initial_word(value, offset, type)); });
  known->name = value->name;
  return known;
}

Term Lowering::get(Value* value) {
  if (value->role == Role::Constant) return w(unit.constant(*value));
  return w.read(variable(value, 0, lowered_type(*value)));
}

Term Lowering::word(Value* value, size_t offset, DType dtype) {
  return w.read(variable(value, offset, Type::scalar(dtype)));
}

void Lowering::set_word(Value* value, size_t offset, Value* lowered) {
  w.assign(variable(value, offset,
                    is_held_in_variable(value) ? lowered_type(*value) : Type::scalar(lowered->dtype())),
           lowered);
}

Term Lowering::item(Value* list, size_t index) {
  return list->role == Role::Constant ? get(list->elements[index]) : word(list, 8 * index);
}

Term Lowering::argument_field(Term argument, size_t offset, DType dtype) {
  const Term address = w.input(offsetof(RegionInputs, arguments)) + argument * sizeof(Argument) + offset;
  return w(w.pure(kReadConstant, {address}, Type::scalar(dtype)));
}

Value* Lowering::storage_of(Value* pointer) {
  const Term argument = word(pointer, offsetof(Pointer, argument));
  return w.place(kStorage, {argument_field(argument, offsetof(Argument, storage), DType::Int64),
                            argument_field(argument, offsetof(Argument, size), DType::Int64), argument});
}

void Lowering::unless_empty(Term rows, Term cols, const Writer::Body& body) {
  const auto checked_body = [&] {
    // Larger ones fault, and their products might wrap.
    constexpr int64_t kMost = info(MemorySpace::Vec).bytes;
    require((rows <= kMost) & (cols <= kMost));
    body();
  };
  const Term has_elements = (rows > 0) & (cols > 0);
  const Assumption assumption{Claim::NotEmpty, like_.origin};
  if (!unit.may_assume(assumption)) return w.when(has_elements, checked_body);
  w.guard(has_elements, assumption);
  checked_body();
}

void lower(Unit& unit) { Lowering(unit).run(); }

}  // namespace pypto::opt
