#include "opt/passes.h"
#include "opt/writer.h"

namespace pypto::opt {

void assume_full_registers(Unit& unit) {
  Editor editor(unit);
  walk(unit.function.body, [&](Instr& instr) {
    if (instr.op != &kLaneCount || !unit.may_assume(about(instr, Claim::FullLanes))) return;
    Writer w = editor.before(instr);
    w.guard(w(instr.args[0]).is_between(instr.args[1], UINT32_MAX), Claim::FullLanes);
    replace_with(instr, instr.args[1]);
    unit.applied(instr, {"every register is full, so there is no code for a tail"});
  });
}

}  // namespace pypto::opt
