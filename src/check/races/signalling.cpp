#include "check/races/signalling.h"

#include <algorithm>
#include <map>
#include <utility>

#include "analysis/slice.h"
#include "check/analysis.h"
#include "ir/control.h"
#include "ops/simt/updates.h"
#include "ops/sync/cross_core.h"

namespace pypto::check {
namespace {

using Instrs = std::unordered_set<const Instr*>;
using Values = std::unordered_set<const Value*>;

enum : uint8_t { kContainer, kElement, kOperand, kCompare };

bool is_same_number(const Value* a, const Value* b, int depth = 12) {
  if (a == b || a == nullptr || b == nullptr) return a == b;
  if (a->is_constant() && b->is_constant()) return a->integer == b->integer && a->real == b->real;
  const Instr* const first = a->role == Role::Result ? a->producer : nullptr;
  const Instr* const second = b->role == Role::Result ? b->producer : nullptr;
  if (depth == 0 || first == nullptr || second == nullptr || !first->regions.empty()) return false;
  return first->op == second->op && first->lanes == second->lanes &&
         std::ranges::equal(first->args, second->args,
                            [&](const Value* x, const Value* y) { return is_same_number(x, y, depth - 1); });
}

// Equal for values that are the same number.
size_t hash_of_number(const Value* value, int depth = 4) {
  if (value == nullptr) return 0;
  if (value->is_constant()) return static_cast<size_t>(value->integer);
  const Instr* const maker = value->role == Role::Result ? value->producer : nullptr;
  size_t hash = maker != nullptr ? std::hash<const OpDef*>{}(maker->op) : value->id;
  for (size_t arg = 0; maker != nullptr && depth > 0 && arg < maker->args.size(); ++arg)
    hash = hash * 0x9E3779B1 + hash_of_number(maker->args[arg], depth - 1);
  return hash;
}

template <class Test>
bool holds_any(const Instr& loop, const Test& test) {
  bool found = false;
  walk(loop.regions[0], [&](const Instr& inner) { found = found || test(inner); });
  return found;
}

class PeekFinder {
 public:
  PeekFinder(const Function& function, Instrs& peeks) : peeks_(peeks) {
    walk(function.body, [&](const Instr& instr) {
      const ThreadOp op = thread_op(instr);
      if (instr.op == &kIf) steering_.insert(instr.args[0]);
      if (op == ThreadOp::Atomic && instr.args[kCompare] != nullptr) expected_.insert(instr.args[kCompare]);
      else if (op == ThreadOp::Atomic || op == ThreadOp::Store) kept_.insert(instr.args[kOperand]);
    });
    for (Values* values : {&steering_, &expected_, &kept_}) add_sources(function, *values);
    walk(function.body, [&](const Instr& instr) { visit(instr); });
  }

 private:
  // Loads are filed by what an atomic must match, so that a long function takes linear time.
  using Place = std::tuple<const Value*, size_t, bool>;  // container, offset, and whether the value is kept
  static Place place_of(const Instr& access, bool is_kept) {
    return {access.args[kContainer], hash_of_number(access.args[kElement]), is_kept};
  }

  void visit(const Instr& instr) {
    if (is_barrier(thread_op(instr))) {
      seeds_.clear();
      guards_.clear();
    }
    if (thread_op(instr) == ThreadOp::Load) add_load(instr);
    if (is_loop(instr)) visit_loop(instr);
    if (thread_op(instr) != ThreadOp::Atomic) return;
    take_guards(instr, false);
    if (atomic_kind(instr) != AtomicKind::Cas) return;
    take_guards(instr, true);
    for (const Instr* load : std::exchange(seeds_[instr.args[kContainer]], {})) peeks_.insert(load);
  }

  void add_load(const Instr& load) {
    const Value* const loaded = load.results[0];
    if (expected_.contains(loaded)) seeds_[load.args[kContainer]].push_back(&load);
    if (steering_.contains(loaded)) guards_[place_of(load, kept_.contains(loaded))].push_back(&load);
  }

  void take_guards(const Instr& atomic, bool are_kept) {
    std::erase_if(guards_[place_of(atomic, are_kept)], [&](const Instr* load) {
      const bool matches = is_same_number(load->args[kElement], atomic.args[kElement]);
      if (matches) peeks_.insert(load);
      return matches;
    });
  }

  void visit_loop(const Instr& loop) {
    if (holds_any(loop, [](const Instr& inner) { return is_barrier(thread_op(inner)); })) return;
    walk(loop.regions[0], [&](const Instr& inner) {
      if (thread_op(inner) != ThreadOp::Load) return;
      add_load(inner);
      if (loop.op == &kLoop && steering_.contains(inner.results[0])) peeks_.insert(&inner);
    });
  }

