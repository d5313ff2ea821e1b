#include "analysis/parameter_uses.h"

#include <algorithm>
#include <unordered_map>

#include "ir/control.h"
#include "ir/operands.h"
#include "ir/thread_ops.h"
#include "numeric/kernels.h"

namespace pypto {
namespace {

bool is_address(const Value* value) {
  return value != nullptr && (value->is(Kind::Tensor) || value->is(Kind::Pointer));
}

// Returns whether `use` has changed.
bool merge(ParameterUse& use, const ParameterUse& more) {
  const bool has_more_writers =
      more.has_more_writers || (use.writer != nullptr && more.writer != nullptr && use.writer != more.writer);
  const bool grows = (has_more_writers && !use.has_more_writers) || (more.is_read && !use.is_read) ||
                     (more.is_written && !use.is_written) || (more.is_stored && !use.is_stored) ||
                     (more.has_own_strides && !use.has_own_strides) ||
                     (more.lists_tensors && !use.lists_tensors) ||
                     (more.writes_listed && !use.writes_listed) || !(more.dtypes - use.dtypes).empty() ||
                     (more.arithmetic != nullptr && use.arithmetic == nullptr);
  use.is_read |= more.is_read;
  use.is_written |= more.is_written;
  use.is_stored |= more.is_stored;
  use.has_own_strides |= more.has_own_strides;
  use.lists_tensors |= more.lists_tensors;
  use.writes_listed |= more.writes_listed;
  use.has_more_writers |= has_more_writers;
  if (use.writer == nullptr) use.writer = more.writer;
  use.dtypes = use.dtypes | more.dtypes;
  if (use.arithmetic == nullptr) use.arithmetic = more.arithmetic;
  return grows;
}

bool is_given_strides(const Instr& instr) {
  for (size_t arg = 0; arg < instr.args.size(); ++arg) {
    if (instr.args[arg] != nullptr && instr.op->params[arg].is_strides) return true;
  }
  return false;
}

bool converts_an_integer(const Instr& instr) {
  return instr.lanes != nullptr && instr.lanes->arity == 1 && instr.results.size() == 1 &&
         instr.results[0]->is_integer() && instr.results[0]->dtype() != instr.args[0]->dtype();
}

// Uses flow backwards, from each value to those that it was made from.
class UseTracer {
 public:
  void add(const Function& function) {
    for (const Value* parameter : function.parameters) {
      if (parameter->source != nullptr) sources_[parameter].push_back(parameter->source);
      if (is_address(parameter)) note(parameter, {.dtypes = {parameter->dtype()}});
    }
    // A call's arguments are used as its callee uses its parameters.
    walk(function.body, [&](const Instr& instr) {
      for (size_t arg = 0; instr.callee == nullptr && arg < instr.args.size(); ++arg) {
        if (is_address(instr.args[arg])) add_address(instr, arg);
        else if (instr.args[arg] != nullptr && instr.args[arg]->is_integer()) add_integer(instr, arg);
      }
    });
  }

  void propagate() {
    while (!changed_.empty()) {
      const Value* value = changed_.back();
      changed_.pop_back();
      for (const Value* source : sources_[value]) note(source, uses_[value]);
      if (lists_.contains(value) && uses_[value].is_written) note(lists_[value], {.writes_listed = true});
    }
  }

  const ParameterUse& of(const Value* value) { return uses_[value]; }

 private:
  void note(const Value* value, const ParameterUse& use) {
    if (merge(uses_[value], use)) changed_.push_back(value);
  }

  void add_address(const Instr& instr, size_t arg) {
    static const OpDef& resolve = required_op("tensor_list.resolve");
    const Value* address = instr.args[arg];
    if (instr.op == &resolve) {
      lists_[instr.results[0]] = address;
      return note(address, {.lists_tensors = true});
    }
    const bool makes_a_view = std::ranges::any_of(defined_by(instr), is_address);
    for (const Value* made : defined_by(instr)) {
      if (is_address(made)) sources_[made].push_back(address);
    }
    const Use use = makes_a_view ? Use::Ignores : use_of(instr, arg);
    note(address, {.is_read = use == Use::Reads || use == Use::Steers,
                   .is_written = is_written(use),
                   .is_stored = is_written(use) && thread_op(instr) != ThreadOp::Atomic,
                   .has_own_strides = is_given_strides(instr),
                   .writer = is_written(use) ? &instr : nullptr,
                   .dtypes = {address->dtype()}});
  }

  void add_integer(const Instr& instr, size_t arg) {
    if (instr.args[arg]->is_constant()) return;
    if (instr.op->has(Trait::Copies) || converts_an_integer(instr)) {
      for (const Value* made : defined_by(instr)) sources_[made].push_back(instr.args[arg]);
    } else if ((instr.lanes != nullptr && std::ranges::none_of(instr.args, is_address)) ||
               instr.op == &kFor) {
      note(instr.args[arg], {.arithmetic = &instr});
    }
  }

  std::unordered_map<const Value*, ParameterUse> uses_;
  std::unordered_map<const Value*, std::vector<const Value*>> sources_;
  std::unordered_map<const Value*, const Value*> lists_;  // for each Ptr that was taken from one
  std::vector<const Value*> changed_;
};

}  // namespace

std::vector<ParameterUse> parameter_uses(const Module& module, const Function* only) {
  const std::vector<Function*> functions = module.functions();
  UseTracer tracer;
  for (const Function* function : functions) tracer.add(*function);
  tracer.propagate();
  std::vector<ParameterUse> uses(functions.front()->parameters.size());
  for (const Function* function : functions) {
    if (function->kind != FunctionKind::Program || (only != nullptr && function != only)) continue;
    for (size_t i = 0; i < uses.size(); ++i) merge(uses[i], tracer.of(function->parameters[i]));
  }
  return uses;
}

}  // namespace pypto
