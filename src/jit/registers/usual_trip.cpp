#include "jit/registers/usual_trip.h"

#include <algorithm>

#include "ir/control.h"
#include "jit/registers/body.h"

namespace pypto::jit::registers {
namespace {

bool has_kind(std::span<Value* const> values, Kind kind) {
  return std::ranges::any_of(values, [&](const Value* value) { return value != nullptr && value->is(kind); });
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
    if (instr->op->has(Trait::OnlyObserved)) continue;
    const std::string_view name = instr->op->name;
    const std::span<Value* const> written = written_by(*instr);
    if (name == "vf.update_mask" && !instr->args[0]->is_constant()) {
      require(fills_mask(body, *instr));
      full_masks.insert(instr);
    }
    if (has_kind(instr->args, Kind::Tile)) {
      knows_windows = knows_windows && name != "vf.read.indexed" && body.emit_inline(*instr);
      if (knows_windows) continue;
    } else if (has_kind(written, Kind::Scalar) || name == "assign" || name == "copy" ||
               name == "vf.update_mask" || name == "vf.create_mask") {
      if (body.emit_inline(*instr)) continue;
    }
    if (has_kind(written, Kind::Scalar)) break;
    body.values.forget({written.begin(), written.end()});
  }
  is_probing_ = false;
  body.values.known = before;
}

}  // namespace pypto::jit::registers
