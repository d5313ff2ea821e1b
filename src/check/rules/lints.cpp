#include "check/rules/lints.h"

#include <algorithm>

#include "check/analysis.h"
#include "ir/control.h"

namespace pypto::check {
namespace {

void note_idle_slots(const Module& module, const Function& program, Findings& findings) {
  static const OpDef& kCurrent = required_op("group.current");
  std::vector<const Instr*> uses_current(module.tiles.size());
  std::vector<bool> rotates(module.tiles.size());
  walk(program.body, [&](const Instr& instr) {
    if (instr.results.empty() || instr.args.empty() || instr.args[0] == nullptr) return;
    const Value& group = *instr.args[0];
    if (!group.is(Kind::Group) || group.declaration < 0 || group.type.count < 2) return;
    if (instr.op == &kCurrent) uses_current[group.declaration] = &instr;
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

void note_build_failure(Findings& findings, LocationId location, Text what, const char* help,
                        uint64_t variant = 0) {
  findings.add({"portability",
                Severity::Note,
                cat({"some toolchains fail to build ", cat(what)}),
                help,
                {{location, ""}},
                1,
                variant});
}

// Whether order really rests on such a lock is not worked out.
void note_gaps_in_locking(const Module& module, const Function& program, Findings& findings) {
  static const OpDef& kFill = required_op("expands");
  const auto has_ids = [](const Value* tile) { return tile->type.mutex_count > 0; };
  walk(program.body, [&](const Instr& instr) {
    const char* gap = nullptr;
    if (instr.op == &kFill && instr.pipe == PipeType::MTE2 && has_ids(instr.args[0]))
      gap = "lock a fill of a Mat tile on V, not on MTE2";
    else if (instr.op->has(Trait::MovesTile) && has_ids(instr.args[0]) != has_ids(instr.args[1]))
      gap = "lock nothing for a move unless both tiles have mutex ids";
    if (gap == nullptr || !module.auto_mutex) return;
    findings.add({"portability",
                  Severity::Note,
                  cat({"older toolchains ", gap}),
                  "for those, order this call with flags",
                  {{instr.location, ""}}});
  });
}

// The vendor's toolchain writes these names into C++ as they are.
void note_clashing_names(const Function& function, Findings& findings) {
  constexpr std::array<std::string_view, 9> kTypes{"half",   "double",   "char", "short", "long",
                                                   "signed", "unsigned", "void", "auto"};
  constexpr std::array<std::string_view, 24> kFunctions{
      "fmod", "fma", "fabs", "fmax", "fmin", "exp", "exp2",  "log",  "log2",  "log10", "sqrt",  "rsqrt",
      "pow",  "sin", "cos",  "tan",  "tanh", "erf", "floor", "ceil", "round", "rint",  "trunc", "remainder"};
  for (const Value* parameter : function.parameters) {
    if (std::ranges::count(kTypes, parameter->name) != 0)
      note_build_failure(findings, function.location,
                         {"a parameter named like the C++ type `", parameter->name, "`"}, "rename it",
                         parameter->id + 1);
  }
  if (function.kind == FunctionKind::Threads && std::ranges::count(kFunctions, function.name) != 0)
    note_build_failure(findings, function.location,
                       {"a SIMT function named like the C function `", function.name, "`"}, "rename it");
}

void note_carried_masks(const Instr& loop, Findings& findings) {
  std::unordered_set<const Value*> read_first;
  std::unordered_set<const Value*> written;
  walk(loop.regions[0], [&](const Instr& instr) {
    for (size_t i = 0; i < operand_count(instr); ++i) {
      const Value* mask = operand_of(instr, i);
      if (mask == nullptr || !mask->is(Kind::Mask) || written.contains(mask)) continue;
      if (!is_output(instr, i)) {
        read_first.insert(mask);
        continue;
      }
      written.insert(mask);
      if (read_first.contains(mask))
        note_build_failure(findings, instr.location, {"a mask that is carried round a loop"},
                           "make it afresh in each trip");
    }
  });
}

void note_register_instructions(const Function& function, Findings& findings) {
  walk(function.body, [&](const Instr& instr) {
    if (instr.op == &kFor) note_carried_masks(instr, findings);
    if (instr.op->has(Trait::Indexed) && instr.args[0]->dtype() == DType::Int32)
      note_build_failure(findings, instr.location, {"a gather or a scatter of DT_INT32 data"},
                         "carry it in a DT_UINT32 tile");
  });
}

void warn_of_half_scalars(const Function& program, Findings& findings) {
  for (size_t index = 0; index < program.parameters.size(); ++index) {
    const Value& parameter = *program.parameters[index];
    const DType dtype = parameter.type.nominal;
    if (!parameter.is(Kind::Scalar) || (dtype != DType::Fp16 && dtype != DType::Bf16)) continue;
    findings.add({.code = "portability",
                  .severity = Severity::Warning,
                  .message = cat({"`", parameter.name, "` is a scalar of ", dtype,
                                  ", with which no toolchain can launch a kernel"}),
                  .help = "declare it pl.DT_FP32, and convert it in the kernel with pl.astype",
                  .parties = {{program.location, ""}},
                  .variant = index + 1});
  }
}

}  // namespace

void lint(const Module& module, Findings& findings) {
  for (const Finding& remark : module.remarks) findings.add(remark);
  warn_of_half_scalars(*module.functions().front(), findings);
  if (!findings.wants(Severity::Note)) return;
  for (const Function* function : module.functions()) {
    note_clashing_names(*function, findings);
    if (function->kind == FunctionKind::Registers) note_register_instructions(*function, findings);
    if (function->kind != FunctionKind::Program) continue;
    note_idle_slots(module, *function, findings);
    note_gaps_in_locking(module, *function, findings);
  }
}

}  // namespace pypto::check
