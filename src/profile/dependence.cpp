// What the counts of a VF call depend on. It ignores the order of steps, and so errs towards dependence.
#include <algorithm>

#include "ir/operands.h"
#include "profile/sites.h"
#include "support/reversed.h"

namespace pypto::profile {
namespace {

bool touches_memory(const Instr& instr) {
  for (size_t arg = 0; arg < instr.args.size(); ++arg) {
    const bool is_tile = instr.args[arg] != nullptr && instr.args[arg]->is(Kind::Tile);
    if (is_tile && use_of(instr, arg) != Use::Ignores && instr.op->domain == Domain::Registers) return true;
  }
  return false;
}

// Its results come from UB, or from state that the core keeps between calls.
bool brings_data(const Instr& instr) {
  const auto is_given = [](const Value* arg) { return arg != nullptr && !arg->is_constant(); };
  const auto is_scalar = [](const Value* result) { return result->is(Kind::Scalar); };
  const bool reads_core = instr.op->domain == Domain::Registers && !instr.op->has(Trait::Pure) &&
                          std::ranges::none_of(instr.args, is_given) &&
                          std::ranges::any_of(instr.results, is_scalar);
  return reads_core || (touches_memory(instr) && !instr.results.empty());
}

// The values that the step's own counts, or the path that the call takes, depend on.
void add_deciding(const Site& site, Values& deciding) {
  const Step& step = *site.step;
  const Instr& instr = *step.instr;
  for (size_t arg = 0; arg < instr.args.size(); ++arg) {
    if (instr.args[arg] == nullptr) continue;
    const bool is_predicate = site.mask_cell != 0 && step.cells[arg] == site.mask_cell;
    const bool is_payload = instr.args[arg]->is(Kind::Register) && use_of(instr, arg) != Use::Steers;
    if (step.kind != StepKind::Op || is_predicate || (touches_memory(instr) && !is_payload))
      deciding.insert(instr.args[arg]);
  }
}

bool makes_any(const Instr& instr, const Values& values) {
  for (size_t arg = 0; arg < instr.args.size(); ++arg) {
    // Records do not say which states a step changes. A store changes a tile's bytes, not its descriptor.
    const Value* value = instr.args[arg];
    if (value == nullptr || !values.contains(value)) continue;
    if (value->is(Kind::State) ||
        (is_written(use_of(instr, arg)) && !(value->is(Kind::Tile) && touches_memory(instr))))
      return true;
  }
  return std::ranges::any_of(instr.results, [&](const Value* result) { return values.contains(result); });
}

}  // namespace

std::optional<std::vector<size_t>> find_deciding_arguments(std::span<const Site> body) {
  const auto& parameters = body.front().code->function.parameters;
  const auto steps = body.first(body.size() - 1);
  Values deciding;
  for (const Site& site : steps) {
    if (!site.step->instr->op->has(Trait::OnlyObserved) || touches_memory(*site.step->instr))
      add_deciding(site, deciding);
  }
  for (size_t before = 0; before != deciding.size();) {
    before = deciding.size();
    for (const Site& site : reversed(steps)) {
      if (!makes_any(*site.step->instr, deciding)) continue;
      if (brings_data(*site.step->instr)) return std::nullopt;
      for (const Value* arg : site.step->instr->args) {
        if (arg != nullptr) deciding.insert(arg);
      }
    }
  }
  std::vector<size_t> arguments;
  for (size_t arg = 0; arg < parameters.size(); ++arg) {
    if (!deciding.contains(parameters[arg])) continue;
    if (!parameters[arg]->is(Kind::Scalar) && !parameters[arg]->is(Kind::Tile)) return std::nullopt;
    arguments.push_back(arg);
  }
  return arguments;
}

}  // namespace pypto::profile
