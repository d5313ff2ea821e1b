#include "check/analysis.h"

#include <algorithm>

#include "ir/control.h"
#include "ops/simt/instructions.h"

namespace pypto::check {
namespace {

using Values = std::unordered_set<const Value*>;

class LoadTracer {
 public:
  void trace(const Region& region, bool is_conditional) {
    for (const Instr* instr : region) {
      if (instr->regions.empty()) trace(*instr, is_conditional);
      // A second trip carries values round the loop. Nested loops get theirs from the outermost.
      const bool repeats = !in_loop_ && (instr->op == &kFor || instr->op == &kLoop);
      in_loop_ |= repeats;
      for (int trip = 0; trip < (repeats ? 2 : 1); ++trip) {
        for (const Region& inner : instr->regions) trace(inner, is_conditional || instr->op == &kIf);
      }
      in_loop_ &= !repeats;
    }
  }

  LoadSources of_stores;

 private:
  using Loads = std::vector<const Instr*>;

  // A store waits for the last of them that has run, so older ones hardly count, and keeping all would take
  // quadratic time.
  static constexpr size_t kMostLoads = 16;

  void add(Loads& loads, const Loads& more) {
    for (const Instr* load : more) {
      if (std::ranges::find(loads, load) == loads.end()) loads.push_back(load);
    }
    if (loads.size() <= kMostLoads) return;
    std::ranges::sort(loads, std::greater{}, [&](const Instr* load) { return turns_[load]; });
    loads.resize(kMostLoads);
  }

  void trace(const Instr& instr, bool is_conditional) {
    Loads loads;
    bool stores = false;
    std::vector<const Value*> targets(instr.results.begin(), instr.results.end());
    for (size_t arg = 0; arg < instr.args.size(); ++arg) {
      const Value* value = instr.args[arg];
      const Use use = use_of(instr, arg);
      if (value == nullptr) continue;
      if (value->is(Kind::Tile)) {
        stores |= is_written(use);
        if (use != Use::Reads) continue;
        turns_[&instr] = ++turn_;
        add(loads, {&instr});
        continue;
      }
      if (use != Use::Writes) add(loads, of_values_[value]);
      if (is_written(use)) targets.push_back(value);
    }
    if (stores) add(of_stores[&instr], loads);
    for (const Value* target : targets) {
      if (!is_conditional) of_values_[target].clear();
      add(of_values_[target], loads);
    }
  }

  std::unordered_map<const Value*, Loads> of_values_;
  std::unordered_map<const Instr*, int64_t> turns_;  // when each load was last met
  int64_t turn_ = 0;
  bool in_loop_ = false;
};

// `assigned` is a stack, so that leaving a region forgets what only that region assigned.
class AssignmentTracer {
 public:
  void trace(const Region& region) {
    for (const Instr* instr : region) {
      for (size_t arg = 0; arg < instr->args.size(); ++arg) {
        if (use_of(*instr, arg) != Use::Writes) read(instr->args[arg], instr);
      }
      for (size_t arg = 0; arg < instr->args.size(); ++arg) {
        if (is_written(use_of(*instr, arg))) assign(instr->args[arg]);
      }
      for (const Value* result : instr->results) assign(result);
      if (instr->op == &kIf) trace_branches(*instr);
      else if (!instr->regions.empty()) trace_apart(instr->regions.front());
    }
  }

  std::vector<UnassignedRead> unassigned;

 private:
  // Returns what only the region has assigned.
  Values trace_apart(const Region& region) {
    const size_t depth = stack_.size();
    trace(region);
    Values own(stack_.begin() + static_cast<int64_t>(depth), stack_.end());
    for (; stack_.size() > depth; stack_.pop_back()) assigned_.erase(stack_.back());
    return own;
  }
  void trace_branches(const Instr& branch) {
    const Values by_then = trace_apart(branch.regions[0]);
    for (const Value* value : trace_apart(branch.regions[1])) {
      if (by_then.contains(value)) assign(value);
    }
  }

