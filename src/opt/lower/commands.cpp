// Commands that have no lowering, but never wait. The code hands them to the reference machine one by one, so
// the program need not be cut at them.
#include <algorithm>

#include "ir/thread_ops.h"
#include "opt/lower/lowering.h"
#include "opt/passes.h"
#include "support/switches.h"

namespace pypto::opt {
namespace {

template <class Condition>
bool holds_any(const Region& region, const Condition& condition) {
  bool found = false;
  walk(region, [&](const Instr& instr) { found |= condition(instr); });
  return found;
}

bool can_be_passed(const Unit& unit, const Value* arg) {
  if (arg == nullptr || !arg->type.has_cell() || arg->is(Kind::Scalar) || arg->is(Kind::Integers))
    return true;
  // The Vector cores of a block take turns at each access to GM.
  if (arg->is(Kind::Tensor) || arg->is(Kind::Pointer)) return !unit.source().is_mixed();
  const bool has_name = !arg->name.empty() || arg->declaration >= 0;  // for a fault
  return arg->is(Kind::Tile) && arg->type.space == MemorySpace::Vec && arg->type.is_matrix() && has_name;
}

bool can_be_command(const Unit& unit, const Instr& instr) {
  if (!is_switched_on("commands") || !unit.is_program() || !instr.pipe || instr.pipe == PipeType::S ||
      instr.op->has(Trait::Synchronises) || !instr.results.empty() ||
      !unit.may_assume({Claim::Proceeds, &instr}) ||
      !std::ranges::all_of(instr.args, [&](const Value* arg) { return can_be_passed(unit, arg); }))
    return false;
  if (instr.callee == nullptr)
    return std::ranges::any_of(instr.args,
                               [](const Value* arg) { return arg != nullptr && arg->is(Kind::Tile); });
  const Code& program = *unit.subject.code;
  if (instr.callee->kind == FunctionKind::Threads) {
    return !std::ranges::find(program.steps, &instr, &Step::instr)->callee->polls &&
           !holds_any(instr.callee->body,
                      [](const Instr& inner) { return thread_op(inner) == ThreadOp::GridSync; });
  }
  // Lowered code does not keep the mask register, which a vector function may read.
  static const OpDef& set_mask = required_op("set_vec_mask");
  return !holds_any(program.function.body, [](const Instr& other) { return other.op == &set_mask; });
}

// Adds the offset in the frame and the contents of each word of its cell.
void pass(Lowering& l, Value* arg, Args& args) {
  Writer& w = l.w;
  const auto put = [&](size_t offset, Value* word) {
    args.insert(args.end(), {w(l.unit.subject.code->cell(*arg) + offset),
                             w.pure(kToBits, {word}, Type::scalar(DType::Int64))});
  };
  if (arg->is(Kind::Scalar)) return put(0, l.get(arg));
  if (arg->is(Kind::Integers)) {
    for (int64_t i = 0; i < cell_bytes(arg->type, 1) / 8; ++i) put(8 * i, l.item(arg, i));
  } else if (arg->is(Kind::Tile)) {
    constexpr size_t kOwn = offsetof(TileCell, own);
    static_assert(offsetof(Tile, declaration) == offsetof(Tile, mutexes) + 4);
    const TileWords tile = l.tile(arg);
    put(offsetof(TileCell, distance), w(0));
    put(kOwn + offsetof(Tile, address), tile.base + tile.offset);
    put(kOwn + offsetof(Tile, rows), tile.rows);
    put(kOwn + offsetof(Tile, cols), tile.cols);
    put(kOwn + offsetof(Tile, mutexes), w(int64_t{std::max(arg->declaration, 0)} << 32));
  } else {
    const Args words = l.contents(arg);
    const std::vector<size_t> offsets = pointer_words(*arg);
    for (size_t i = 0; i < words.size(); ++i) put(offsets[i], words[i]);
  }
}

}  // namespace

bool lower_command(Lowering& l, const Instr& instr) {
  if (!can_be_command(l.unit, instr)) return false;
  require_unlocked(l, instr, Claim::Proceeds);
  Args args{l.w.read(l.control_variable())};
  for (Value* arg : instr.args) {
    if (arg != nullptr && arg->type.has_cell()) pass(l, arg, args);
  }
  l.w.add(kCommand, std::move(args));
  l.unit.scratch_bytes = std::max(l.unit.scratch_bytes, round_up(std::ssize(l.unit.subject.code->image), 64));
  l.unit.has_commands = true;
  return true;
}

void stop_inlining_at_obstacles(Unit& unit) {
  if (unit.obstacles.empty() || !unit.is_program()) return;
  walk(unit.subject.code->function.body, [&](const Instr& call) {
    const Assumption inlines{Claim::Inlines, &call};
    if (call.callee == nullptr || call.callee->kind != FunctionKind::Registers || !unit.may_assume(inlines))
      return;
    const size_t removed = std::erase_if(unit.obstacles, [&](const Obstacle& obstacle) {
      const auto is_it = [&](const Instr& instr) { return &instr == obstacle.instr; };
      return (is_it(call) || holds_any(call.callee->body, is_it)) && can_be_command(unit, call);
    });
    if (removed > 0) unit.untestable.insert(inlines);
  });
}

}  // namespace pypto::opt
