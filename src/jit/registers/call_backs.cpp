// Instructions that run in precompiled code, at least where something is unusual.
#include <algorithm>

#include "jit/registers/body.h"
#include "jit/registers/indexing.h"
#include "machine/region_inputs.h"
#include "machine/spaces.h"
#include "ops/vf/memory/indexed.h"

namespace pypto::jit::registers {
namespace {

using namespace vf;

constexpr int64_t kUbBytes = info(MemorySpace::Vec).bytes;

// One of the original's operands.
Operand scalar(Body& body, const Instr& instr, size_t arg) {
  return body.values.scalar(instr.args[arg] != nullptr ? instr.args[arg] : instr.origin->args[arg]);
}

struct IndexedPlaces {
  Operand active;
  Operand indices;  // 0 where not active
  Operand start;    // in UB
  Operand bytes;    // from there to the end of the highest
  Operand table;    // the host's address of the start
};

// Jumps to `unusual` if an element lies outside UB.
IndexedPlaces find_places(Body& body, const Instr& instr, const IndexedLayout& layout, const Label& unusual) {
  Emitter& e = body.e;
  const Value& tile = *instr.origin->args[kTile];
  const Operand active = body.values.mask(instr.args[kIndexedMask]).flags(layout.slot);
  const Operand given = body.values.data(instr.args[kIndices]).as(integer_lanes(layout.slot));
  const Operand indices = e.select(active, given, constant(given.shape, 0));
  const Shape one{given.element()};
  const Operand highest =
      e.resize(e.intrinsic("vector.reduce.umax", {indices.shape}, &one, {indices}), Element::I64, false);
  const Operand bytes = e.binary("mul", e.binary("add", highest, i64(1)), i64(layout.element));

  const Operand address =
      e.load({Element::I64}, e.offset(body.cell(tile), offsetof(TileCell, own) + offsetof(Tile, address)), 8);
  const Operand start = e.binary("add", e.binary("add", address, scalar(body, instr, kBytes)),
                                 e.binary("mul", scalar(body, instr, kElements), i64(width(tile.dtype()))));
  // One test for an address that is negative, huge or misaligned.
  const Operand is_sane = e.compare("eq", e.binary("and", start, i64(~(kUbBytes - kBlockBytes))), i64(0));
  const Operand fits = e.compare("sle", e.binary("add", start, bytes), i64(kUbBytes));
  e.jump_if(e.invert(e.binary("and", is_sane, fits)), unusual, Emitter::Odds::Unlikely);
  // Through an integer, or LLVM would add the start to each index.
  const Operand table = e.binary("add", body.input(offsetof(RegionInputs, ub), Element::I64), start);
  return {active, indices, start, bytes, e.cast("inttoptr", table, Element::Pointer)};
}

void gather(Body& body, const Instr& instr, const IndexedLayout& layout, const IndexedPlaces& places) {
  Emitter& e = body.e;
  const Shape slots = integer_lanes(layout.slot);
  const Operand found = load_each(e, places.table, places.indices, integer_element(8 * layout.element));
  e.store(e.select(places.active, e.resize(found, slots.element, false), constant(slots, 0)),
          body.cell(*instr.origin->results[0]));
}

// Inactive lanes go to the slack after UB.
void scatter(Body& body, const Instr& instr, const IndexedLayout& layout, const IndexedPlaces& places) {
  Emitter& e = body.e;
  body.call(offsetof(RegionInputs, settle), {e.call, places.table, i64(0), i64(1), places.bytes, i64(1)});
  const Operand slack = e.binary("udiv", e.binary("sub", i64(kUbBytes), places.start), i64(layout.element));
  const Operand values = body.values.data(instr.args[kPayload]).as(integer_lanes(layout.slot));
  store_each(e, places.table,
             e.select(places.active, e.resize(places.indices, Element::I32, false),
                      e.resize(slack, Element::I32, false)),
             e.resize(values, integer_element(8 * layout.element), false));
}

// Makes the access and jumps to `done`, unless something is unusual.
template <auto Access>
void try_indexed(Body& body, const Instr& instr, const Label& done) {
  const Args& args = instr.origin->args;
  const IndexedLayout layout(args[kElementBytes]->integer, args[kIndices]->dtype());
  if (layout.element > 4) return;
  const Label unusual = body.e.label();
  Access(body, instr, layout, find_places(body, instr, layout, unusual));
  body.e.jump(done);
  body.e.place(unusual);
}

const OpTable<void (*)(Body&, const Instr&, const Label&)> kFastPaths{
    {"vf.read.indexed", try_indexed<gather>}, {"vf.write.indexed", try_indexed<scatter>}};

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
