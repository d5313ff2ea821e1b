#include "passes/passes.h"

namespace pypto {

void check_cross_core(Builder& builder) {
  const Module& module = builder.module();
  if (module.is_mixed()) return;
  const Side side = module.cube_program != nullptr ? Side::Cube : Side::Vector;
  const Side missing = side == Side::Cube ? Side::Vector : Side::Cube;
  const OpDef* set = &required_op("system.set_cross_core");
  const OpDef* wait = &required_op("system.wait_cross_core");
  walk(module.program(side)->body, [&](const Instr& instr) {
    if (instr.op != set && instr.op != wait) return;
    if (static_cast<CrossCoreSyncMode>(instr.args.back()->integer) != CrossCoreSyncMode::INTER_BLOCK) {
      reject(
          Older::None, Newer::InvalidOperation,
          {*instr.op, " needs a kernel with both kinds of core, but this one has only ", side, " sections"},
          {"add `with pl.section_", missing, "():`, even an empty one"}, instr.location);
    }
    builder.location = instr.location;
    builder.remark(
        Severity::Note, "portability",
        {"the vendor's toolchain refuses ", *instr.op, " in a kernel with only ", side, " sections"},
        {"use pl.system.sync_all"});
  });
}

}  // namespace pypto
