#include "ir/builder.h"

#include <algorithm>

#include "ir/arguments.h"
#include "ir/call.h"
#include "ir/control.h"
#include "support/variant.h"

namespace pypto {

Builder::Builder() : module_(std::make_shared<Module>()) {}

Domain Builder::domain() const {
  if (function_->kind == FunctionKind::Registers) return Domain::Registers;
  if (function_->kind == FunctionKind::Threads) return Domain::Threads;
  return function_->side == Side::Cube ? Domain::Cube : Domain::Vector;
}

Value* Builder::constant(Type type) { return module_->new_value(std::move(type), Role::Constant, nullptr); }

Value* Builder::integer(int64_t value, DType dtype) {
  Value* made = constant(Type::scalar(dtype));
  made->integer = value;
  return made;
}

Value* Builder::real(double value, DType dtype) {
  Value* made = constant(Type::scalar(dtype));
  made->real = value;
  return made;
}

Value* Builder::dtype(DType dtype) { return constant(Type::of(Kind::DataType, dtype)); }

Value* Builder::text(std::string text) {
  Value* made = constant(Type::of(Kind::Text));
  made->text = std::move(text);
  return made;
}

Value* Builder::member(const EnumDef& enumeration, int64_t value) {
  Value* made = constant(Type::of(Kind::Enum));
  made->enumeration = &enumeration;
  made->integer = value;
  return made;
}

Value* Builder::tuple(std::vector<Value*> elements) {
  Value* made = constant(Type::of(Kind::Tuple));
  made->invariant =
      std::ranges::all_of(elements, [](Value* item) { return item == nullptr || item->invariant; });
  made->elements = std::move(elements);
  return made;
}

Value* Builder::config(std::string tag, std::vector<Value*> fields) {
  Value* made = tuple(std::move(fields));
  made->type.kind = Kind::Config;
  made->type.tag = std::move(tag);
  return made;
}

void Builder::check_domain(const OpDef& op) {
  const Domain here = domain();
  if (overlaps(op.domain, here)) return;
  if (op.domain == Domain::Registers) {
    reject(here == Domain::Threads ? Older::Unsupported : Older::Syntax, Newer::InvalidOperation,
           {op, " can only be used inside a vector function"},
           {"move it into a function marked @pl.vector_function, and call that from pl.section_vector()"});
  }
  if (op.domain == Domain::Threads) {
    reject(Older::Syntax, Newer::InvalidOperation, {op, " can only be used inside a SIMT function"},
           {"move it into a function marked @pl.vector_function(mode=\"simt\")"});
  }
  if (here == Domain::Registers) {
    reject(Older::Syntax, Newer::NotSupported, {op, " cannot be used inside a vector function"},
           {"do this in the kernel, and pass the result as an argument"});
  }
  if (here == Domain::Threads) {
    reject(Older::Unsupported, Newer::NotSupported, {op, " cannot be used inside a SIMT function"},
           {"threads can call pl.simt.*, pl.range, min, max and helpers; pass anything else as an argument"});
  }
}

std::vector<Value*> Builder::call_as_written(const OpDef& op, const Args& positional,
                                             const std::vector<Keyword>& keywords, const Args& targets) {
  check_domain(op);
  written_ = &op;
  const size_t depth = scopes_.back().positions.size();
  try {
    return bind(op, match_arguments(op, positional, keywords), targets, true);
  } catch (const Rejection& rejection) {
    scopes_.back().positions.resize(depth);
    if (rejection.older != Older::Build || op.has(Trait::Yields)) throw;
    hold(rejection);
    return {};
  }
}

std::vector<Value*> Builder::bind(const OpDef& op, Args args, const Args& targets, bool as_written) {
  Call call(*this, op, std::move(args), targets);
  const std::optional<DType> dtype = check_arguments(call);
  if (as_written && !op.has(Trait::Internal)) module_->uses.push_back({&op, dtype});
  if (overlaps(op.domain, Domain::Kernel) && overlaps(domain(), Domain::Kernel) &&
      !overlaps(op.domain, domain())) {
    call.require_side(op.domain == Domain::Cube ? Side::Cube : Side::Vector);
  }
  if (op.bind != nullptr) op.bind(call);
  return call.finish();
}

std::vector<Value*> Builder::call(const OpDef& op, Args args, const Args& targets) {
  if (args.size() < op.params.fixed_count()) args.resize(op.params.fixed_count());
  return bind(op, std::move(args), targets, false);
}

Value* Builder::call(std::string_view op, const Args& args) {
  const std::vector<Value*> results = call(required_op(op), args, {});
  return results.empty() ? nullptr : results.front();
}

Value* Builder::convert(Value* scalar, DType dtype) {
  if (scalar->type == Type::scalar(dtype)) return scalar;
  return call("convert", {scalar, this->dtype(dtype)});
}

Value* Builder::variable(Type type) { return module_->new_value(std::move(type), Role::Variable, function_); }

void Builder::append(Instr* instr) {
  if (module_->instr_count() > kMaxInstructions) {
    reject(Older::Unsupported, Newer::NotSupported,
           {"the kernel expands to more than the limit of ", kMaxInstructions, " instructions"},
           {"each call of a helper is compiled anew: use a pl.range loop in place of repeated calls"});
  }
  scopes_.back().positions.back().region->push_back(instr);
}

Instr* Builder::add_construct(const OpDef& op, Args args, size_t regions) {
  Instr* instr = module_->new_instr(op, location);
  instr->args = std::move(args);
  instr->regions.resize(regions);
  append(instr);
  return instr;
}

Instr* Builder::add_if(Value* condition) { return add_construct(kIf, {convert(condition, DType::Bool)}, 2); }
Instr* Builder::add_loop() { return add_construct(kLoop, {}, 1); }
Instr* Builder::add_block() { return add_construct(kBlock, {}, 1); }
void Builder::add_exit(Instr* target) { add_construct(kExit, {}, 0)->target = target; }

Instr* Builder::add_for(Value* start, Value* stop, Value* step) {
  Instr* loop = add_construct(kFor, call(required_op("range.bounds"), {start, stop, step}, {}), 1);
  Value* counter = module_->new_value(Type::scalar(DType::Int64), Role::Result, function_);
  counter->producer = loop;
  loop->results = {counter};
  return loop;
}

void Builder::enter(Instr* construct, size_t region) {
  if (scopes_.back().positions.size() > kMaxNesting) {
    reject(Older::Unsupported, Newer::NotSupported,
           {"branches, loops and helpers are nested deeper than the limit of ", kMaxNesting});
  }
  scopes_.back().positions.push_back({construct, &construct->regions.at(region)});
}

void Builder::leave() { scopes_.back().positions.pop_back(); }

std::vector<Instr*> Builder::enclosing_loops() const {
  std::vector<Instr*> loops;
  for (const Position& position : scopes_.back().positions) {
    if (position.construct != nullptr && position.construct->op == &kFor) loops.push_back(position.construct);
  }
  return loops;
}

Function* Builder::begin_function(FunctionKind kind, Side side, std::string name) {
  // A program whose compilation failed may have left its scopes open.
  if (kind == FunctionKind::Program) scopes_.clear();
  function_ = module_->new_function();
  *function_ = {.name = std::move(name), .kind = kind, .side = side, .location = location};
  scopes_.push_back({function_, {{nullptr, &function_->body}}});
  scopes_.back().prologue = add_block();
  return function_;
}

Value* Builder::add_parameter(Type type, std::string name) {
  Value* parameter = module_->new_value(std::move(type), Role::Parameter, function_);
  parameter->name = std::move(name);
  return function_->parameters.emplace_back(parameter);
}

Value* Builder::add_parameter(Value* argument) {
  for (Value* parameter : function_->parameters) {
    if (parameter->source == argument) return parameter;
  }
  Value* parameter = add_parameter(argument->type, argument->name);
  parameter->source = argument;
  parameter->declaration = argument->declaration;
  parameter->slot = argument->slot;
  return parameter;
}

std::optional<Rejection> Builder::end_function() {
  std::optional<Rejection> held = std::move(scopes_.back().held);
  last_body_ = function_;
  scopes_.pop_back();
  function_ = scopes_.empty() ? nullptr : scopes_.back().function;
  return held;
}

void Builder::hold(Rejection rejection) {
  if (rejection.location == LocationId::Unknown) rejection.location = location;
  if (!scopes_.front().held) scopes_.front().held = std::move(rejection);
}

void Builder::remark(Severity severity, std::string_view code, Text message, Text help) {
  Finding finding{std::string(code), severity, cat(message), cat(help), {{location, ""}}};
  const Location& here = module_->at(location);
  finding.variant = static_cast<uint64_t>(here.column) << 16 | variant_of(message, help);
  // A line is compiled once for each side and each expansion of its helper.
  const bool repeated = std::ranges::any_of(module_->remarks, [&](const Finding& other) {
    const Location& there = module_->at(other.parties.front().location);
    return there.line == here.line && other.message == finding.message && there.file == here.file;
  });
  if (!repeated) module_->remarks.push_back(std::move(finding));
}

}  // namespace pypto
