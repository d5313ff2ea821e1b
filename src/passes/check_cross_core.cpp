#include "ops/sync/cross_core.h"
#include "passes/passes.h"

namespace pypto {

void check_cross_core(Builder& builder) {
  const Module& module = builder.module();
  if (module.is_mixed()) return;
  const Side side = module.cube_program != nullptr ? Side::Cube : Side::Vector;
  const Side missing = side == Side::Cube ? Side::Vector : Side::Cube;
  walk(module.program(side)->body, [&](const Instr& instr) {
    if (!cross_core::is_event(instr)) return;
    if (static_cast<CrossCoreSyncMode>(instr.args[cross_core::kMode]->integer) !=
        CrossCoreSyncMode::INTER_BLOCK) {
      reject(
          Older::None, Newer::InvalidOperation,
          {*instr.op, " needs a kernel with both kinds of core, but this one has only ", side, " sections"},
          {"add `with pl.section_", missing, "():`, even an empty one"}, instr.location);
    }
    builder.location = instr.location;
    builder.remark(
        Severity::Warning, "portability",
        {"the vendor's toolchain refuses ", *instr.op, " in a kernel with only ", side, " sections"},
        {"use pl.system.sync_all"});
  });
}

}  // namespace pypto