  // Those without a name are made by operations, which may rely on a frame starting as zeros.
  static bool is_variable(const Value* value) {
    return value != nullptr && value->role == Role::Variable && !value->name.empty() &&
           (value->is(Kind::Scalar) || value->is(Kind::Register));
  }
  void read(const Value* value, const Instr* reader) {
    if (is_variable(value) && !assigned_.contains(value) && listed_.insert(value).second)
      unassigned.push_back({value, reader});
  }
  void assign(const Value* value) {
    if (is_variable(value) && assigned_.insert(value).second) stack_.push_back(value);
  }

  Values assigned_;
  Values listed_;
  std::vector<const Value*> stack_;
};

// A store changes no tile's descriptor.
std::vector<const Value*> assigned_by(const Instr& instr) {
  std::vector<const Value*> assigned(instr.results.begin(), instr.results.end());
  for (size_t arg = 0; arg < instr.args.size(); ++arg) {
    if (is_output(instr, arg) || (arg == 0 && is_assignment(instr))) assigned.push_back(instr.args[arg]);
  }
  return assigned;
}

// Adds to `values` until each instruction that has one of them among `from(instr)` has all of `to(instr)` in
// it.
template <class From, class To>
void close_over(const Function& function, Values& values, const From& from, const To& to) {
  std::unordered_map<const Value*, std::vector<const Instr*>> instrs;
  walk(function.body, [&](const Instr& instr) {
    for (const Value* value : from(instr)) instrs[value].push_back(&instr);
  });
  for (std::vector<const Value*> pending(values.begin(), values.end()); !pending.empty();) {
    const Value* const next = pending.back();
    pending.pop_back();
    for (const Instr* instr : instrs[next]) {
      for (const Value* value : to(*instr)) {
        if (value != nullptr && values.insert(value).second) pending.push_back(value);
      }
    }
  }
}

std::span<Value* const> args_of(const Instr& instr) { return instr.args; }

// Adds all that is computed from the values, whatever the order of the instructions.
void add_uses(const Function& function, Values& values) {
  close_over(function, values, args_of, assigned_by);
}

bool makes_any(const Instr& instr, const Values& values) {
  return std::ranges::any_of(instr.results, [&](const Value* made) { return values.contains(made); });
}

bool touches_a_tile(const Instr& instr) {
  return !instr.args.empty() && instr.args[0] != nullptr && instr.args[0]->is(Kind::Tile) &&
         use_of(instr, 0) != Use::Ignores;
}

// The values that decide what a VF function touches or reports. None if some state outside it has a say.
std::optional<Values> steering_values(const Function& function) {
  bool has_hidden_state = false;
  Values steering;
  walk(function.body, [&](const Instr& instr) {
    const OpDef& op = *instr.op;
    const bool is_access = touches_a_tile(instr);
    // `vf.update_mask` judges its count.
    const bool only_computes = op.has(Trait::Pure) && !op.has(Trait::MasksByCount);
    if (!is_access && (only_computes || is_assignment(instr))) return;
    has_hidden_state |= !is_access && instr.regions.empty() && &op != &kExit && !op.has(Trait::Pure) &&
                        !op.has(Trait::OnlyObserved);
    for (size_t arg = 0; arg < instr.args.size(); ++arg) {
      const Value* value = instr.args[arg];
      if (value == nullptr) continue;
      has_hidden_state |= value->is(Kind::State);
      const bool is_data = is_access && !op.has(Trait::OnlyObserved) && use_of(instr, arg) == Use::Reads &&
                           !value->is(Kind::Scalar);
      if (!is_data) steering.insert(value);
    }
  });
  add_sources(function, steering);
  return has_hidden_state ? std::nullopt : std::optional(std::move(steering));
}

Values mask_sources(const Function& function) {
  Values masks;
  walk(function.body, [&](const Instr& instr) {
    for (size_t arg = 0; arg < instr.args.size(); ++arg) {
      if (instr.args[arg] != nullptr && use_of(instr, arg) == Use::Steers) masks.insert(instr.args[arg]);
    }
  });
  add_sources(function, masks);
  return masks;
}

// Calls `visit(instr, parameter)` for each use of a struct that the function is passed.
template <class Visit>
void for_each_struct_use(const Function& function, const Visit& visit) {
  walk(function.body, [&](const Instr& instr) {
    for (const Value* arg : instr.args) {
      if (arg == nullptr || arg->role != Role::Parameter || !arg->is(Kind::Record)) continue;
      visit(instr,
            static_cast<size_t>(std::ranges::find(function.parameters, arg) - function.parameters.begin()));
    }
  });
}

// Only the fields that steer, so that calls repeat although another field counts the tasks.
void add_struct_parts(const Function& function, const Values& steering, CallInputs& inputs) {
  static const OpDef& kReadField = required_op("record.get");
  for_each_struct_use(function, [&](const Instr& instr, size_t arg) {
    if (instr.op != &kReadField || !instr.args[1]->is_constant()) {
      inputs.deciding.push_back({arg, 0, function.parameters[arg]->type.bytes});
    } else if (makes_any(instr, steering)) {
      const int64_t first = instr.args[1]->integer;
      inputs.deciding.push_back({arg, first, first + width(instr.results[0]->dtype())});
    } else {
      inputs.varying.insert(instr.results[0]);
    }
  });
}

}  // namespace

void add_sources(const Function& function, Values& values) {
  close_over(function, values, assigned_by, args_of);
}

std::unordered_set<const Instr*> ticket_atomics(const Module& module) {
  std::unordered_set<const Instr*> tickets;
  for (const Function* function : module.functions()) {
    walk(function->body, [&](const Instr& instr) {
      for (const Value* arg : instr.args) {
        const Instr* maker = arg != nullptr ? arg->producer : nullptr;
        if (maker != nullptr &&
            (thread_op(*maker) == ThreadOp::Atomic || maker->op->has(Trait::ScalarAtomic)))
          tickets.insert(maker);
      }
    });
  }
  return tickets;
}

std::optional<CallInputs> call_inputs(const Function& function) {
  const std::optional<Values> steering = steering_values(function);
  if (!steering) return std::nullopt;
  CallInputs inputs;
  walk(function.body, [&](const Instr& instr) {
    if (!touches_a_tile(instr)) return;
    for (const Value* loaded : assigned_by(instr)) inputs.varying.insert(loaded);
  });
  if (std::ranges::any_of(inputs.varying, [&](const Value* loaded) { return steering->contains(loaded); }))
    return std::nullopt;
  add_struct_parts(function, *steering, inputs);
  const Values masks = mask_sources(function);
  for (size_t arg = 0; arg < function.parameters.size(); ++arg) {
    const Value* const parameter = function.parameters[arg];
    if (parameter->is(Kind::Record)) continue;
    if (!parameter->is(Kind::Scalar) || steering->contains(parameter)) inputs.deciding.push_back({arg});
    else if (masks.contains(parameter) && !is_float(parameter->dtype())) inputs.masking.push_back(arg);
    else inputs.varying.insert(parameter);
  }
  add_uses(function, inputs.varying);
  return inputs;
}

std::vector<bool> reshaped_tiles(const Module& module) {
  static const OpDef& kSetValidShape = required_op("set_validshape");
  std::vector<bool> reshaped(module.tiles.size());
  for (const Function* function : module.functions()) {
    bool reshapes_any = false;  // through a tile whose declaration is not known
    walk(function->body, [&](const Instr& instr) {
      if (instr.op != &kSetValidShape) return;
      if (instr.args[0]->declaration < 0) reshapes_any = true;
      else reshaped[instr.args[0]->declaration] = true;
    });
    for (size_t i = 0; reshapes_any && i < reshaped.size(); ++i)
      reshaped[i] = reshaped[i] || module.tiles[i].side == function->side;
  }
  return reshaped;
}

LoadSources load_sources(const Function& function) {
  LoadTracer tracer;
  tracer.trace(function.body, false);
  return std::move(tracer.of_stores);
}

std::vector<UnassignedRead> unassigned_reads(const Function& function) {
  AssignmentTracer tracer;
  tracer.trace(function.body);
  return std::move(tracer.unassigned);
}

}  // namespace pypto::check
