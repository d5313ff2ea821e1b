#include "debug/statements.h"

#include "ops/prelude.h"

namespace pypto::debug {
namespace {

void run_statement(Exec& /*x*/) {}

// What the function being built cannot read is left out.
void bind_statement(Call& call) {
  for (Value*& value : std::span(call.args).subspan(kFirstValue)) {
    const bool is_foreign = value->owner != nullptr && value->owner != &call.builder.function();
    if (is_foreign || !value->type.has_cell()) value = nullptr;
  }
}

constexpr OpDef kOps[] = {
    {.name = "debug.statement",
     .domain = Domain::Anywhere,
     .params = {integer("number").constant(), ignores("values", Takes::Anything).variadic()},
     .traits = Trait::Internal | Trait::OnlyObserved,
     .bind = bind_statement,
     .run = run_statement},
};

const OpFamily kFamily{"debug", "The debugger", kOps};

}  // namespace

bool is_statement(const Step& step) { return step.instr != nullptr && step.instr->op == &kOps[0]; }

// Each expansion of a function has a call site of its own, so that tells whose statement a mark is.
const Step* statement_at(const Code& code, const Step* from, LocationId place) {
  const LocationId call_site = code.module.at(place).caller;
  for (ptrdiff_t pc = from - code.steps.data(); pc >= 0; --pc) {
    const Step& step = code.steps[pc];
    if (is_statement(step) && code.module.at(step.instr->location).caller == call_site) return &step;
  }
  return nullptr;
}

std::vector<const Step*> loops_round(const Code& code, const Step* step) {
  std::vector<const Step*> loops;
  for (const Step* earlier = code.steps.data(); earlier < step; ++earlier) {
    if (earlier->kind == StepKind::ForBegin && &code.steps[earlier->target] > step) loops.push_back(earlier);
  }
  return loops;
}

int call_depth(const Module& module, LocationId place) {
  int depth = 0;
  while ((place = module.at(place).caller) != LocationId::Unknown) ++depth;
  return depth;
}

}  // namespace pypto::debug
