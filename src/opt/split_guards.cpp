// The precondition is the backward slice of the guards: the scalar program, without its effects. It runs
// first, so it can only use memory that nothing in the launch writes.
#include <algorithm>

#include "analysis/nesting.h"
#include "analysis/parameter_uses.h"
#include "analysis/slice.h"
#include "ir/operands.h"
#include "machine/launch.h"
#include "machine/region_inputs.h"
#include "opt/passes.h"
#include "opt/register_loops.h"

namespace pypto::opt {
namespace {

// A longer precondition gives up. The reference machine shows a loop's effects as it goes, and can tell
// whether it will ever end.
constexpr int64_t kMostRepeats = int64_t{1} << 24;

// A loop that waits for another core is one whose exit depends on memory.
bool is_root(const Instr& instr) { return instr.op == &kGuard || instr.op == &kExit || instr.op == &kLoop; }

bool reads_scalar(const Instr& instr) {
  return (instr.op == &kRead || instr.op == &kCallBack) &&
         std::ranges::any_of(instr.results, [](const Value* result) { return result->is(Kind::Scalar); });
}

bool is_repeatable(const Instr& read, const std::vector<ParameterUse>& uses) {
  if (read.op != &kRead || !is_in_gm(read.args[AccessArg::Place])) return false;
  const Value* argument = field(root_of(read.args[AccessArg::Place]), StorageArg::Argument);
  return argument->is_constant() && !uses[argument->integer].is_written;
}

// The forward slice.
std::vector<const Instr*> dependents_of(const Instr& source, const Nesting& nesting) {
  std::unordered_multimap<const Value*, const Instr*> users;
  for (const Instr* instr : nesting.instrs()) {
    for (const Value* arg : instr->args) users.emplace(arg, instr);
  }
  std::vector<const Instr*> found{&source};
  InstrSet seen{&source};
  const auto add = [&](const Instr* instr) {
    if (seen.insert(instr).second) found.push_back(instr);
  };
  for (size_t next = 0; next < found.size(); ++next) {
    const Instr& instr = *found[next];
    for (const Region& region : instr.regions) std::ranges::for_each(region, add);
    for (const Value* value : defined_by(instr)) {
      const auto [first, last] = users.equal_range(value);
      for (auto user = first; user != last; ++user) add(user->second);
    }
  }
  return found;
}

void give_up_on(Unit& unit, const Instr& source, const Nesting& nesting) {
  bool is_needed = false;
  for (const Instr* instr : dependents_of(source, nesting)) {
    if (!is_root(*instr)) continue;
    if (instr->op != &kGuard || unit.assumptions[instr->args[1]->integer].claim == Claim::Compiles)
      is_needed = true;
    else unit.untestable.insert(unit.assumptions[instr->args[1]->integer]);
  }
  if (is_needed) unit.obstacles.push_back({source.origin, "addresses or loops depend on what it reads"});
}

// Another argument may be a view of the same storage.
void guard_unwritten(Writer& w, Value* storage, const std::vector<ParameterUse>& uses) {
  const Term start = w.field(storage, StorageArg::Address);
  const auto field = [&](Term argument, size_t offset) {
    const Term address = w.input(offsetof(RegionInputs, arguments)) + (argument * sizeof(Argument) + offset);
    return w(w.pure(kReadConstant, {address}, Type::scalar(DType::Int64)));
  };
  const auto guard_apart = [&](Term other) {
    const Term other_start = field(other, offsetof(Argument, storage));
    w.guard((start + low::field(storage, StorageArg::Bytes) <= other_start) |
                (other_start + field(other, offsetof(Argument, size)) <= start),
            Claim::Compiles);
  };
  for (size_t other = 0; other < uses.size(); ++other) {
    if (uses[other].is_written) guard_apart(w(other));
    if (!uses[other].writes_listed) continue;
    w.repeat(field(w(other), offsetof(Argument, listed_count)),
             [&](Term entry) { guard_apart(field(w(other), offsetof(Argument, first_listed)) + entry); });
  }
}

void guard_reads(Unit& unit) {
  const Nesting nesting(unit.function.body);
  const InstrSet slice = backward_slice(unit.function.body, is_root);
  std::optional<std::vector<ParameterUse>> uses;
  Editor editor(unit);
  for (const Instr* instr : nesting.instrs()) {
    if (!slice.contains(instr) || !reads_scalar(*instr)) continue;
    if (!uses) uses = parameter_uses(unit.source());
    Writer w = editor.before(*instr);
    if (is_repeatable(*instr, *uses)) guard_unwritten(w, root_of(instr->args[AccessArg::Place]), *uses);
    else give_up_on(unit, *instr, nesting);
  }
}

void limit_repeats(Unit& unit) {
  Region start;
  Value* repeats = nullptr;
  const Nesting nesting(unit.precondition.body);
  for (Instr* instr : nesting.instrs()) {
    Instr& loop = *instr;
    if (!is_loop(loop) || is_counted_register_loop(loop, nesting)) continue;
    Writer first(unit, start, loop);
    if (repeats == nullptr) repeats = first.variable(first(0));
    Region head;
    Writer w(unit, head, loop);
    w.guard(w.read(repeats) < kMostRepeats, Claim::Compiles);
    w.assign(repeats, w.read(repeats) + 1);
    loop.regions[0].insert(loop.regions[0].begin(), head.begin(), head.end());
  }
  unit.precondition.body.insert(unit.precondition.body.begin(), start.begin(), start.end());
}

}  // namespace

void split_guards(Unit& unit) {
  guard_reads(unit);
  if (!unit.obstacles.empty() || !unit.untestable.empty()) return;
  const Instr nowhere{.location = unit.function.location};
  Writer w(unit, unit.precondition.body, nowhere);
  Cloner(w).clone(unit.function.body);
  keep_only(unit.precondition.body, backward_slice(unit.precondition.body, is_root));
  limit_repeats(unit);
  {
    Editor editor(unit);
    walk(unit.function.body, [&](const Instr& instr) {
      if (instr.op == &kGuard) editor.erase(instr);
    });
  }
  simplify(unit);
}

}  // namespace pypto::opt
