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

  static void add(Loads& loads, const Loads& more) {
    for (const Instr* load : more) {
      if (std::ranges::find(loads, load) == loads.end()) loads.push_back(load);
    }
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
        if (use == Use::Reads) add(loads, {&instr});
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

// Adds all that the values are computed from, whatever the order of the instructions.
void add_sources(const Function& function, Values& values) {
  for (size_t known = 0; known != values.size();) {
    known = values.size();
    walk(function.body, [&](const Instr& instr) {
      bool feeds = false;
      for (size_t i = 0; i < operand_count(instr); ++i)
        feeds |= is_output(instr, i) && values.contains(operand_of(instr, i));
      if (feeds) values.insert(instr.args.begin(), instr.args.end());
    });
  }
}

bool makes_any(const Instr& instr, const Values& values) {
  return std::ranges::any_of(instr.results, [&](const Value* made) { return values.contains(made); });
}

void find_peeks(const Function& function, std::unordered_set<const Instr*>& peeks) {
  Values conditions;
  walk(function.body, [&](const Instr& instr) {
    if (instr.op == &kIf) conditions.insert(instr.args[0]);
  });
  add_sources(function, conditions);
  std::vector<const Instr*> loads;  // since the last barrier
  walk(function.body, [&](const Instr& instr) {
    if (is_barrier(thread_op(instr))) loads.clear();
    if (thread_op(instr) == ThreadOp::Load) loads.push_back(&instr);
    if (instr.op == &kFor || instr.op == &kLoop) {
      bool has_barrier = false;
      walk(instr.regions[0], [&](const Instr& inner) { has_barrier |= is_barrier(thread_op(inner)); });
      walk(instr.regions[0], [&](const Instr& inner) {
        if (has_barrier || thread_op(inner) != ThreadOp::Load) return;
        loads.push_back(&inner);
        if (instr.op == &kLoop && makes_any(inner, conditions)) peeks.insert(&inner);
      });
    }
    if (thread_op(instr) != ThreadOp::Atomic) return;
    for (const Instr* load : loads) {
      if (load->args[0] == instr.args[0]) peeks.insert(load);
    }
  });
}

bool touches_a_tile(const Instr& instr) {
  return !instr.args.empty() && instr.args[0] != nullptr && instr.args[0]->is(Kind::Tile) &&
         use_of(instr, 0) != Use::Ignores;
}

}  // namespace

std::unordered_set<const Instr*> peeking_loads(const Module& module) {
  std::unordered_set<const Instr*> peeks;
  for (const Function* function : module.functions()) {
    if (function->kind == FunctionKind::Threads) find_peeks(*function, peeks);
  }
  return peeks;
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

std::optional<std::vector<size_t>> deciding_parameters(const Function& function) {
  bool has_hidden_state = false;
  Values steering;
  walk(function.body, [&](const Instr& instr) {
    const OpDef& op = *instr.op;
    const bool is_access = touches_a_tile(instr);
    // `vf.update_mask` judges its count.
    if (!is_access && ((op.has(Trait::Pure) && !op.has(Trait::MasksByCount)) || is_assignment(instr))) return;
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
  bool data_steers = false;
  walk(function.body,
       [&](const Instr& instr) { data_steers |= touches_a_tile(instr) && makes_any(instr, steering); });
  if (has_hidden_state || data_steers) return std::nullopt;
  std::vector<size_t> deciding;
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    if (!function.parameters[i]->is(Kind::Scalar) || steering.contains(function.parameters[i]))
      deciding.push_back(i);
  }
  return deciding;
}

std::vector<bool> reshaped_tiles(const Module& module) {
  static const OpDef& kSetValidShape = required_op("set_validshape");
  std::vector<bool> reshaped(module.tiles.size());
  for (const Function* function : module.functions()) {
    walk(function->body, [&](const Instr& instr) {
      if (instr.op != &kSetValidShape) return;
      const int declaration = instr.args[0]->declaration;
      for (int i = 0; i < std::ssize(reshaped); ++i)
        reshaped[i] =
            reshaped[i] || i == declaration || (declaration < 0 && module.tiles[i].side == function->side);
    });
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
