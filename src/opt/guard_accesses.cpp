// An access that leaves its tile is legal, so a tile that proves too small is widened: by a register, and
// then to all of UB. Beyond that the reference machine faults.
#include <algorithm>

#include "machine/spaces.h"
#include "ops/tile/formula.h"
#include "opt/geometry.h"
#include "opt/passes.h"

namespace pypto::opt {
namespace {

constexpr int64_t kUbBytes = info(MemorySpace::Vec).bytes;
// What a load of two registers spans.
constexpr int64_t kLongestOverhang = 2 * kRegisterBytes;

bool is_among(Value* address, std::span<Value* const> candidates, int depth = 0) {
  if (address->is_constant()) return std::ranges::count(candidates, address) > 0;
  if (depth > 3 || (!is_made_by(address, kPick) && !is_made_by(address, kSelect))) return false;
  return std::ranges::all_of(std::span(address->producer->args).subspan(1),
                             [&](Value* option) { return is_among(option, candidates, depth + 1); });
}

// Only `length` bytes must be in the tile, but all `checked` must be in UB.
void confine(Writer& w, Value*& tile, Value*& offset, Term length, Term checked) {
  Args args = tile->producer->args;
  const Term address = w(args[TileArg::Address]);
  if (address->is_constant()) args = {address, args[TileArg::Bytes], address};
  const std::span<Value* const> candidates = std::span(args).subspan(TileArg::Candidates);
  const bool is_inside = w.unit.may_assume(about(*w.like, Claim::InsideTile));
  const Assumption assumption = about(*w.like, is_inside ? Claim::InsideTile : Claim::NearTile);
  const int64_t bytes = args[TileArg::Bytes]->integer + (is_inside ? 0 : kRegisterBytes);
  const auto all_end_by = [&](int64_t end) {
    return std::ranges::all_of(
        candidates, [&](const Value* each) { return each->integer >= 0 && each->integer <= end - bytes; });
  };
  if (candidates.empty() || !all_end_by(kUbBytes) || !w.unit.may_assume(assumption)) {
    offset = address + offset;
    tile = w.place(kTile, {w(0), w(kUbBytes), w(0)});
    return w.guard(w(offset).is_between(0, w(kUbBytes) - checked), Claim::Compiles);
  }
  if (!is_among(address, candidates)) {
    Term is_candidate = w.boolean(false);
    for (Value* candidate : candidates) is_candidate = is_candidate | address.equals(candidate);
    w.guard(is_candidate, assumption);
  }
  w.guard(w(offset).is_between(0, w(bytes) - length), assumption);
  if (!all_end_by(kUbBytes - kLongestOverhang))
    w.guard(address + offset + checked <= kUbBytes, Claim::Compiles);
  args[TileArg::Bytes] = w(bytes);
  tile = w.place(kTile, std::move(args));
}

void confine_access(Writer& w, Instr& access) {
  const Term length = w(access.args[AccessArg::Length]);
  confine(w, access.args[AccessArg::Place], access.args[AccessArg::Offset], length,
          access.op == &kRead ? w(access.args[AccessArg::Footprint]) : length);
}

void confine_rect(Writer& w, Value*& rect, bool is_written) {
  Args args = rect->producer->args;
  if (is_written)
    w.guard((w(args[RectArg::Bytes]) <= args[RectArg::Pitch]) | w(args[RectArg::Rows]).equals(1),
            Claim::Compiles);
  confine(w, args[RectArg::Place], args[RectArg::Offset], extent_of(w, rect), extent_of(w, rect));
  rect = w.place(kRect, std::move(args));
}

// The reference machine reads a source first. A sweep can do without, if it only overwrites what it has just
// read.
void guard_overlap(Writer& w, const Instr& read, const Instr& write) {
  Value* source = read.args[ElementArg::Rect];
  Value* result = write.args[ElementArg::Rect];
  if (!may_overlap(source, result)) return;
  const DType from = read.results[0]->dtype();
  const DType to = write.args[ElementArg::Data]->dtype();
  const int64_t from_pitch = field(source, RectArg::Pitch)->integer;
  const int64_t to_pitch = field(result, RectArg::Pitch)->integer;
  const bool pairs =
      write.op == &kSweepStore && from != DType::Bool && to != DType::Bool &&
      static_cast<tiles::Spread>(read.args[ElementArg::Spread]->integer) == tiles::Spread::Element;
  const bool follows =
      width(to) == width(from) ? to_pitch == from_pitch : width(to) < width(from) && to_pitch <= from_pitch;
  const Term starts_alike = start_of(w, source).equals(start_of(w, result));
  w.guard(are_apart(w, source, result) | (starts_alike & w.boolean(pairs && follows)), Claim::Compiles);
}

void confine_sweep(Writer& w, const Instr& sweep) {
  const Region& body = sweep.regions[0];
  for (Instr* instr : body) {
    w.like = instr;
    if (place_read_by(*instr) != nullptr || place_written_by(*instr) != nullptr)
      confine_rect(w, instr->args[ElementArg::Rect], instr->op != &kSweepLoad);
  }
  for (const Instr* read : body) {
    if (read->op == &kSweepLoad) guard_overlap(w, *read, *body.back());
  }
}

}  // namespace

void guard_accesses(Unit& unit) {
  unit.has_guarded_accesses = true;
  Editor editor(unit);
  walk(unit.function.body, [&](Instr& instr) {
    const bool is_access =
        (instr.op == &kRead || instr.op == &kWrite) && is_in_ub(instr.args[AccessArg::Place]);
    if (!is_access && instr.op != &kSweep && instr.op != &kCopy) return;
    Writer w = editor.before(instr);
    if (is_access) return confine_access(w, instr);
    if (instr.op == &kSweep) return confine_sweep(w, instr);
    if (!is_in_ub(instr.args[CopyArg::To])) return confine_rect(w, instr.args[CopyArg::From], false);
    confine_rect(w, instr.args[CopyArg::To], true);
    instr.args[CopyArg::Defines] = w.place(kDefinition, {instr.args[CopyArg::To]});
  });
}

}  // namespace pypto::opt
