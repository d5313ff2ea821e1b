// Loads and stores. Each tests its whole footprint against its tile's window, unless the test of a usual
// trip has. Whatever fails goes to the precompiled step, which knows the finer rules.
#include "jit/lanes.h"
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
  const Operand elements =
      e.binary("mul", body.values.scalar(instr.args[kElements]), i64(width(instr.args[kTile]->dtype())));
  return e.binary(
      "add", e.binary("add", body.tile_address(instr.args[kTile]), body.values.scalar(instr.args[kBytes])),
      elements);
}

// `bytes` bytes from an instruction's address.
class Footprint {
 public:
  Footprint(Body& body, const Instr& instr, const Operand& bytes, int64_t alignment)
      : body_(body),
        e_(body.e),
        instr_(instr),
        bytes_(bytes),
        alignment_(alignment),
        address_(address_of(body, instr)) {
    offset_ = e_.binary("sub", address_, field(offsetof(UbWindow, address), 0));
    end_ = e_.binary("add", offset_, bytes);
    // One test for an offset that is negative, huge or misaligned.
    is_sane_ = e_.compare("eq", e_.binary("and", offset_, i64(~(kUbBytes - alignment))), i64(0));
    memory_ = body.details->has_windows ? e_.load({Element::Pointer}, window(offsetof(UbWindow, memory)), 8)
                                        : body.ub;
  }

  Operand is_readable() { return e_.binary("and", is_sane_, e_.compare("sle", end_, readable())); }
  Operand pointer() { return e_.offset(memory_, offset_); }

  Operand pointer_for_reading() {
    const Operand fine = is_readable();
    if (const std::optional<Operand> usual = settled(fine)) return *usual;
    const Operand chosen = e_.variable({Element::Pointer});
    e_.store(pointer(), chosen);
    const Label done = body_.rehearse_unless(fine, instr_);
    e_.store(e_.offset(body_.ub, address_), chosen);
    e_.place(done);
    return e_.load({Element::Pointer}, chosen);
  }

  // `store(pointer)` may read the bytes, and leave some as they are. A window that has anything writable
  // has all its readable bytes writable.
  template <class Store>
  void update(const Store& store) {
    const Operand fine = e_.binary("and", is_readable(), is_writable());
    if (const std::optional<Operand> usual = settled(fine))
      return body_.trip.is_probing() ? void() : store(*usual);
    const Label done = body_.call_back_unless(fine, instr_);
    store(pointer());
    e_.place(done);
  }

  // Writes every byte, from what `make()` returns.
  template <class Make>
  void overwrite(const Make& make) {
    const Operand filled = readable();
    const Operand adjoins = e_.binary("and", is_sane_, e_.compare("sle", offset_, filled));
    const Operand fine = e_.binary("and", adjoins, is_writable());
    if (const std::optional<Operand> usual = settled(fine, writable()))
      return body_.trip.is_probing() ? void() : store_or_stream(make(), *usual);
    const Label done = body_.call_back_unless(fine, instr_);
    store_or_stream(make(), pointer());
    if (body_.details->has_windows)
      e_.store(e_.intrinsic("smax", {filled, end_}), window(offsetof(UbWindow, readable)), 8);
    e_.place(done);
  }

 private:
  // Its pointer, if the test of a usual trip sees to it that the access is `fine`.
  std::optional<Operand> settled(const Operand& fine,
                                 const std::optional<Operand>& fills_up_to = std::nullopt) {
    if (body_.trip.is_probing())
      body_.trip.settle({&instr_, pointer(), offset_, bytes_, alignment_, readable(), fills_up_to}, fine);
    return body_.trip.pointer(instr_);
  }

  void store_or_stream(const Operand& value, const Operand& target) {
    if (!value.is_vector() || alignment_ < kBlockBytes || !body_.may_stream_to(instr_.args[kTile]))
      return e_.store(value, target);
    e_.store_or_stream(value, target, e_.compare("ne", field(offsetof(UbWindow, is_streamed), 0), i64(0)),
                       kBlockBytes);
  }

