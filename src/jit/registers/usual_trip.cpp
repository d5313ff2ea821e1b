#include "jit/registers/usual_trip.h"

#include <algorithm>

#include "ir/control.h"
#include "jit/registers/body.h"

namespace pypto::jit::registers {
namespace {

bool has_kind(std::span<Value* const> values, Kind kind) {
  return std::ranges::any_of(values, [&](const Value* value) { return value != nullptr && value->is(kind); });
}

bool makes_mask_from_scalars(const Instr& instr) {
  return has_kind(instr.results, Kind::Mask) && !has_kind(instr.args, Kind::Register) &&
         !has_kind(instr.args, Kind::Mask);
}

}  // namespace

void UsualTrip::require(const Operand& condition) {
  condition_ = condition_ ? Emitter::current().binary("and", *condition_, condition) : condition;
}

void UsualTrip::probe(Body& body, const Region& region) {
  const Values::Known before = body.values.known;
  is_probing_ = true;
  // A call-back that touches UB may move the windows.
  bool knows_windows = true;
  for (const Instr* instr : region) {
    if (!instr->regions.empty() || instr->op == &kExit) break;
    const OpDef& op = *instr->op;
    if (op.has(Trait::OnlyObserved)) continue;
    const std::span<Value* const> written = written_by(*instr);
    if (op.has(Trait::MasksByCount) && !instr->args[0]->is_constant()) {
      require(fills_mask(body, *instr));
      full_masks.insert(instr);
    }
    if (has_kind(instr->args, Kind::Tile)) {
      knows_windows = knows_windows && !op.has(Trait::Indexed) && body.emit_inline(*instr);
      if (knows_windows) continue;
    } else if (has_kind(written, Kind::Scalar) || op.has(Trait::Copies) || makes_mask_from_scalars(*instr)) {
      if (body.emit_inline(*instr)) continue;
    }
    if (has_kind(written, Kind::Scalar)) break;
    body.values.forget({written.begin(), written.end()});
  }
  is_probing_ = false;
  body.values.known = before;
}

}  // namespace pypto::jit::registers
