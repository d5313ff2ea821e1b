#include "recording/flow/facts.h"

#include "ir/control.h"
#include "ir/operands.h"
#include "recording/flow/shapes.h"

namespace pypto::recording {
namespace {

template <class Visit>
void for_each_output(const Instr& instr, const Visit& visit) {
  for (size_t i = 0; i < operand_count(instr); ++i) {
    const Value* value = operand_of(instr, i);
    if (value != nullptr && (i >= instr.args.size() || is_written(use_of(instr, i)))) visit(*value);
  }
}

bool touches_memory(const Instr& instr) {
  if (instr.op->has(Trait::Pure) && instr.op->domain != Domain::Registers) return false;
  for (size_t i = 0; i < instr.args.size() && !instr.op->has(Trait::Copies); ++i) {
    const Value* arg = instr.args[i];
    if (arg != nullptr && (arg->is(Kind::Tile) || arg->is(Kind::Tensor)) && use_of(instr, i) != Use::Ignores)
      return true;
  }
  return false;
}

bool quantises_to_bytes(const Instr& instr, const Facts& facts) {
  bool found = false;
  for_each_output(instr,
                  [&](const Value& out) { found |= is_integer(out.dtype()) && bits(out.dtype()) <= 8; });
  return found && facts.converts;
}

template <class Test>
bool any_operand(const Instr& instr, const Test& test) {
  const auto passes = [&](const Value* value) { return value != nullptr && test(*value); };
  return std::ranges::any_of(instr.args, passes) || std::ranges::any_of(instr.results, passes);
}

bool holds_floats(const Value& value) { return is_float(value.dtype()); }

bool is_on_whole_scalars(const Instr& instr) {
  return !any_operand(instr,
                      [](const Value& value) { return !value.is(Kind::Scalar) || holds_floats(value); });
}

bool rounds_to_whole(const Facts& facts) {
  return facts.shape == Shape::Fixpipe || std::ranges::any_of(facts.stages, [](const Stage& stage) {
           return stage.meaning != nullptr && stage.meaning->role == Meaning::Role::Integral;
         });
}

void collect_variables(const Instr& construct, std::vector<const Value*>& variables) {
  const auto note = [&](const Value& value) {
    const bool holds_data = value.is(Kind::Scalar) || value.is(Kind::Register) || value.is(Kind::Mask);
    if (holds_data && value.role == Role::Variable && std::ranges::count(variables, &value) == 0)
      variables.push_back(&value);
  };
  for (const Region& region : construct.regions)
    walk(region, [&](const Instr& instr) { for_each_output(instr, note); });
}

}  // namespace

int Lines::number(const Location& place) {
  const auto [found, is_new] = numbers_.try_emplace({place.file, place.line}, size());
  if (is_new) lines_.push_back(found->first);
  return found->second;
}

struct KernelFacts::Scope {
  struct Guard {
    const Instr* branch;
    const Instr* until;  // the construct to whose end it decides what runs
  };
  std::vector<Guard> guards;
  std::vector<const Instr*> open;
};

KernelFacts::KernelFacts(const Module& module, Lines& lines) : followed_(module.value_count()) {
  for (const Function* function : module.functions()) {
    walk(function->body, [&](const Instr& instr) {
      Facts& facts = facts_[&instr] = shape_of(instr);
      facts.line = lines.number(module.at(instr.location));
      facts.is_on_whole_scalars = is_on_whole_scalars(instr);
      quantises |= quantises_to_bytes(instr, facts);
      has_floats |= facts.shape == Shape::Fixpipe || any_operand(instr, holds_floats);
      if (rounds_to_whole(facts)) integral_lines.insert(facts.line);
    });
  }
  do {
    has_changed_ = false;
    for (const Function* function : module.functions()) {
      for (const Value* parameter : function->parameters) {
        if (parameter->source != nullptr && follows(*parameter->source)) follow(parameter);
      }
      Scope scope;
      visit(function->body, scope);
    }
  } while (has_changed_);
  int64_t branches = 0;
  for (auto& [instr, facts] : facts_) {
    if (facts.shape == Shape::Control) facts.guard_number = branches++;
    has_guarded_calls |= facts.shape == Shape::Call && !facts.guards.empty();
    const bool matters = follows_any(instr->args) || follows_any(instr->results) || touches_memory(*instr);
    if (!matters && facts.shape != Shape::Call) facts.shape = Shape::Skipped;
  }
}

bool KernelFacts::follows(const Value& value) const {
  if (value.role == Role::Constant || !value.type.has_cell()) return false;
  if (value.is(Kind::Tile)) return follows_tiles_;
  if (value.is(Kind::Record)) return follows_records_;
  if (is_descriptor(value.type.kind)) return followed_[value.id];
  return !value.is(Kind::Scalar) || is_float(value.dtype()) || followed_[value.id];
}

bool KernelFacts::follows_any(const std::vector<Value*>& values) const {
  return std::ranges::any_of(values, [&](const Value* value) { return value != nullptr && follows(*value); });
}

void KernelFacts::follow(const Value* value) {
  if (follows(*value) || value->role == Role::Constant || !value->type.has_cell()) return;
  followed_[value->id] = has_changed_ = true;
  follows_tiles_ |= value->is(Kind::Tile);
  follows_records_ |= value->is(Kind::Record);
}

void KernelFacts::spread(const Instr& instr, bool is_guarded) {
  const bool takes = follows_any(instr.args);
  if ((takes || is_guarded) && facts_.at(&instr).changes_descriptor) follow(instr.args[0]);
  const bool reads = touches_memory(instr);
  for_each_output(instr, [&](const Value& value) {
    const bool is_container = reads && is_descriptor(value.type.kind);
    if (!is_container && (takes || reads || (is_guarded && value.is(Kind::Record)))) follow(&value);
  });
}

void KernelFacts::visit(const Region& region, Scope& scope) {
  for (const Instr* instr : region) {
    Facts& facts = facts_.at(instr);
    facts.guards.clear();
    for (const Scope::Guard& guard : scope.guards) facts.guards.push_back(guard.branch);
    facts.counters.clear();
    for (const Instr* outer : scope.open) {
      if (outer->op == &kFor && !outer->results[0]->name.empty()) facts.counters.push_back(outer->results[0]);
    }
    spread(*instr, !scope.guards.empty());
    if (!instr->regions.empty()) visit_construct(*instr, scope);
  }
}

// A branch round an exit also decides about the rest of the construct that the exit leaves.
void KernelFacts::visit_construct(const Instr& instr, Scope& scope) {
  scope.open.push_back(&instr);
  if (follows_any(instr.args)) {
    auto outermost = scope.open.end() - 1;
    for (const Region& region : instr.regions) {
      walk(region, [&](const Instr& inner) {
        if (inner.op == &kExit) outermost = std::find(scope.open.begin(), outermost, inner.target);
      });
    }
    scope.guards.push_back({&instr, *outermost});
    std::vector<const Value*>& assigned = facts_.at(&instr).assigned;
    collect_variables(**outermost, assigned);
    for (const Value* variable : assigned) follow(variable);
  }
  for (const Region& region : instr.regions) visit(region, scope);
  std::erase_if(scope.guards, [&](const Scope::Guard& guard) { return guard.until == &instr; });
  scope.open.pop_back();
}

}  // namespace pypto::recording
