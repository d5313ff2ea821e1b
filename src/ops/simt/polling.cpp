#include "ops/simt/polling.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/control.h"
#include "ir/operands.h"
#include "ops/simt/instructions.h"

namespace pypto {
namespace {

// Everything that `roots` are computed from, by the instructions of `region`.
std::vector<const Value*> backward_slice(const Region& region, const std::vector<const Value*>& roots) {
  std::unordered_map<const Value*, std::vector<const Instr*>> writers;
  walk(region, [&](const Instr& instr) {
    for (const Value* value : defined_by(instr)) writers[value].push_back(&instr);
  });
  std::vector<const Value*> slice;
  std::unordered_set<const Value*> seen;
  const auto add = [&](const Value* value) {
    if (writers.contains(value) && seen.insert(value).second) slice.push_back(value);
  };
  for (const Value* root : roots) add(root);
  for (size_t next = 0; next < slice.size(); ++next) {
    for (const Instr* writer : writers.at(slice[next])) {
      for (const Value* arg : writer->args) add(arg);
    }
  }
  return slice;
}

bool reads_memory(const Instr& instr) {
  return thread_op(instr) == ThreadOp::Load || thread_op(instr) == ThreadOp::Atomic;
}

// What the branches in a loop depend on; nothing if no `exit` leaves it.
std::vector<const Value*> exit_slice(const Instr& loop) {
  std::unordered_set<const Instr*> inside;
  std::vector<const Value*> conditions;
  bool can_leave = false;
  walk(loop.regions[0], [&](const Instr& instr) {
    inside.insert(&instr);
    if (instr.op == &kIf) conditions.push_back(instr.args[0]);
    can_leave |= instr.op == &kExit && !inside.contains(instr.target);
  });
  return can_leave ? backward_slice(loop.regions[0], conditions) : std::vector<const Value*>();
}

}  // namespace

bool may_poll(const Instr& loop) {
  return std::ranges::any_of(exit_slice(loop), [](const Value* value) {
    return value->producer != nullptr && reads_memory(*value->producer);
  });
}

bool polls_with_plain_loads(const Instr& loop) {
  if (loop.op != &kLoop || !may_poll(loop)) return false;
  const std::vector<const Value*> deciding = exit_slice(loop);
  bool ends_otherwise = false;
  walk(loop.regions[0], [&](const Instr& instr) {
    const ThreadOp op = thread_op(instr);
    ends_otherwise |= op == ThreadOp::Store || op == ThreadOp::Atomic || is_barrier(op);
    if (ends_otherwise || !is_assignment(instr) || std::ranges::count(deciding, instr.args[0]) == 0) return;
    // A variable that is computed from itself, as in a search, moves the loop on.
    ends_otherwise = std::ranges::count(backward_slice(loop.regions[0], {instr.args[1]}), instr.args[0]) > 0;
  });
  return !ends_otherwise;
}

std::vector<const Value*> steering_values(const Function& body) {
  std::vector<const Value*> roots;
  walk(body.body, [&](const Instr& loop) {
    if (loop.op != &kFor && loop.op != &kLoop) return;
    roots.insert(roots.end(), loop.results.begin(), loop.results.end());
    walk(loop.regions[0], [&](const Instr& instr) {
      if (instr.op == &kIf || reads_memory(instr))
        roots.insert(roots.end(), instr.args.begin(), instr.args.end());
    });
  });
  return backward_slice(body.body, roots);
}

}  // namespace pypto
