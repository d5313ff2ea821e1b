#include "opt/passes.h"

#include "passes/pass_log.h"
#include "support/switches.h"

namespace pypto::opt {
namespace {

enum Need : uint8_t { kRequired, kOptional };  // PYPTO_PRO_JIT_WITHOUT can switch an optional pass off

struct Pass {
  std::string_view name;
  void (*run)(Unit&);
  Need need;
  bool simplifies = true;  // afterwards
};

constexpr Pass kPasses[] = {
    {"lower", lower, kRequired},
    {"fold-masks", fold_masks, kOptional},
    {"normalise-loops", normalise_loops, kOptional, false},
    {"assume-full-registers", assume_full_registers, kOptional},
    {"unroll-loops", unroll_loops, kOptional},
    {"trim-accesses", trim_accesses, kOptional},
    {"guard-accesses", guard_accesses, kRequired},
    {"split-sweeps", split_sweeps, kOptional},
    {"fuse-sweeps", fuse_sweeps, kOptional},
    {"lower-sweeps", lower_sweeps, kRequired},
    // Again, for the loops that the sweeps became.
    {"assume-full-registers", assume_full_registers, kOptional},
    {"forward-loads", forward_loads, kOptional, false},
    // After the loads, since it must know of every read of GM.
    {"forward-stores", forward_stores, kOptional},
    // While the loads that were forwarded are still there to name the addresses.
    {"insert-prefetches", insert_prefetches, kOptional, false},
    {"remove-dead-writes", remove_dead_writes, kRequired},
    // Late, so that the passes above see each access once.
    {"peel-tails", peel_tails, kOptional},
    {"split-guards", split_guards, kRequired, false},
    {"sample-guards", sample_guards, kOptional, false},
};

}  // namespace

void optimise(Unit& unit) {
  PassLog log(
      [&] { return to_string(unit.source(), unit.precondition) + to_string(unit.source(), unit.function); });
  for (const Pass& pass : kPasses) {
    if (pass.need == kOptional && !is_switched_on(pass.name)) continue;
    unit.pass = pass.name;
    pass.run(unit);
    stop_inlining_at_obstacles(unit);
    if (!unit.obstacles.empty() || !unit.untestable.empty() || unit.is_late()) return;
    if (pass.simplifies) simplify(unit);
    log.after(pass.name);
    if (log.is_enabled()) verify(unit.function, pass.name);
  }
  verify(unit.precondition, "the last pass");
  verify(unit.function, "the last pass");
}

}  // namespace pypto::opt
