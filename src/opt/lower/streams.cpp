// Unaligned stores. The device holds the last bytes of a stream back until it goes on or is flushed. Here
// they are written at once, under guards that nothing could tell.
#include <algorithm>

#include "ops/vf/memory/streams.h"
#include "ops/vf/memory/transfers.h"
#include "opt/lower/lowering.h"

namespace pypto::opt {
namespace {

using vf::Stream;

constexpr size_t kStream = vf::kAfterAddress;

Term held(Lowering& l, Value* stream) { return l.word(stream, offsetof(Stream, held)); }
Term end(Lowering& l, Value* stream) { return l.word(stream, offsetof(Stream, end)); }

// It is made for all the streams of a function, since precompiled code would not find their state in the
// frame.
void guard(Lowering& l, Term condition) { l.w.guard(condition, *l.streams.assumption); }

bool refuse(Lowering& l) { return l.refuse({"the bytes that an unaligned store holds back may matter"}); }

bool open(Lowering& l, const Instr& instr) {
  if (!l.streams.assumption) return refuse(l);
  l.set_word(instr.results[0], offsetof(Stream, end), l.w(0));
  guard(l, held(l, instr.results[0]).equals(0));
  return true;
}

Term added_bytes(Lowering& l, const Instr& instr) {
  return l.get(instr.args[kStream + 1]).max(0).min(kRegisterBytes);
}

bool extend(Lowering& l, const Instr& instr) {
  if (!l.streams.assumption) return refuse(l);
  Value* stream = instr.args[kStream];
  const Term offset = offset_in_tile(l, instr);
  const Term address = l.tile(instr.args[vf::kTile]).base + offset;
  const Term before = held(l, stream);
  const Term after = address + added_bytes(l, instr);
  guard(l, address.is_multiple_of(instr.args[kStream + 2]->integer));
  guard(l, before.equals(0) | end(l, stream).equals(address));
  l.set(instr.results[0], before);
  l.set_word(stream, offsetof(Stream, held), (after & (kBlockBytes - 1)).min(before + added_bytes(l, instr)));
  l.set_word(stream, offsetof(Stream, end), after);
  return true;
}

bool put(Lowering& l, const Instr& instr) {
  if (!l.streams.assumption) return refuse(l);
  Value* tile = instr.args[vf::kTile];
  const Term offset = offset_in_tile(l, instr);
  Value* data = l.get(instr.args[kStream + 3]);
  const bool is_mask = data->is(Kind::Mask);
  const Term length =
      l.w(l.w.pure(kLaneCount, {added_bytes(l, instr), l.w(kRegisterBytes)}, Type::scalar(DType::Int64)));
  guard_held_bytes(l, l.tile(tile).base, offset, length, instr.args[kStream]);
  Instr* write = l.w.add(kWrite, {l.place_of(tile), offset, length, l.w(kRegisterBytes)});
  write->args[AccessArg::Data] = data;
  if (is_mask) {
    const int64_t bytes = instr.args[kStream + 1]->integer;
    write->args[AccessArg::Length] = write->args[AccessArg::Footprint] = l.w(bytes);
    write->args[AccessArg::Unit] = l.w(kMaskBytes / bytes);
  }
  return true;
}

// The held bytes would go where the stream ended, whatever the tile.
bool close(Lowering& l, const Instr& instr) {
  if (!l.streams.assumption) return refuse(l);
  for (Value* result : instr.results) l.set(result, l.w(0));
  l.set_word(instr.args[kStream], offsetof(Stream, held), l.w(0));
  return true;
}

bool flush(Lowering& l, const Instr& /*instr*/) { return l.streams.assumption || refuse(l); }

const Rules kRules{
    {"vf.load_unalign_init", open}, {"vf.unalign_reg_for_store", open}, {"vf.stream.extend", extend},
    {"vf.write.stream", put},       {"vf.stream.close", close},         {"vf.write.held", flush},
};

bool is_stream(const Value* value) { return value != nullptr && value->is(Kind::State); }

}  // namespace

Streams find_streams(const Unit& unit, std::span<Instr* const> body) {
  static const OpDef& put = required_op("vf.write.stream");
  Streams streams;
  bool can_compile = true;
  walk(Region(body.begin(), body.end()), [&](const Instr& instr) {
    if (instr.op->has(Trait::OnlyObserved) ||
        (std::ranges::none_of(instr.args, is_stream) && std::ranges::none_of(instr.results, is_stream)))
      return;
    if (!streams.assumption) streams.assumption = {Claim::Streams, &instr};
    can_compile &= !instr.op->has(Trait::Copies) && unit.may_assume({Claim::Compiles, &instr});
    if (instr.op != &put) return;
    can_compile &= instr.args[kStream + 3]->is(Kind::Register) || instr.args[kStream + 1]->is_constant();
    if (std::ranges::count(streams.stored, instr.args[kStream]) == 0)
      streams.stored.push_back(instr.args[kStream]);
  });
  return can_compile && streams.assumption && unit.may_assume(*streams.assumption) ? streams : Streams{};
}

// Which side the access is on follows from its tile, so that the test is linear in its offset.
void guard_held_bytes(Lowering& l, Term base, Term offset, Term length, const Value* own) {
  for (Value* stream : l.streams.stored) {
    if (stream == own) continue;
    const Term start = base + offset;
    const Term is_apart =
        (base >= end(l, stream))
            .choose(start >= end(l, stream), start + length <= end(l, stream) - held(l, stream));
    guard(l, held(l, stream).equals(0) | is_apart);
  }
}

void guard_flushed(Lowering& l) {
  for (Value* stream : l.streams.stored) guard(l, held(l, stream).equals(0));
}

}  // namespace pypto::opt
