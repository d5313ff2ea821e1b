#include "check/lints.h"

#include "ir/op.h"


namespace pypto::check {
namespace {

void note_idle_slots(const Module& module, const Function& program, Findings& findings) {
  std::vector<const Instr*> uses_current(module.tiles.size());
  std::vector<bool> rotates(module.tiles.size());
  walk(program.body, [&](const Instr& instr) {
    if (instr.results.empty() || instr.args.empty() || instr.args[0] == nullptr) return;
    const Value& group = *instr.args[0];
    if (!group.is(Kind::Group) || group.declaration < 0 || group.type.count < 2) return;
    if (instr.op->name == "group.current") uses_current[group.declaration] = &instr;
    else rotates[group.declaration] = true;
  });
  for (size_t i = 0; i < module.tiles.size(); ++i) {
    if (uses_current[i] == nullptr || rotates[i]) continue;
    const TileDeclaration& group = module.tiles[i];
    findings.add({"unused-slot",
                  Severity::Note,
                  cat({"group `", group.name, "` has ", group.addresses.size(),
                       " slots but is only used through current(), so all but one are never used"}),
                  "take each new tile with next(), so that transfers overlap with computation",
                  {{uses_current[i]->location, "always the same slot"}, {group.location, "declared here"}}});
  }
}

}  // namespace

void lint(const Module& module, Findings& findings) {
  for (const Finding& remark : module.remarks) findings.add(remark);
  if (!findings.wants(Severity::Note)) return;
  for (const Function* function : module.functions()) {
 if (function->kind == FunctionKind::Program) note_idle_slots(module, *function, findings);
  }
}

}  // namespace pypto::check
