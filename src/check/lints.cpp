#include "check/lints.h"

#include "ir/op.h"
#include "ops/memory/transfer.h"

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

void note_order_of_outer_axes(const Instr& instr, Findings& findings) {
  if (instr.op->name != "load.vec" && instr.op->name != "load.mat") return;
  const int64_t rank = instr.args[transfer::kTensor]->type.rank();
  const std::vector<Value*>& order = instr.args[transfer::kOrder]->elements;
  if (rank < 3 || order.size() != 2 || order[0]->integer != 1 || order[1]->integer != 0) return;
  findings.add({"suspicious",
                Severity::Note,
                cat({"order=[1, 0] names the first two of this tensor's ", rank, " axes"}),
                cat({"to transpose the last two, write order=[", rank - 1, ", ", rank - 2, "]"}),
                {{instr.location, ""}}});
}

}  // namespace

void lint(const Module& module, Findings& findings) {
  for (const Finding& remark : module.remarks) findings.add(remark);
  if (!findings.wants(Severity::Note)) return;
  for (const Function* function : module.functions()) {
    if (function->kind != FunctionKind::Program) continue;
    note_idle_slots(module, *function, findings);
    walk(function->body, [&](const Instr& instr) { note_order_of_outer_axes(instr, findings); });
  }
}

}  // namespace pypto::check
