#include <bit>

#include "opt/passes.h"
#include "opt/register_loops.h"

namespace pypto::opt {
namespace {

// Small enough that nothing wraps, and that an innermost loop need not poll.
constexpr int64_t kFarthest = int64_t{1} << 20;

// A vector function's counter has 16 bits, so the stop of its loop is masked.
Value* unmasked(Writer& w, Value* stop) {
  if (integer_function(*stop) != ScalarFunction::And) return stop;
  Value* mask = field(stop, 1);
  if (!mask->is_constant() || mask->integer < 0 ||
      !std::has_single_bit(static_cast<uint64_t>(mask->integer) + 1))
    return stop;
  w.guard(w.field(stop, 0).is_between(0, mask), Claim::NoWrap);
  return field(stop, 0);
}

void count_from_zero(Editor& editor, Instr& loop) {
  Unit& unit = editor.unit;
  Value* step = loop.args[2];
  if (!step->is_constant() || step->integer <= 0 || step->integer > kFarthest ||
      !unit.may_assume(about(loop, Claim::NoWrap)))
    return;
  Writer w = editor.before(loop);
  const Term start = w(loop.args[0]);
  const Term stop = w(unmasked(w, loop.args[1]));
  loop.args[1] = stop;
  if (start->is_constant() && start->integer == 0 && step->integer == 1) return;
  w.guard(start.is_between(-kFarthest, kFarthest) & stop.is_between(-kFarthest, kFarthest), Claim::NoWrap);
  loop.args = {w(0), (stop - start).divided_up(step->integer), w(1)};

  Value* counter = loop.results[0];
  loop.results[0] = unit.new_value(counter->type);
  loop.results[0]->producer = &loop;
  Region head;
  Writer in(unit, head, loop);
  counter->producer = in.add(copy_op(), {in(start) + in(loop.results[0]) * step});
  counter->producer->results = {counter};
  loop.regions[0].insert(loop.regions[0].begin(), head.begin(), head.end());
}

// A variable to which each trip adds the same.
bool substitute_induction_variables(Editor& editor, const Nesting& nesting, AffineForms& forms,
                                    const Instr& loop) {
  std::unordered_map<const Value*, int> assignments;
  for (const Instr* instr : nesting.within(loop)) {
    if (instr->op == &assign_op()) ++assignments[instr->args[0]];
  }
  std::unordered_map<const Value*, Instr*> heads;
  bool changed = false;
  for (Instr* instr : loop.regions[0]) {
    if (reads_variable(*instr)) heads.emplace(instr->args[0], instr);
    if (instr->op != &assign_op()) continue;
    Value* variable = instr->args[0];
    if (variable->type != Type::scalar(DType::Int64) || assignments[variable] != 1 ||
        !heads.contains(variable))
      continue;
    Instr& head = *heads[variable];
    const Affine step = forms.of(instr->args[1]) - forms.of(head.results[0]);
    if (std::ranges::any_of(step.terms,
                            [&](const Affine::Term& term) { return nesting.is_made_in(*term.value, loop); }))
      continue;
    Writer before = editor.before(loop);
    const Term first = before.read(variable);
    const Term growth = before.sum(step);
    Writer inside = editor.before(head);
    replace_with(head, inside(first) + inside(loop.results[0]) * growth);
    editor.erase(*instr);
    Writer after = editor.after(loop);
    after.assign(variable, after(first) + after(loop.args[1]).max(0) * growth);
    editor.unit.applied(loop, {"an offset or count that grows steadily is computed from the counter"});
    changed = true;
  }
  return changed;
}

bool substitute_induction_variables(Unit& unit) {
  const Nesting nesting(unit.function.body);
  AffineForms forms;
  Editor editor(unit);
  bool changed = false;
  for (const Instr* instr : nesting.instrs()) {
    if (is_counted_register_loop(*instr, nesting))
      changed |= substitute_induction_variables(editor, nesting, forms, *instr);
  }
  return changed;
}

bool count_from_zero(Unit& unit) {
  const Nesting nesting(unit.function.body);
  Editor editor(unit);
  bool changed = false;
  for (Instr* instr : nesting.instrs()) {
    if (instr->op != &kFor || nesting.around(*instr, kCompute) == nullptr) continue;
    count_from_zero(editor, *instr);
    changed = true;
  }
  return changed;
}

}  // namespace

void normalise_loops(Unit& unit) {
  // Each round reaches one loop further out.
  for (bool changed = count_from_zero(unit); changed; changed = substitute_induction_variables(unit))
    simplify(unit);
}

}  // namespace pypto::opt