  Operand window(int64_t member) { return e_.offset(body_.window(instr_.args[kTile]), member); }
  Operand field(int64_t member, int64_t for_all_of_ub) {
    return body_.details->has_windows ? e_.load({Element::I64}, window(member), 8) : i64(for_all_of_ub);
  }
  Operand readable() {
    const auto found = body_.trip.filled.find(instr_.args[kTile]);
    return body_.trip.is_probing() && found != body_.trip.filled.end()
               ? found->second
               : field(offsetof(UbWindow, readable), kUbBytes);
  }
  Operand writable() { return field(offsetof(UbWindow, writable), kUbBytes); }
  Operand is_writable() { return e_.compare("sle", end_, writable()); }

  Body& body_;
  Emitter& e_;
  const Instr& instr_;
  Operand bytes_;
  int64_t alignment_;
  Operand address_;
  Operand offset_;
  Operand end_;
  Operand is_sane_;
  Operand memory_;
};

bool read(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const auto pattern = static_cast<LoadPattern>(instr.args[kPattern]->integer);
  const int64_t unit = instr.args[kUnit]->integer;
  const int64_t bytes = footprint(pattern, unit);
  const Operand pointer = Footprint(body, instr, i64(bytes), alignment(pattern, unit)).pointer_for_reading();
  const Shape lanes = integer_lanes(unit);
  const auto load_units = [&] { return e.load({lanes.element, static_cast<int>(bytes / unit)}, pointer); };
  switch (pattern) {
    case LoadPattern::Whole:
    case LoadPattern::Unaligned:
      body.values.set(instr.results[0], Data{e.load(lane_shape(instr.results[0]->dtype()), pointer)});
      break;
    case LoadPattern::Broadcast:
      body.values.set(instr.results[0], Data{e.load({lanes.element}, pointer)});
      break;
    case LoadPattern::Unpack:
    case LoadPattern::Unpack4:
      body.values.set(
          instr.results[0],
          Data{e.resize(load_units(), integer_element(8 * unit * kRegisterBytes / bytes), false)});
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
  const Shape shape =
      pattern == StorePattern::Whole && unit == width(dtype) ? lane_shape(dtype) : integer_lanes(unit);
  Data data = body.values.data(instr.args[kData]);
  if (data.loose == DType::Fp32) data = {canonical_behind_test(data.number(DType::Fp32))};
  Operand lanes = data.as(shape);
  if (pattern == StorePattern::Whole) return lanes;
  if (pattern == StorePattern::First) return e.extract(lanes, i32(0));
  if (pattern != StorePattern::Interleave)
    return e.resize(lanes, integer_element(8 * footprint(pattern, unit) / shape.lanes), false);
  return e.shuffle(lanes, body.values.data(instr.args[kSecondData]).as(shape), interleaving(shape.lanes));
}

// The bytes belong to this core, so writing inactive lanes back is safe. Masked stores of narrow lanes are
// very slow before AVX-512.
void store_active(Emitter& e, const Operand& value, const Operand& pointer, const Operand& active) {
  e.store(e.select(active, value, e.load(value.shape, pointer)), pointer);
}

bool write(Body& body, const Instr& instr) {
  const auto pattern = static_cast<StorePattern>(instr.args[kPattern]->integer);
  const int64_t unit = instr.args[kUnit]->integer;
  Footprint bytes(body, instr, i64(footprint(pattern, unit)), alignment(pattern, unit));
  if (instr.args[kMask] == nullptr || body.values.mask(instr.args[kMask]).is_full(unit)) {
    bytes.overwrite([&] { return stored_units(body, instr, pattern, unit); });
  } else {
    bytes.update([&](const Operand& pointer) {
      store_active(body.e, stored_units(body, instr, pattern, unit), pointer,
                   body.values.mask(instr.args[kMask]).flags(unit));
    });
  }
  return true;
}

bool read_mask(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const auto dist = static_cast<LoadDist>(instr.args[kPattern]->integer);
  if (dist != LoadDist::NORM) return false;
  const Operand pointer = Footprint(body, instr, i64(kMaskBytes), kBlockBytes).pointer_for_reading();
  body.values.set(instr.results[0], Mask::of_bytes(e.load({Element::I8, kMaskBytes}, pointer)));
  return true;
}

Operand block_pitch(Body& body, const Instr& instr) {
  return body.e.binary("mul",
                       body.e.binary("and", body.values.scalar(instr.args[kAfterAddress]), i64(UINT16_MAX)),
                       i64(kBlockBytes));
}

Footprint all_blocks(Body& body, const Instr& instr, const Operand& pitch) {
  const Operand last = body.e.binary("mul", pitch, i64(StridedBlocks::kCount - 1));
  return {body, instr, body.e.binary("add", last, i64(kBlockBytes)), kBlockBytes};
}

bool read_blocks(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  if (!body.values.mask(instr.args[kAfterAddress + 1]).is_full(8)) return false;
  const Operand pitch = block_pitch(body, instr);
  Operand pointer = all_blocks(body, instr, pitch).pointer_for_reading();
  std::vector<Operand> blocks;
  for (int64_t block = 0; block < StridedBlocks::kCount; ++block, pointer = e.offset(pointer, pitch)) {
    blocks.push_back(e.load({Element::I32, kBlockBytes / 4}, pointer));
  }
  body.values.set(instr.results[0], Data{e.concatenate(std::move(blocks))});
  return true;
}

bool write_blocks(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Mask mask = body.values.mask(instr.args[kAfterAddress + 1]);
  const Operand pitch = block_pitch(body, instr);
  all_blocks(body, instr, pitch).update([&](Operand pointer) {
    const Operand lanes = body.values.data(instr.args[kData]).as(integer_lanes(4));
    const Operand words = e.bitcast(mask.bytes(), {Element::I32, StridedBlocks::kCount});
    for (int64_t block = 0; block < StridedBlocks::kCount; ++block, pointer = e.offset(pointer, pitch)) {
      const Operand value = e.shuffle(lanes, sequence(kBlockBytes / 4, block * kBlockBytes / 4));
      if (mask.is_full(8)) e.store(value, pointer);
      else store_active(e, value, pointer, e.compare("ne", e.extract(words, i32(block)), i32(0)));
    }
  });
  return true;
}

// The first `bytes` bytes of a register, as a mask of its lanes.
Operand leading_lanes(Body& body, const Value* bytes, int64_t width) {
  Emitter& e = body.e;
  const Operand end =
      e.intrinsic("smin", {e.intrinsic("smax", {body.values.scalar(bytes), i64(0)}), i64(kRegisterBytes)});
  return Mask::leading(end, width).flags(width);
}

bool write_leading(Body& body, const Instr& instr) {
  const Value* source = instr.args[kAfterAddress];
  const Value* count = instr.args[kAfterAddress + 1];
  const int64_t size = width(source->dtype());
  const auto lanes = [&] { return body.values.data(source).as(lane_shape(source->dtype())); };
  Footprint bytes(body, instr, i64(kRegisterBytes), size);
  if (count->is_constant() && count->integer == kRegisterBytes) {
    bytes.overwrite(lanes);
  } else {
    bytes.update([&](const Operand& pointer) {
      store_active(body.e, lanes(), pointer, leading_lanes(body, count, size));
    });
  }
  return true;
}

bool gather(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const IndexedLayout layout(instr.args[kElementBytes]->integer, instr.args[kIndices]->dtype());
  if (layout.element > 4) return false;
  const Shape slots = integer_lanes(layout.slot);
  const Operand active = body.values.mask(instr.args[kIndexedMask]).flags(layout.slot);
  const Operand indices = e.select(
      active, e.resize(body.values.data(instr.args[kIndices]).as(slots), Element::I32, false), i32(0));
  const Shape one{Element::I32};
  const Operand highest =
      e.resize(e.intrinsic("vector.reduce.umax", {indices.shape}, &one, {indices}), Element::I64, false);
  // Whole words, because CPUs gather nothing narrower.
  Footprint table(body, instr, e.binary("add", e.binary("mul", highest, i64(layout.element)), i64(4)),
                  kBlockBytes);

  // Both paths leave the result in its cell.
  const Value* result = instr.results[0];
  const Label done = body.call_back_unless(table.is_readable(), instr);
  const Operand pointers = e.offset(table.pointer(), e.binary("mul", indices, i32(layout.element)));
  const Operand words = e.masked_load(pointers, constant(active.shape, 1), constant(indices.shape, 0));
  const Operand elements =
      e.resize(e.resize(words, integer_element(8 * layout.element), false), slots.element, false);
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
