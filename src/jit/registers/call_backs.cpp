// Instructions that run in precompiled code, at least where something is unusual.
#include <algorithm>

#include "jit/registers/body.h"
#include "machine/region_inputs.h"
#include "machine/spaces.h"
#include "ops/vf/memory/indexed.h"

namespace pypto::jit::registers {
namespace {

using namespace vf;

// One of the original's operands.
Operand scalar(Body& body, const Instr& instr, size_t arg) {
  return body.values.scalar(instr.args[arg] != nullptr ? instr.args[arg] : instr.origin->args[arg]);
}

// Leaves its result in the cell and jumps to `done`, unless an index leaves UB.
void try_gather(Body& body, const Instr& instr, const Label& done) {
  Emitter& e = body.e;
  const Instr& gather = *instr.origin;
  const IndexedLayout layout(gather.args[kElementBytes]->integer, gather.args[kIndices]->dtype());
  if (layout.element > 4) return;
  const Shape slots = integer_lanes(layout.slot);
  const Operand active = body.values.mask(instr.args[kIndexedMask]).flags(layout.slot);
  const Operand indices = e.select(
      active, e.resize(body.values.data(instr.args[kIndices]).as(slots), Element::I32, false), i32(0));
  const Shape one{Element::I32};
  const Operand highest =
      e.resize(e.intrinsic("vector.reduce.umax", {indices.shape}, &one, {indices}), Element::I64, false);

  const Operand tile =
      e.offset(body.cell(*gather.args[kTile]), offsetof(TileCell, own) + offsetof(Tile, address));
  const Operand elements =
      e.binary("mul", scalar(body, instr, kElements), i64(width(gather.args[kTile]->dtype())));
  const Operand start = e.binary(
      "add", e.binary("add", e.load({Element::I64}, tile, 8), scalar(body, instr, kBytes)), elements);
  constexpr int64_t kUbBytes = info(MemorySpace::Vec).bytes;
  // One test for an address that is negative, huge or misaligned.
  const Operand is_sane = e.compare("eq", e.binary("and", start, i64(~(kUbBytes - kBlockBytes))), i64(0));
  const Operand last = e.binary("add", start, e.binary("mul", highest, i64(layout.element)));
  const Label unusual = e.label();
  e.jump_if(e.invert(e.binary("and", is_sane, e.compare("slt", last, i64(kUbBytes)))), unusual,
            Emitter::Odds::Unlikely);

  // Whole words, because CPUs gather nothing narrower.
  const Operand table = e.offset(body.input(offsetof(RegionInputs, ub), Element::Pointer), start);
  const Operand pointers = e.offset(table, e.binary("mul", indices, i32(layout.element)));
  const Operand words = e.masked_load(pointers, constant(active.shape, 1), constant(indices.shape, 0));
  const Operand gathered =
      e.resize(e.resize(words, integer_element(8 * layout.element), false), slots.element, false);
  e.store(e.select(active, gathered, constant(slots, 0)), body.cell(*gather.results[0]));
  e.jump(done);
  e.place(unusual);
}

const OpTable<void (*)(Body&, const Instr&, const Label&)> kFastPaths{{"vf.read.indexed", try_gather}};

// Of a function that is inlined into a program, and so has no frame. Scratch memory stands in for one.
void call_back_inlined(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Instr& original = *instr.origin;
  const std::vector<Step>& calls = body.code.steps;
  const auto call = std::ranges::find_if(calls, [&](const Step& step) {
    return step.callee != nullptr && &step.callee->function == original.results[0]->owner;
  });
  const Code& callee = *call->callee;
  const Operand frame = body.input(offsetof(RegionInputs, scratch), Element::Pointer);
  for (size_t i = 0; i < instr.args.size(); ++i) {
    const Value* operand = operand_of(original, i);
    if (operand == nullptr || !operand->type.has_cell()) continue;
    const uint32_t cell = callee.cell(*operand);
    e.store(instr.args[i] != nullptr ? body.values.in_memory(instr.args[i])
                                     : i64(load<int64_t>(callee.image.data() + cell)),
            e.offset(frame, cell));
  }
  const auto step = std::ranges::find(callee.steps, &original, &Step::instr);
  body.call(offsetof(RegionInputs, compute),
            {e.call, i64(call - calls.begin()), i64(step - callee.steps.begin()),
             i64(static_cast<int64_t>(body.control.word))});
  for (size_t i = 0; i < instr.results.size(); ++i)
    body.values.load(instr.results[i], e.offset(frame, callee.cell(*original.results[i])));
}

void call_back(Body& body, const Instr& instr) {
  if (body.code.function.kind == FunctionKind::Program) return call_back_inlined(body, instr);
  const Instr& original = *instr.origin;
  const Label done = body.e.label();
  if (const auto* fast_path = kFastPaths.find(*original.op)) (*fast_path)(body, instr, done);
  for (size_t i = 0; i < instr.args.size(); ++i) {
    if (instr.args[i] != nullptr)
      body.e.store(body.values.in_memory(instr.args[i]), body.cell(*operand_of(original, i)));
  }
  body.call_backs.run_step(original);
  body.e.place(done);
  auto result = instr.results.begin();
  for (const Value* value : defined_by(original)) {
    if (!value->is(Kind::State)) body.values.load(*result++, body.cell(*value));
  }
}

void command(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Operand frame = body.input(offsetof(RegionInputs, scratch), Element::Pointer);
  for (size_t i = 1; i < instr.args.size(); i += 2)
    e.store(body.values.scalar(instr.args[i + 1]), e.offset(frame, instr.args[i]->integer));
  const std::vector<Step>& steps = body.code.steps;
  const int64_t step = std::ranges::find(steps, instr.origin, &Step::instr) - steps.begin();
  const Operand run = body.input(offsetof(RegionInputs, command), Element::Pointer);
  body.call_backs.check(e.emit({Element::I32}, {"call i32 ", run.text, "(", e.call, ", ", i64(step), ", ",
                                                body.values.scalar(instr.args[0]), ")"}));
}

const Printers kPrinters{{low::kCallBack, {call_back}}, {low::kCommand, {command}}};

}  // namespace
}  // namespace pypto::jit::registers
