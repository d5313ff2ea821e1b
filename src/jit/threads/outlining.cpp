#include "jit/threads/outlining.h"

#include <algorithm>

#include "analysis/loops.h"
#include "jit/threads/loop_order.h"

namespace pypto::jit {
namespace {

// In about the work that LLVM has with an addition.
constexpr int64_t kLongBody = 1000;
constexpr int64_t kLargestPart = 400;
constexpr int64_t kLeastPart = 100;
constexpr int64_t kHeavySize = 10;

template <class Visit>
void walk_all(std::span<Instr* const> instrs, const Visit& visit) {
  for (const Instr* instr : instrs) {
    visit(*instr);
    for (const Region& region : instr->regions) walk(region, visit);
  }
}

int64_t size_of(std::span<Instr* const> instrs) {
  int64_t size = 0;
  walk_all(instrs, [&](const Instr& instr) {
    const ScalarFunction function = scalar_function(instr);
    const bool is_simple = function != ScalarFunction::Other && function != ScalarFunction::FloorDivide &&
                           function != ScalarFunction::Modulo;
    size += is_simple || instr.op->has(Trait::Copies) ? 1 : kHeavySize;
  });
  return size;
}

// The warp neither pauses in them nor leaves them but at their end.
bool can_outline(const Warp& warp, std::span<Instr* const> instrs) {
  bool is_fit = std::ranges::none_of(
      instrs, [&](const Instr* instr) { return instr->op == &kExit || warp.structure.is_escaped(*instr); });
  walk_all(instrs, [&](const Instr& instr) {
    is_fit = is_fit && !is_barrier(thread_op(instr)) && !is_open_ended(instr) &&
             !(is_loop(instr) && is_interchanged(warp, instr));
  });
  return is_fit;
}

void store_cells(Warp& warp, const std::vector<const Value*>& values) {
  for (const Value* value : values) {
    const Warp::Slot& slot = warp.slot(*value);
    warp.e.store(to_stored(warp.e, warp.e.load(slot.shape, slot.address)), warp.cell(*value));
  }
}

void load_cells(Warp& warp, const std::vector<const Value*>& values) {
  for (const Value* value : values) {
    const Shape shape = warp.slot(*value).shape;
    warp.set(*value,
             from_stored(warp.e, warp.e.load({stored_element(shape.element), shape.lanes}, warp.cell(*value)),
                         shape.element));
  }
}

Operand header_member(Warp& warp, size_t offset) {
  return warp.e.offset(warp.e.frame, static_cast<int64_t>(warp.code.image.size() + offset));
}

}  // namespace

bool is_long(const Function& body) { return size_of(body.body) > kLongBody; }

Part first_part(const Warp& warp, std::span<Instr* const> instrs) {
  size_t count = 0;
  int64_t size = 0;
  while (count < instrs.size()) {
    const auto next =
        instrs.subspan(count, std::max<size_t>(warp.analysis.splits.starting_at(*instrs[count]).size(), 1));
    const int64_t more = size_of(next);
    if (size + more > kLargestPart || !can_outline(warp, next))
      return {count > 0 ? instrs.first(count) : next, size >= kLeastPart};
    size += more;
    count += next.size();
  }
  return {instrs, size >= kLeastPart};
}

PartInterface::PartInterface(const Warp& warp, std::span<Instr* const> instrs) {
  std::vector<const Value*> values;
  std::unordered_set<const Value*> seen;
  std::unordered_set<const Value*> written;
  walk_all(instrs, [&](const Instr& instr) {
    if (warp.is_invariant(instr)) return;
    written.insert(defined_by(instr).begin(), defined_by(instr).end());
    for (size_t i = 0; i < operand_count(instr); ++i) {
      const Value* value = operand_of(instr, i);
      if (value != nullptr && value->is(Kind::Scalar) && !value->is_constant() && seen.insert(value).second)
        values.push_back(value);
    }
  });
  for (const Value* value : values) {
    const bool is_written = written.contains(value);
    if (is_written && warp.structure.is_local_to(*value, instrs)) continue;
    if (!is_written || value->role == Role::Variable) inputs_.push_back(value);
    if (is_written) outputs_.push_back(value);
  }
}

void PartInterface::store_inputs(Warp& caller) const {
  caller.e.store(caller.mask(), header_member(caller, offsetof(NativeThreads::Header, mask)));
  caller.e.store(caller.index(), header_member(caller, offsetof(NativeThreads::Header, warp)));
  store_cells(caller, inputs_);
}

void PartInterface::load_inputs(Warp& callee) const {
  Emitter& e = callee.e;
  callee.set_mask(e.load({Element::I32}, header_member(callee, offsetof(NativeThreads::Header, mask))));
  e.store(e.load({Element::I32}, header_member(callee, offsetof(NativeThreads::Header, warp))),
          callee.index_slot);
  load_cells(callee, inputs_);
}

void PartInterface::store_outputs(Warp& callee) const { store_cells(callee, outputs_); }
void PartInterface::load_outputs(Warp& caller) const { load_cells(caller, outputs_); }

}  // namespace pypto::jit
