#include "ir/call.h"

#include <algorithm>

namespace pypto {
namespace {

// A tuple of integers reaches `run` as one list. Other tuples are for `bind` alone.
Value* as_operand(Builder& builder, Value* value) {
  if (value == nullptr || !value->is(Kind::Tuple)) return value;
  const auto is_int64 = [](const Value* item) {
    return item != nullptr && item->type == Type::scalar(DType::Int64);
  };
  return std::ranges::all_of(value->elements, is_int64) ? builder.call("list", value->elements) : value;
}

}  // namespace

Call::Call(Builder& builder, const OpDef& op, Args args, const Args& targets)
    : builder(builder), op(op), args(std::move(args)), targets_(targets) {
  instr.op = &op;
  instr.location = builder.location;
  if (builder.function().kind == FunctionKind::Program) instr.pipe = op.pipe;
}

std::vector<int64_t> Call::constants(size_t index) const {
  std::vector<int64_t> values;
  for (const Value* item : args.at(index)->elements) values.push_back(item->integer);
  return values;
}

Value* Call::named(std::string_view name) const {
  for (size_t i = 0; i < op.params.size() && i < args.size(); ++i) {
    if (op.params[i].spelling() == name) return args[i];
  }
  return nullptr;
}

Value* Call::result(Type type) {
  return instr.results.emplace_back(
      builder.module().new_value(std::move(type), Role::Result, &builder.function()));
}

Value* Call::target() const {
  return instr.results.size() < targets_.size() ? targets_[instr.results.size()] : nullptr;
}

Value* Call::register_result(Kind kind, DType dtype) {
  Value* existing = target();
  const bool reusable =
      existing != nullptr && existing->is(kind) && (kind == Kind::Mask || existing->dtype() == dtype);
  return instr.results.emplace_back(reusable ? existing : builder.variable(Type::of(kind, dtype)));
}

void Call::forward(std::string_view op, Args arguments) {
  yield(builder.call(required_op(op), std::move(arguments), targets_));
}

void Call::yield(std::vector<Value*> values) {
  instr.results = std::move(values);
  lowered_ = true;
}

void Call::hoist_if_invariant() {
  hoisted_ = std::ranges::all_of(args, [](const Value* arg) { return arg == nullptr || arg->invariant; });
}

void Call::require_dtype(DType dtype, DTypeSet allowed) const {
  if (allowed.contains(dtype)) return;
  const bool is_scalar = builder.domain() == Domain::Threads || op.has(Trait::ScalarAtomic);
  reject(is_scalar ? Older::Syntax : Older::Build, is_scalar ? Newer::NotSupported : Newer::InvalidType,
         {*this, " does not support ", dtype}, {"it takes ", allowed});
}

void Call::require_same_dtype(size_t first, size_t second) const {
  if (type(first).nominal == type(second).nominal) return;
  reject(builder.domain() == Domain::Threads ? Older::Syntax : Older::Build, Newer::InvalidType,
         {*this, " needs one dtype, but '", op.params[first].spelling(), "' is ", type(first).nominal,
          " and '", op.params[second].spelling(), "' is ", type(second).nominal},
         {"operands are never promoted: convert one of them first"});
}

void Call::require_space(size_t index, MemorySpace space, Older older) const {
  if (type(index).space == space) return;
  reject(older, Newer::InvalidType,
         {"'", op.params[index].spelling(), "' of ", *this, " must be in MemorySpace.", space, ", not ",
          type(index).space});
}

void Call::require_side(Side side) {
  if (builder.function().side == side) return;
  // Held, because this side's program is dropped if the kernel has only sections of the other.
  builder.hold({Older::Syntax,
                Newer::InvalidOperation,
                {*this, " runs on a ", side, " core here, but this line also runs on a ",
                 builder.function().side, " core"},
                {"put it inside `with pl.section_", side, "():`"}});
}

std::vector<Value*> Call::finish() {
  if (lowered_ || op.run == nullptr) return instr.results;
  if (hoisted_) builder.enter_prologue();
  for (Value* arg : args) instr.args.push_back(as_operand(builder, arg));
  Instr* made = builder.module().new_instr(op, instr.location);
  *made = std::move(instr);
  for (Value* result : made->results) {
    if (result->role != Role::Result) continue;
    result->producer = made;
    result->invariant = hoisted_;
  }
  builder.append(made);
  if (hoisted_) builder.leave();
  return made->results;
}

std::string to_string(const Call& call) {
  const OpDef& op = call.written();
  // Syntax such as `x[i]` calls these, so the user has never seen their names.
  const bool is_syntax = op.has(Trait::Internal) && op.spelling().find('.') != std::string_view::npos;
  return is_syntax ? "this expression" : to_string(op);
}

}  // namespace pypto
