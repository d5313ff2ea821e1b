// Drops the synchronisation that program order already gives.
//
// Compiled code runs each command to its end before the next. So a flag, barrier or mutex of one core does
// nothing there, provided that no wait comes before the signal that ends it. Guards keep count of that.
#include "machine/region_inputs.h"
#include "machine/spaces.h"
#include "ops/sync/pipes.h"
#include "opt/lower/lowering.h"

namespace pypto::opt {
namespace {

constexpr int64_t kHeldMutexes = -2;
constexpr int64_t kMostSets = 255;

bool drop(Lowering& l, const Instr& instr) {
  l.unit.applied(instr, {"program order makes ", *instr.op, " needless"});
  return true;
}

bool count_flag(Lowering& l, const Instr& instr) {
  const bool sets = instr.op->variant == 0;
  const int64_t pair = instr.args[0]->integer * int64_t{kPipeCount} + instr.args[1]->integer;
  Value* counts = l.core_variable(pair, [&] {
    return l.unit.subject.starts_program ? l.w(0) : l.w.input(offsetof(RegionInputs, flags) + 8 * pair);
  });
  const Term shift = (l.get(instr.args[2]) & (kFlagIds - 1)) * 8;
  const Term before = l.w.read(counts);
  l.require(((before >> shift) & kMostSets).differs(sets ? kMostSets : 0));
  l.w.assign(counts, sets ? before + (l.w(1) << shift) : before - (l.w(1) << shift));
  return drop(l, instr);
}

Value* held_mutexes(Lowering& l) {
  return l.core_variable(kHeldMutexes, [&] { return l.w(0); });
}

template <bool Locks>
bool count_lock(Lowering& l, const Instr& instr) {
  const Term bit = l.w(1) << (l.get(instr.args[0]) & (kMutexCount - 1));
  const Term held = l.w.read(held_mutexes(l));
  l.require((held & bit).equals(Locks ? l.w(0) : bit));
  l.w.assign(held_mutexes(l), Locks ? held + bit : held - bit);
  return true;
}

bool drop_lock(Lowering& l, const Instr& instr) {
  l.unit.applied(instr, {"program order makes the mutex needless"});
  return true;
}

const Rules kRules{
    {"system.sync_src", count_flag},  {"system.sync_dst", count_flag},    {"system.bar_mte2", drop},
    {"system.bar_mte3", drop},        {"system.bar_all", drop},           {"system.dsb", drop},
    {"mutex.open", count_lock<true>}, {"mutex.close", count_lock<false>}, {"mutex.acquire", drop_lock},
    {"mutex.release", drop_lock},
};

}  // namespace

void require_unlocked(Lowering& l, const Instr& command, Claim claim) {
  static const OpDef& lock = required_op("mutex.open");
  if (!l.mentions(lock) || !l.unit.source().auto_mutex) return;
  for (Value* arg : command.args) {
    if (arg != nullptr && arg->is(Kind::Tile))
      l.w.guard((l.w.read(held_mutexes(l)) & l.tile(arg).mutexes).equals(0), {claim, &command});
  }
}

}  // namespace pypto::opt
