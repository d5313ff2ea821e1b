#include "jit/registers/usual_trip.h"

#include <algorithm>

#include "ir/control.h"
#include "jit/registers/body.h"
#include "ops/vf/memory/addresses.h"

namespace pypto::jit::registers {
namespace {

bool has_kind(std::span<Value* const> values, Kind kind) {
  return std::ranges::any_of(values, [&](const Value* value) { return value != nullptr && value->is(kind); });
}

bool makes_mask_from_scalars(const Instr& instr) {
  return has_kind(instr.results, Kind::Mask) && !has_kind(instr.args, Kind::Register) &&
         !has_kind(instr.args, Kind::Mask);
}

const Value* tile_of(const UsualTrip::Access& access) { return access.instr->args[vf::kTile]; }

}  // namespace

void UsualTrip::require(const Operand& condition) {
  condition_ = condition_ ? Emitter::current().binary("and", *condition_, condition) : condition;
}

void UsualTrip::settle(const Access& access, const Operand& is_fine) {
  require(is_fine);
  accesses_.push_back(access);
  Emitter& e = Emitter::current();
  if (access.writable)
    filled[tile_of(access)] =
        e.intrinsic("smax", {access.readable, e.binary("add", access.offset, access.bytes)});
}

void UsualTrip::probe(Body& body, const Instr& loop, const ValueSet& written) {
  const Values::Known before = body.values.known;
  progressions_ = std::make_unique<Progressions>(body.values, loop, written);
  is_probing_ = true;
  if (!follow(body, loop.regions[0], *progressions_) || !Target::enables("runs")) progressions_.reset();
  is_probing_ = false;
  body.values.known = before;
}

Operand UsualTrip::begin(Body& body) {
  const bool goes_further = progressions_ && count_further_trips(*progressions_);
  Operand further_trips = goes_further ? progressions_->further_trips() : i64(0);
  note_fills(body, further_trips);
  return further_trips;
}

// Returns whether it has seen all that the trip does to scalars and to UB.
bool UsualTrip::follow(Body& body, const Region& region, Progressions& progressions) {
  // A call-back that touches UB may move the windows.
  bool knows_windows = true;
  const auto meet = [&](const Instr& instr) {
    Met& met = met_.emplace_back(Met{&instr});
    for (const Value* arg : instr.args)
      met.terms.push_back(arg != nullptr && arg->is(Kind::Scalar) ? &progressions.term(arg) : nullptr);
  };
  for (const Instr* instr : region) {
    if (!instr->regions.empty() || instr->op == &kExit) return false;
    const OpDef& op = *instr->op;
    if (op.has(Trait::OnlyObserved)) continue;
    const std::span<Value* const> written = defined_by(*instr);
    if (op.has(Trait::MasksByCount) && !instr->args[0]->is_constant()) {
      require(body.e.compare("uge", lane_count(body.values.scalar(instr->args[0])), i64(full_count(*instr))));
      full_masks.insert(instr);
      meet(*instr);
    }
    if (has_kind(instr->args, Kind::Tile)) {
      meet(*instr);
      knows_windows = knows_windows && !op.has(Trait::Indexed) && body.emit_inline(*instr);
      if (knows_windows) continue;
    } else if (has_kind(written, Kind::Scalar) || op.has(Trait::Copies) || makes_mask_from_scalars(*instr)) {
      if (progressions.follow(*instr, [&] { return body.emit_inline(*instr); })) continue;
    }
    if (has_kind(written, Kind::Scalar)) return false;
    body.values.forget({written.begin(), written.end()});
  }
  return knows_windows;
}

// Lowers the count to the trips for which each condition still holds. False if some address or lane count
// does not move steadily.
bool UsualTrip::count_further_trips(Progressions& progressions) {
  for (const Met& met : met_) {
    if (!full_masks.contains(met.instr)) {
      if (!find_slope(*std::ranges::find(accesses_, met.instr, &Access::instr), met, progressions))
        return false;
      continue;
    }
    const std::optional<Operand> slope = progressions.slope(*met.terms[0]);
    if (!slope) return false;
    progressions.keep_within(lane_count(met.terms[0]->first), *slope, i64(full_count(*met.instr)),
                             i64(UINT32_MAX));
  }
  for (const Access& access : accesses_)
    progressions.keep_within(access.offset, access.slope, i64(0), highest_offset(access));
  return true;
}

bool UsualTrip::find_slope(Access& access, const Met& met, Progressions& progressions) {
  Emitter& e = Emitter::current();
  const auto varies = [](const Progressions::Term* term) { return term != nullptr && term->varies; };
  if (!access.bytes.is_constant() &&
      std::ranges::any_of(std::span(met.terms).subspan(vf::kAfterAddress), varies))
    return false;
  const std::optional<Operand> elements = progressions.slope(*met.terms[vf::kElements]);
  const std::optional<Operand> bytes = progressions.slope(*met.terms[vf::kBytes]);
  if (!elements || !bytes) return false;
  access.slope = e.binary("add", e.binary("mul", *elements, i64(width(tile_of(access)->dtype()))), *bytes);
  progressions.stop_unless(e.compare("eq", e.binary("and", access.slope, i64(access.alignment - 1)), i64(0)));
  return true;
}

Operand UsualTrip::highest_offset(const Access& access) const {
  Emitter& e = Emitter::current();
  if (!access.writable) return e.binary("sub", access.readable, access.bytes);
  // A store may go beyond what is readable if it always adjoins the one before it, of this trip or the last.
  const Access* previous = nullptr;
  for (const Access& other : accesses_) {
    if (&other == &access && previous != nullptr) break;
    if (other.writable && tile_of(other) == tile_of(access)) previous = &other;
  }
  Operand reach = e.binary("add", previous->offset, previous->bytes);
  const bool is_of_last_trip = previous >= &access;
  if (is_of_last_trip) reach = e.binary("sub", reach, access.slope);
  const Operand adjoins =
      e.binary("and", e.compare("eq", previous->slope, access.slope), e.compare("sle", access.offset, reach));
  const Operand last = e.binary("sub", *access.writable, access.bytes);
  return e.select(adjoins, last, e.intrinsic("smin", {last, access.readable}));
}

std::optional<Operand> UsualTrip::pointer(const Instr& access) const {
  const auto found = std::ranges::find(accesses_, &access, &Access::instr);
  if (found == accesses_.end()) return std::nullopt;
  Emitter& e = Emitter::current();
  return e.offset(found->pointer, e.binary("mul", index, found->slope));
}

void UsualTrip::note_fills(Body& body, const Operand& further_trips) const {
  Emitter& e = body.e;
  for (const Access& access : accesses_) {
    if (!access.writable || !body.details->has_windows) continue;
    const Operand moved = e.intrinsic("smax", {e.binary("mul", further_trips, access.slope), i64(0)});
    const Operand end = e.binary("add", e.binary("add", access.offset, access.bytes), moved);
    const Operand readable = e.offset(body.window(tile_of(access)), offsetof(UbWindow, readable));
    e.store(e.intrinsic("smax", {e.load({Element::I64}, readable, 8), end}), readable, 8);
  }
}

}  // namespace pypto::jit::registers
