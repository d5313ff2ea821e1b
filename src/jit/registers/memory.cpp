// Loads and stores. Each tests its whole footprint with one comparison, on the scalar ports that a
// vector loop leaves idle; whatever fails it goes to the precompiled step, which knows the finer rules.
#include "jit/registers/body.h"
#include "machine/spaces.h"
#include "ops/vf/memory/indexed.h"
#include "ops/vf/memory/transfers.h"

namespace pypto::jit::registers {
namespace {

using namespace vf;

constexpr int64_t kUbBytes = info(MemorySpace::Vec).bytes;

Operand address_of(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Operand elements = e.binary("mul", body.values.scalar(instr.args[kElements]), i64(width(instr.args[kTile]->dtype())));
  return e.binary("add", e.binary("add", body.tile_address(instr.args[kTile]), body.values.scalar(instr.args[kBytes])), elements);
}

// Rotating moves the bits of a misaligned address to the top, so one comparison tests both.
Operand is_inside(Emitter& e, const Operand& address, int64_t bytes, int64_t alignment) {
  const Operand units = e.intrinsic("fshr", {address, address, i64(std::countr_zero(static_cast<uint64_t>(alignment)))});
  return e.compare("ule", units, i64((kUbBytes - bytes) / alignment));
}

Operand checked_pointer(Body& body, const Instr& instr, int64_t bytes, int64_t alignment) {
  const Operand address = address_of(body, instr);
  body.fault_unless(is_inside(body.e, address, bytes, alignment), instr);
  return body.e.offset(body.ub, address);
}

bool read(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const auto pattern = static_cast<LoadPattern>(instr.args[kPattern]->integer);
  const int64_t unit = instr.args[kUnit]->integer;
  const int64_t bytes = footprint(pattern, unit);
  const Operand pointer = checked_pointer(body, instr, bytes, alignment(pattern, unit));
  const Shape lanes = integer_lanes(unit);
  const auto load_units = [&] { return e.load({lanes.element, static_cast<int>(bytes / unit)}, pointer); };
  switch (pattern) {
    case LoadPattern::Whole:
    case LoadPattern::Unaligned: body.values.set(instr.results[0], Data{e.load(lane_shape(instr.results[0]->dtype()), pointer)}); break;
    case LoadPattern::Broadcast: body.values.set(instr.results[0], Data{e.load({lanes.element}, pointer)}); break;
    case LoadPattern::Unpack:
    case LoadPattern::Unpack4:
      body.values.set(instr.results[0], Data{e.resize(load_units(), integer_element(8 * unit * kRegisterBytes / bytes), false)});
      break;
    default:
      const Operand units = load_units();
      for (size_t part = 0; part < instr.results.size(); ++part) {
        std::vector<int64_t> sources = sequence(lanes.lanes, static_cast<int64_t>(part) * lanes.lanes);
        for (int64_t& lane : sources) lane = source_unit(pattern, unit, lane);
        body.values.set(instr.results[part], Data{e.shuffle(units, sources)});
      }
  }
  return true;
}

// What a store of every lane writes.
Operand stored_units(Body& body, const Instr& instr, StorePattern pattern, int64_t unit) {
  Emitter& e = body.e;
  const DType dtype = instr.args[kData]->dtype();
  const Shape shape = pattern == StorePattern::Whole && unit == width(dtype) ? lane_shape(dtype) : integer_lanes(unit);
  const Operand lanes = body.values.data(instr.args[kData]).as(shape);
  if (pattern == StorePattern::Whole) return lanes;
  if (pattern == StorePattern::First) return e.extract(lanes, i32(0));
  if (pattern != StorePattern::Interleave) return e.resize(lanes, integer_element(8 * footprint(pattern, unit) / shape.lanes), false);
  return e.shuffle(lanes, body.values.data(instr.args[kSecondData]).as(shape), interleaving(shape.lanes));
}

// UB belongs to one thread, so writing inactive lanes back is safe. Masked stores of narrow lanes are
// very slow before AVX-512.
void store_active(Emitter& e, const Operand& value, const Operand& pointer, const Operand& active) {
  e.store(e.select(active, value, e.load(value.shape, pointer)), pointer);
}

bool write(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const auto pattern = static_cast<StorePattern>(instr.args[kPattern]->integer);
  const int64_t unit = instr.args[kUnit]->integer;
  const int64_t bytes = footprint(pattern, unit);
  if (instr.args[kMask] == nullptr || body.values.mask(instr.args[kMask]).is_full(unit)) {
    const Operand pointer = checked_pointer(body, instr, bytes, alignment(pattern, unit));
    e.store(stored_units(body, instr, pattern, unit), pointer);
    return true;
  }
  const Operand address = address_of(body, instr);
  const Label done = body.call_back_unless(is_inside(e, address, bytes, alignment(pattern, unit)), instr);
  store_active(e, stored_units(body, instr, pattern, unit), e.offset(body.ub, address), body.values.mask(instr.args[kMask]).flags(unit));
  e.place(done);
  return true;
}

bool read_mask(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const auto dist = static_cast<LoadDist>(instr.args[kPattern]->integer);
  if (dist != LoadDist::NORM) return false;
  const Operand pointer = checked_pointer(body, instr, kMaskBytes, kBlockBytes);
  body.values.set(instr.results[0], Mask::of_bytes(e.load({Element::I8, kMaskBytes}, pointer)));
  return true;
}

// The distance between blocks, and whether all eight are inside UB.
std::pair<Operand, Operand> block_pitch(Body& body, const Instr& instr, const Operand& address) {
  Emitter& e = body.e;
  const Operand pitch = e.binary("mul", e.binary("and", body.values.scalar(instr.args[kAfterAddress]), i64(UINT16_MAX)), i64(kBlockBytes));
  const Operand last = e.binary("add", address, e.binary("mul", pitch, i64(StridedBlocks::kCount - 1)));
  return {pitch, e.binary("and", is_inside(e, address, kBlockBytes, kBlockBytes), is_inside(e, last, kBlockBytes, kBlockBytes))};
}

Operand block_pointer(Body& body, const Operand& address, const Operand& pitch, int64_t block) {
  return body.e.offset(body.ub, body.e.binary("add", address, body.e.binary("mul", pitch, i64(block))));
}

bool read_blocks(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  if (!body.values.mask(instr.args[kAfterAddress + 1]).is_full(8)) return false;
  const Operand address = address_of(body, instr);
  const auto [pitch, inside] = block_pitch(body, instr, address);
  body.fault_unless(inside, instr);
  std::vector<Operand> blocks;
  for (int64_t block = 0; block < StridedBlocks::kCount; ++block) {
    blocks.push_back(e.load({Element::I32, kBlockBytes / 4}, block_pointer(body, address, pitch, block)));
  }
  body.values.set(instr.results[0], Data{concatenated(std::move(blocks))});
  return true;
}

bool write_blocks(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Mask mask = body.values.mask(instr.args[kAfterAddress + 1]);
  const Operand lanes = body.values.data(instr.args[kData]).as(integer_lanes(4));
  const Operand address = address_of(body, instr);
  const auto [pitch, inside] = block_pitch(body, instr, address);
  const Label done = body.call_back_unless(inside, instr);
  const Operand words = e.bitcast(mask.bytes(), {Element::I32, StridedBlocks::kCount});
  for (int64_t block = 0; block < StridedBlocks::kCount; ++block) {
    const Operand value = e.shuffle(lanes, sequence(kBlockBytes / 4, block * kBlockBytes / 4));
    const Operand pointer = block_pointer(body, address, pitch, block);
    if (mask.is_full(8)) e.store(value, pointer);
    else store_active(e, value, pointer, e.compare("ne", e.extract(words, i32(block)), i32(0)));
  }
  e.place(done);
  return true;
}

// The first `bytes` bytes of a register, as a mask of its lanes.
Operand leading_lanes(Body& body, const Value* bytes, int64_t width) {
  Emitter& e = body.e;
  const Operand end = e.intrinsic("smin", {e.intrinsic("smax", {body.values.scalar(bytes), i64(0)}), i64(kRegisterBytes)});
  return Mask::leading(end, width).flags(width);
}

bool write_leading(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Value* source = instr.args[kAfterAddress];
  const int64_t size = width(source->dtype());
  const Operand lanes = body.values.data(source).as(lane_shape(source->dtype()));
  const Operand active = leading_lanes(body, instr.args[kAfterAddress + 1], size);
  const Operand address = address_of(body, instr);
  const Label done = body.call_back_unless(is_inside(e, address, kRegisterBytes, size), instr);
  store_active(e, lanes, e.offset(body.ub, address), active);
  e.place(done);
  return true;
}

bool gather(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const IndexedLayout layout(instr.args[kElementBytes]->integer, instr.args[kIndices]->dtype());
  if (layout.element > 4) return false;
  const Shape slots = integer_lanes(layout.slot);
  const Operand active = body.values.mask(instr.args[kIndexedMask]).flags(layout.slot);
  const Operand indices = e.select(active, e.resize(body.values.data(instr.args[kIndices]).as(slots), Element::I32, false), i32(0));
  const Operand address = address_of(body, instr);
  const Shape one{Element::I32};
  const Operand highest = e.resize(e.intrinsic("vector.reduce.umax", {indices.shape}, &one, {indices}), Element::I64, false);
  const Operand last = e.binary("add", address, e.binary("mul", highest, i64(layout.element)));
  const Operand inside = e.binary("and", is_inside(e, address, layout.element, kBlockBytes), is_inside(e, last, layout.element, 1));

  // Both paths leave the result in its cell.
  const Value* result = instr.results[0];
  const Label done = body.call_back_unless(inside, instr);
  // Whole words, which UB's slack allows, because CPUs gather nothing narrower.
  const Operand pointers = e.offset(e.offset(body.ub, address), e.binary("mul", indices, i32(layout.element)));
  const Operand words = e.masked_load(pointers, constant(active.shape, 1), constant(indices.shape, 0));
  const Operand elements = e.resize(e.resize(words, integer_element(8 * layout.element), false), slots.element, false);
  e.store(e.select(active, elements, constant(slots, 0)), body.values.cell(result));
  e.place(done);
  body.values.read_cell(result);
  return true;
}

const Inliners kInliners{
    {"vf.read", read},
    {"vf.write", write},
    {"vf.read.mask", read_mask},
    {"vf.read.blocks", read_blocks},
    {"vf.write.blocks", write_blocks},
    {"vf.write.leading", write_leading},
    {"vf.read.indexed", gather},
};

}  // namespace
}  // namespace pypto::jit::registers
