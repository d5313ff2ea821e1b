#include "jit/threads/whole_trips.h"

#include <algorithm>
#include <utility>

#include "jit/threads/compute.h"
#include "jit/threads/loop_order.h"

namespace pypto::jit {
namespace {

using Odds = Emitter::Odds;

constexpr Shape kCounter{Element::I64};
// The body is compiled twice.
constexpr int64_t kMaxTripInstructions = 120;

// Computes the scalars of a trip that need no vector and no store before them, and checks the accesses at
// those.
class Checks {
 public:
  Checks(Warp& warp, Memory& memory, const Instr& loop, Label failed)
      : warp_(warp), memory_(memory), failed_(std::move(failed)) {
    forget(loop.regions[0]);
    visit(loop.regions[0]);
  }

 private:
  void forget(const Region& region) {
    walk(region, [&](const Instr& instr) {
      if (!warp_.is_invariant(instr)) unknown_.insert(defined_by(instr).begin(), defined_by(instr).end());
    });
  }

  bool is_known(const Value* value) const {
    return value == nullptr || !value->is(Kind::Scalar) ||
           (!unknown_.contains(value) && warp_.form(*value) != Form::Varying);
  }

  void visit(const Region& region) {
    for (size_t i = 0; i < region.size(); ++i) {
      const Instr* const instr = region[i];
      if (const Splits::Range split = warp_.analysis.splits.starting_at(*instr); !split.empty()) {
        for (const Instr* each : split) skip(*each);
        i += split.size() - 1;
        continue;
      }
      if (warp_.is_invariant(*instr)) continue;
      if (accesses_memory(*instr)) visit_access(*instr);
      else if (is_unrolled(*instr) && !has_exit(instr->regions[0])) visit_unrolled(*instr);
      else if (!instr->regions.empty()) skip(*instr);
      else visit_computation(*instr);
    }
  }

  static bool has_exit(const Region& region) {
    bool found = false;
    walk(region, [&](const Instr& instr) { found |= instr.op == &kExit; });
    return found;
  }

  void skip(const Instr& instr) {
    note_effect(instr);
    for (const Region& region : instr.regions) walk(region, [&](const Instr& inner) { note_effect(inner); });
  }

  void note_effect(const Instr& instr) {
    const ThreadOp op = thread_op(instr);
    may_reload_ &= op != ThreadOp::Store && op != ThreadOp::Atomic && op != ThreadOp::Fence;
  }

  void visit_unrolled(const Instr& loop) {
    for (const int64_t counter : unrolled_counters(loop)) {
      forget(loop.regions[0]);
      warp_.set(*loop.results[0], i64(counter));
      unknown_.erase(loop.results[0]);
      visit(loop.regions[0]);
    }
  }

  void visit_computation(const Instr& instr) {
    note_effect(instr);
    if (instr.results.size() != 1 || !is_plain_computation(instr) ||
        warp_.form(*instr.results[0]) == Form::Varying || is_float(instr.results[0]->dtype()) ||
        !std::ranges::all_of(instr.args, [&](const Value* arg) { return is_known(arg); }))
      return;
    emit_computation(warp_, instr);
    unknown_.erase(instr.results[0]);
  }

  void visit_access(const Instr& instr) {
    if (memory_.check_ahead(instr, is_known(instr.args[kOffset]), may_reload_, failed_))
      unknown_.erase(instr.results[0]);
    note_effect(instr);
  }

  Warp& warp_;
  Memory& memory_;
  const Label failed_;
  std::unordered_set<const Value*> unknown_;
  bool may_reload_ = true;  // nothing so far can have changed what a load gives
};

}  // namespace

bool has_whole_trips(const Warp& warp, const Instr& loop) {
  if (loop.op != &kFor || warp.is_serial() || !Target::enables("whole-trips")) return false;
  const bool is_uniform =
      std::ranges::all_of(loop.args, [&](const Value* arg) { return warp.form(*arg) == Form::Uniform; });
  if (warp.analysis.range_at(loop, 2).high <= 0 || (!is_uniform && !is_grid_stride(warp, loop))) return false;
  int64_t size = 0;
  bool is_innermost = true;
  bool accesses = false;
  bool is_left = warp.structure.is_escaped(loop);
  walk(loop.regions[0], [&](const Instr& instr) {
    ++size;
    is_innermost &= (!is_loop(instr) || is_unrolled(instr)) && !is_barrier(thread_op(instr));
    accesses |= accesses_memory(instr) && warp.form(*instr.args[kOffset]) != Form::Varying;
    is_left |= instr.target == &loop;
  });
  if (!is_innermost || !accesses) return false;
  if (is_left) warp.declined(loop, "whole-trips", {"a thread may leave the loop early"});
  else if (size > kMaxTripInstructions)
    warp.declined(loop, "whole-trips", {"the loop is too long to compile twice"});
  return !is_left && size <= kMaxTripInstructions;
}

Operand emit_whole_trips(Warp& warp, Memory& memory, const Instr& loop, const Operand& start,
                         const std::function<void()>& emit_body) {
  Emitter& e = warp.e;
  warp.applied(loop, "whole-trips", {"trips that all threads of a warp make run without masks"});
  const Value& counter = *loop.results[0];
  const bool counts_lanes = warp.form(counter) == Form::Affine;
  const Operand stop = warp.base(*loop.args[1]);
  const Operand step = warp.base(*loop.args[2]);
  const Operand next = e.variable(kCounter);
  const Label rest = e.label();
  const Operand entered = warp.mask();
  e.store(start, next);
  // Then no sum below can wrap.
  const auto require_within = [&](const Operand& number, size_t arg, int64_t least) {
    if (warp.analysis.range_at(loop, arg).within({least, kFarAway})) return;
    e.jump_if(e.compare("ugt", e.binary("sub", number, i64(least)), i64(kFarAway - least)), rest,
              Odds::Unlikely);
  };
  require_within(stop, 1, -kFarAway);
  require_within(step, 2, 1);
  if (counts_lanes) e.jump_if(e.compare("ne", entered, warp.full_mask()), rest);
  const Operand last = e.binary("sub", stop, i64(counts_lanes ? warp.width : 1));
  e.jump_if(e.compare("sgt", start, last), rest);

  const bool was_full = std::exchange(warp.is_full, warp.is_full || counts_lanes);
  const Label head = e.label();
  e.place(head);
  const Operand now = e.load(kCounter, next);
  warp.set(counter, now);
  const Checks checks(warp, memory, loop, rest);
  emit_body();
  const Operand following = e.binary("add", now, step);
  e.store(following, next);
  e.jump_if(e.compare("sle", following, last), head, Odds::Likely);
  e.place(rest);
  warp.is_full = was_full;
  warp.set_mask(entered);
  return e.load(kCounter, next);
}

}  // namespace pypto::jit
