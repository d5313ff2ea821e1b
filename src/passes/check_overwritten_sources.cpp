
#include "passes/passes.h"

namespace pypto {
namespace {

// The first of the commands that names the tile, if it reads it.
const Instr* first_reader(std::span<Instr* const> instrs, const Value* tile) {
  for (const Instr* instr : instrs) {
    if (!instr->regions.empty()) break;
    bool written = false;
    for (size_t i = 0; instr->pipe && instr->callee == nullptr && i < instr->args.size(); ++i) {
      const Use use = instr->args[i] == tile ? instr->op->params[i].use : Use::Ignores;
      if (use == Use::Writes) written = true;
      else if (use != Use::Ignores) return instr;
    }
    if (written || instr->callee != nullptr) break;
  }
  return nullptr;
}

void check(Builder& builder, Region& region, const OpDef* mark) {
  for (size_t i = 0; i < region.size(); ++i) {
    for (Region& inner : region[i]->regions) check(builder, inner, mark);
    if (region[i]->op != mark) continue;
    const Instr* reader = first_reader(std::span(region).subspan(i + 1), region[i]->args[0]);
    if (reader == nullptr) continue;
    builder.location = reader->location;
    builder.remark(
        Severity::Warning, "portability",
        {"this reads a tile that the multiply-add on line ", builder.module().at(region[i]->location).line,
         " overwrote; the newest toolchain may leave it unchanged"},
        {"write pl.mul and pl.add to say which is meant"});
  }
  std::erase_if(region, [&](const Instr* instr) { return instr->op == mark; });
}

}  // namespace

void check_overwritten_sources(Builder& builder) {
  Function* program = builder.module().vector_program;
  if (program != nullptr) check(builder, program->body, &required_op("tile.overwritten"));
}

}  // namespace pypto