  Instrs& peeks_;
  Values steering_;
  Values expected_;  // by a compare-and-swap
  Values kept_;      // in memory
  // The loads since the last barrier: those whose value a swap expects, and those that steer.
  std::map<const Value*, std::vector<const Instr*>> seeds_;
  std::map<Place, std::vector<const Instr*>> guards_;
};

void add_waiting_atomics(const Instr& instr, Instrs& atomics) {
  if (thread_op(instr) == ThreadOp::Atomic && changes_nothing(instr)) atomics.insert(&instr);
  // A loop that draws tickets and works on them waits for nobody.
  if (instr.op != &kLoop ||
      holds_any(instr, [](const Instr& inner) { return thread_op(inner) == ThreadOp::Store; }))
    return;
  for (const Instr* source : Slicer(instr.regions[0]).exit_slice()) {
    if (thread_op(*source) == ThreadOp::Atomic && atomic_kind(*source) != AtomicKind::Add)
      atomics.insert(source);
  }
}

void add_flag_polls(const Instr& loop, Instrs& polls) {
  static const OpDef& kRead = required_op("element.read");
  static const OpDef& kFlush = required_op("system.dcci");
  if (holds_any(loop, [](const Instr& inner) { return inner.pipe.value_or(PipeType::S) != PipeType::S; }))
    return;
  const bool flushes = holds_any(loop, [](const Instr& inner) { return inner.op == &kFlush; });
  const auto polls_past_the_cache = [&](const Instr& instr) {
    if (instr.op == &kRead) return flushes && !instr.args[0]->is(Kind::Tile);
    return instr.op->has(Trait::ScalarAtomic) && use_of(instr, 0) == Use::Reads;
  };
  if (!holds_any(loop, polls_past_the_cache)) return;
  for (const Instr* source : Slicer(loop.regions[0]).exit_slice()) {
    if (polls_past_the_cache(*source)) polls.insert(source);
  }
}

// A look at the same element before the loop, as in `seen = flag[0]` and `while seen == 0:`.
void add_first_looks(const Function& function, Instrs& polls) {
  const std::vector<const Instr*> in_loops(polls.begin(), polls.end());
  walk(function.body, [&](const Instr& instr) {
    for (const Instr* poll : in_loops) {
      if (instr.op == poll->op && instr.args[kContainer] == poll->args[kContainer] &&
          is_same_number(instr.args[kElement], poll->args[kElement]))
        polls.insert(&instr);
    }
  });
}

bool meets_other_blocks(const Instr& instr) {
  static const OpDef& kArrive = required_op("sync_all.arrive");
  if (!cross_core::is_event(instr)) return instr.op == &kArrive || thread_op(instr) == ThreadOp::GridSync;
  return instr.args[cross_core::kMode]->integer == static_cast<int64_t>(CrossCoreSyncMode::INTER_BLOCK);
}

}  // namespace

Signalling::Signalling(const Module& module) {
  for (const Function* function : module.functions()) {
    if (function->kind == FunctionKind::Registers) continue;
    const bool has_threads = function->kind == FunctionKind::Threads;
    bool has_atomics = false;
    walk(function->body, [&](const Instr& instr) {
      has_atomics |= thread_op(instr) == ThreadOp::Atomic;
      has_group_syncs |= thread_op(instr) == ThreadOp::GroupSync;
      has_block_fences |= thread_op(instr) == ThreadOp::FenceBlock;
      has_grid_barriers |= meets_other_blocks(instr);
      if (has_threads) add_waiting_atomics(instr, waiting_atomics);
      else if (is_loop(instr)) add_flag_polls(instr, flag_polls);
    });
    if (has_atomics) PeekFinder(*function, peeks);
    if (!has_threads) add_first_looks(*function, flag_polls);
  }
}

bool changes_nothing(const Instr& atomic) {
  const AtomicKind kind = atomic_kind(atomic);
  if (kind == AtomicKind::Cas) return is_same_number(atomic.args[kOperand], atomic.args[kCompare], 0);
  const Value& operand = *atomic.args[kOperand];
  const bool keeps_with_zero =
      kind == AtomicKind::Add || kind == AtomicKind::Sub || kind == AtomicKind::Or || kind == AtomicKind::Xor;
  return keeps_with_zero && operand.is_constant() && operand.integer == 0 && operand.real == 0;
}

}  // namespace pypto::check
