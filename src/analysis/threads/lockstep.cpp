#include "analysis/threads/lockstep.h"

#include <unordered_map>
#include <unordered_set>

#include "ir/control.h"
#include "ir/thread_ops.h"
#include "numeric/kernels.h"

namespace pypto {
namespace {

constexpr int kMaxDepth = 6;

bool is_same_expression(const Value* a, const Value* b, int depth = 0) {
  if (a == b) return true;
  if (a == nullptr || b == nullptr) return false;
  if (a->is_constant() && b->is_constant())
    return a->is_integer() && b->is_integer() && a->integer == b->integer;
  const Instr* x = a->producer;
  const Instr* y = b->producer;
  if (x == nullptr || y == nullptr || x->lanes == nullptr || x->lanes != y->lanes || depth == kMaxDepth)
    return false;
  for (int i = 0; i < x->lanes->arity; ++i) {
    if (x->args[i]->role == Role::Variable || !is_same_expression(x->args[i], y->args[i], depth + 1))
      return false;
  }
  return true;
}

// What some accesses do with one tile.
struct Accesses {
  const Value* offset;  // null if they have several
  bool reads;
  bool writes;
};
using Phase = std::unordered_map<const Value*, Accesses>;

// Of some instructions: the accesses that can come before any barrier, and after all.
struct Ends {
  Phase head;
  Phase tail;
  bool has_barrier = false;  // on every path
};

class Finder {
 public:
  Ends visit(std::span<Instr* const> instrs) {
    Ends all;
    for (const Instr* instr : instrs) append(all, visit(*instr));
    return all;
  }

  bool found = false;

 private:
  static void merge(Phase& phase, const Phase& more) {
    for (const auto& [tile, added] : more) {
      Accesses& known = phase.try_emplace(tile, added).first->second;
      if (!is_same_expression(known.offset, added.offset)) known.offset = nullptr;
      known.reads |= added.reads;
      known.writes |= added.writes;
    }
  }

  void follow(const Phase& first, const Phase& then) {
    for (const auto& [tile, later] : then) {
      const auto entry = first.find(tile);
      if (entry == first.end()) continue;
      const Accesses& earlier = entry->second;
      found |= ((earlier.reads && later.writes) || (earlier.writes && later.reads)) &&
               (earlier.offset == nullptr || !is_same_expression(earlier.offset, later.offset));
    }
  }

  void append(Ends& all, const Ends& next) {
    follow(all.tail, next.head);
    if (!all.has_barrier) merge(all.head, next.head);
    if (next.has_barrier) all.tail.clear();
    merge(all.tail, next.tail);
    all.has_barrier |= next.has_barrier;
  }

  static Phase accesses_of(const Instr& instr) {
    if (!accesses_memory(instr) || !instr.args[0]->is(Kind::Tile)) return {};
    const bool reads = thread_op(instr) == ThreadOp::Load;
    return {{instr.args[0], {instr.args[1], reads, !reads}}};
  }

  Ends visit(const Instr& instr) {
    if (instr.op == &kExit) left_.insert(instr.target);
    Ends all{accesses_of(instr), accesses_of(instr), is_barrier(thread_op(instr))};
    for (const Region& region : instr.regions) {
      Ends inner = visit(region);
      // An exit may skip any barrier.
      if (left_.contains(&instr))
        walk(region, [&](const Instr& each) { merge(inner.tail, accesses_of(each)); });
      if (is_loop(instr)) follow(inner.tail, inner.head);
      inner.has_barrier = false;
      append(all, inner);
    }
    return all;
  }

  std::unordered_set<const Instr*> left_;
};

}  // namespace

bool exchanges_in_lockstep(std::span<Instr* const> instrs) {
  Finder finder;
  finder.visit(instrs);
  return finder.found;
}

}  // namespace pypto
