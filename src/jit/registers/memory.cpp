// Places, loads, stores and copies. The precondition has tested them all.
#include <algorithm>

#include "jit/lanes.h"
#include "jit/registers/body.h"
#include "machine/region_inputs.h"
#include "numeric/distributions.h"

namespace pypto::jit::registers {
namespace {

using namespace low;

constexpr int kBlocks = kRegisterBytes / kBlockBytes;

Operand integer(Body& body, const Instr& instr, size_t arg) {
  return instr.args[arg] != nullptr ? body.values.scalar(instr.args[arg]) : i64(0);
}

Operand as_pointer(Body& body, const Instr& instr) {
  return body.e.cast("inttoptr", integer(body, instr, 0), Element::Pointer);
}

template <size_t Base>
void place_in(Body& body, const Instr& instr) {
  body.values.set(instr.results[0],
                  Data{body.e.offset(body.input(Base, Element::Pointer), integer(body, instr, 0))});
}

Operand pointer_of(Body& body, const Instr& instr) {
  static_assert(int{AccessArg::Place} == int{RectArg::Place} &&
                int{AccessArg::Offset} == int{RectArg::Offset});
  return body.e.offset(integer(body, instr, AccessArg::Place), integer(body, instr, AccessArg::Offset));
}

bool is_whole(const Instr& access) {
  return access.args[AccessArg::Length] == access.args[AccessArg::Footprint];
}

// Where all of a read's footprint can be read. Only GM has no slack at its end.
Operand readable(Body& body, const Instr& read) {
  Emitter& e = body.e;
  Operand pointer = pointer_of(body, read);
  Value* place = read.args[AccessArg::Place];
  if (is_whole(read) || !is_in_gm(place)) return pointer;
  const Instr& storage = *root_of(place)->producer;
  const int64_t footprint = read.args[AccessArg::Footprint]->integer;
  const Operand length = integer(body, read, AccessArg::Length);
  const Operand end =
      e.offset(body.values.scalar(storage.results[0]), integer(body, storage, StorageArg::Bytes));
  const Operand fits =
      e.binary("and", e.compare("ne", length, i64(0)), e.compare("ule", e.offset(pointer, footprint), end));
  const Operand chosen = e.variable({Element::Pointer});
  const Label done = e.label();
  e.store(pointer, chosen);
  e.jump_if(fits, done, Emitter::Odds::Likely);
  const Operand copy = e.variable({Element::I8, static_cast<int>(footprint)});
  body.call(offsetof(RegionInputs, copy), {copy, i64(0), pointer, i64(0), i64(1), length, i64(0), i64(0)});
  e.store(copy, chosen);
  e.place(done);
  return e.load({Element::Pointer}, chosen);
}

// For each block: whether the mask has any of its bits.
Operand active_blocks(Body& body, const Value* mask) {
  if (mask == nullptr) return constant({Element::I1, kBlocks}, 1);
  return body.e.compare("ne", body.e.bitcast(body.values.mask(mask).bytes(), {Element::I32, kBlocks}),
                        i32(0));
}

void read_blocks(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Operand active = active_blocks(body, instr.args[AccessArg::Mask]);
  const Shape words{Element::I32, kBlockBytes / 4};
  Operand pointer = pointer_of(body, instr);
  std::vector<Operand> blocks;
  for (int block = 0; block < kBlocks;
       ++block, pointer = e.offset(pointer, integer(body, instr, AccessArg::Stride)))
    blocks.push_back(e.select(e.extract(active, i32(block)), e.load(words, pointer), constant(words, 0)));
  body.values.set(instr.results[0], Data{e.concatenate(std::move(blocks))});
}

// Its bits are repeated or thinned out to fill a mask.
Mask read_mask(Emitter& e, const Instr& instr, const Operand& pointer) {
  const auto count = static_cast<int>(instr.args[AccessArg::Footprint]->integer);
  const Operand bytes = e.load({Element::I8, count}, pointer);
  if (count == kMaskBytes) return Mask::of_bytes(bytes);
  return count < kMaskBytes ? Mask::repeated(bytes, kMaskBytes / count) : Mask::halved(bytes);
}

void read(Body& body, const Instr& instr) {
  if (instr.args[AccessArg::Stride] != nullptr) return read_blocks(body, instr);
  Emitter& e = body.e;
  const Value* result = instr.results[0];
  const Operand pointer = readable(body, instr);
  if (result->is(Kind::Mask)) return body.values.set(result, read_mask(e, instr, pointer));
  const Value* given = instr.args[AccessArg::Pattern];
  const auto pattern = given != nullptr ? static_cast<LoadPattern>(given->integer) : LoadPattern::Whole;
  if (pattern == LoadPattern::Whole || pattern == LoadPattern::Unaligned)
    return body.values.load(result, pointer);
  const int64_t unit = instr.args[AccessArg::Unit]->integer;
  const Element element = integer_element(8 * unit);
  if (pattern == LoadPattern::Broadcast) return body.values.set(result, Data{e.load({element}, pointer)});
  const int64_t bytes = footprint(pattern, unit);
  const Operand units = e.load({element, static_cast<int>(bytes / unit)}, pointer);
  if (pattern == LoadPattern::Unpack || pattern == LoadPattern::Unpack4) {
    const Element slot = integer_element(8 * unit * kRegisterBytes / bytes);
    return body.values.set(result, Data{.bits = e.resize(units, slot, false), .narrow = units});
  }
  const int lanes = result->type.count > 0 ? static_cast<int>(result->type.count) : integer_lanes(unit).lanes;
  for (size_t part = 0; part < instr.results.size(); ++part) {
    std::vector<int64_t> sources = sequence(lanes, static_cast<int64_t>(part) * lanes);
    for (int64_t& lane : sources) lane = source_unit(pattern, unit, lane);
    body.values.set(instr.results[part], Data{e.shuffle(units, sources)});
  }
}

// What a write of every lane would leave.
Operand written_units(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Value* source = instr.args[AccessArg::Data];
  if (source->is(Kind::Mask) && instr.args[AccessArg::Unit] != nullptr) {
    const Operand flags = body.values.mask(source).flags(instr.args[AccessArg::Unit]->integer);
    return e.bitcast(flags, {Element::I8, flags.lanes() / 8});
  }
  if (source->is(Kind::Mask) || source->dtype() == DType::Bool) return body.values.in_memory(source);
  Data data = body.values.data(source);
  if (data.loose == source->dtype() && body.blind_writes.contains(&instr)) data.loose.reset();
  else if (data.loose == DType::Fp32 && data.bits.is_vector())
    data = {canonical_behind_test(data.number(DType::Fp32))};
  if (instr.args[AccessArg::Pattern] == nullptr) return data.as(shape_of(*source));
  const auto pattern = static_cast<StorePattern>(instr.args[AccessArg::Pattern]->integer);
  const int64_t unit = instr.args[AccessArg::Unit]->integer;
  const Shape shape = pattern == StorePattern::Whole && unit == width(source->dtype()) ? shape_of(*source)
                                                                                       : integer_lanes(unit);
  Operand lanes = data.as(shape);
  if (pattern == StorePattern::Whole) return lanes;
  if (pattern == StorePattern::First) return e.extract(lanes, i32(0));
  if (pattern != StorePattern::Interleave)
    return e.resize(lanes, integer_element(8 * footprint(pattern, unit) / shape.lanes), false);
  return e.shuffle(lanes, body.values.data(instr.args[AccessArg::Second]).as(shape),
                   interleaving(shape.lanes));
}

// UB belongs to this core, so writing inactive lanes back is safe. Masked stores are very slow before
// AVX-512.
void store_active(Emitter& e, const Operand& value, const Operand& pointer, const Operand& active) {
  e.store(e.select(active, value, e.load(value.shape, pointer)), pointer);
}

struct Streaming {
  Operand is_on;
  int alignment;  // 0 if it never is
};

Streaming streaming_of(Body& body, const Instr& write) {
  const Value* streams = write.args[AccessArg::Streams];
  if (streams == nullptr || (!is_made_by(streams, kSelect) && !streams->is_constant())) return {i1(false), 0};
  return {body.e.compare("ne", body.values.scalar(streams), i64(0)),
          static_cast<int>((streams->is_constant() ? streams : field(streams, 1))->integer)};
}

void store(Emitter& e, const Operand& value, const Operand& pointer, const Streaming& streaming) {
  const bool is_too_short = std::max(value.lanes(), 1) * bits(value.element()) < 8 * streaming.alignment;
  if (streaming.alignment == 0 || is_too_short) e.store(value, pointer);
  else e.store_or_stream(value, pointer, streaming.is_on, streaming.alignment);
}

// A piece for each bit of the length. Rows tend to have one length, so the branches are predicted.
void store_leading(Emitter& e, const Operand& value, const Operand& pointer, const Operand& length,
                   const Streaming& streaming) {
  const Operand copy = e.variable(value.shape);
  e.store(value, copy, kBlockBytes);
  const int smallest = bits(value.element()) / 8;
  for (int piece = value.lanes() * smallest; piece >= smallest; piece /= 2) {
    const Label next = e.label();
    e.jump_if(e.compare("eq", e.binary("and", length, i64(piece)), i64(0)), next);
    const Operand done = e.binary("and", length, i64(-2 * piece));
    store(e, e.load({Element::I8, piece}, e.offset(copy, done)), e.offset(pointer, done), streaming);
    e.place(next);
  }
}

// LLVM then leaves out the work on the other lanes.
void store_known(Emitter& e, const Operand& value, const Operand& pointer, int64_t length,
                 const Streaming& streaming) {
  const int smallest = bits(value.element()) / 8;
  for (int piece = value.lanes() * smallest; piece >= smallest; piece /= 2) {
    const int64_t done = length & -2 * piece;
    if ((length & piece) != 0)
      store(e, e.shuffle(value, sequence(piece / smallest, done / smallest)), e.offset(pointer, done),
            streaming);
  }
}

void write_blocks(Body& body, const Instr& instr) {
  Emitter& e = body.e;
  const Operand active = active_blocks(body, instr.args[AccessArg::Mask]);
  const Operand words = body.values.data(instr.args[AccessArg::Data]).as(integer_lanes(4));
  Operand pointer = pointer_of(body, instr);
  for (int block = 0; block < kBlocks;
       ++block, pointer = e.offset(pointer, integer(body, instr, AccessArg::Stride)))
    store_active(e, e.shuffle(words, sequence(kBlockBytes / 4, block * kBlockBytes / 4)), pointer,
                 e.extract(active, i32(block)));
}

void write(Body& body, const Instr& instr) {
  if (instr.args[AccessArg::Stride] != nullptr) return write_blocks(body, instr);
  Emitter& e = body.e;
  const Operand value = written_units(body, instr);
  const Operand pointer = pointer_of(body, instr);
  if (const Value* mask = instr.args[AccessArg::Mask])
    return store_active(e, value, pointer,
                        body.values.mask(mask).flags(instr.args[AccessArg::Unit]->integer));
  const Streaming streaming = streaming_of(body, instr);
  const Value* length = instr.args[AccessArg::Length];
  if (is_whole(instr)) store(e, value, pointer, streaming);
  else if (length->is_constant()) store_known(e, value, pointer, length->integer, streaming);
  else store_leading(e, value, pointer, integer(body, instr, AccessArg::Length), streaming);
}

void transfer(Body& body, const Instr& instr) {
  const Instr& to = *instr.args[CopyArg::To]->producer;
  const Instr& from = *instr.args[CopyArg::From]->producer;
  std::vector<Operand> args{integer(body, instr, CopyArg::To),   integer(body, to, RectArg::Pitch),
                            integer(body, instr, CopyArg::From), integer(body, from, RectArg::Pitch),
                            integer(body, to, RectArg::Rows),    integer(body, to, RectArg::Bytes)};
  // So that a loop of copies polls for Ctrl-C often enough.
  body.call_backs.count_trip(i32(64));
  if (instr.args[CopyArg::Sum] != nullptr) {
    args.push_back(integer(body, instr, CopyArg::Sum));
    return body.call(offsetof(RegionInputs, add), args);
  }
  args.insert(args.end(), {body.e.resize(integer(body, to, RectArg::Streams), Element::I64, false),
                           integer(body, instr, CopyArg::Ahead)});
  body.call(offsetof(RegionInputs, copy), args);
}

void settle(Body& body, const Instr& instr) {
  const Instr& rect = *instr.args[0]->producer;
  body.call(
      offsetof(RegionInputs, settle),
      {body.e.call, integer(body, instr, 0), integer(body, rect, RectArg::Pitch),
       integer(body, rect, RectArg::Rows), integer(body, rect, RectArg::Bytes), i64(instr.args[1]->integer)});
}

const Printers kPrinters{
    {low::kTile, {place_in<offsetof(RegionInputs, ub)>}},
    {kScratch, {place_in<offsetof(RegionInputs, scratch)>}},
    {kStorage, {[](Body& body, const Instr& instr) {
       body.values.set(instr.results[0], Data{as_pointer(body, instr)});
     }}},
    {kRect, {[](Body& body, const Instr& instr) {
       body.values.set(instr.results[0], Data{pointer_of(body, instr)});
     }}},
    {kDefinition, {[](Body&, const Instr&) {}}},
    {kReadConstant,
     {[](Body& body, const Instr& instr) { body.values.load(instr.results[0], as_pointer(body, instr)); }}},
    {kPrefetch, {[](Body& body, const Instr& instr) { body.e.prefetch(as_pointer(body, instr), 2); }}},
    {kRead, {read}},
    {kWrite, {write}},
    {kCopy, {transfer}},
    {kSettle, {settle}},
};

}  // namespace
}  // namespace pypto::jit::registers
