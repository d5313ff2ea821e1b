#include <algorithm>

#include "ir/control.h"
#include "passes/pipeline/plan.h"

namespace pypto::pipeline {
namespace {

void collect(const Region& region, Side side, std::vector<Instr*>& around, std::vector<Stage>& stages) {
  static const OpDef& kStage = required_op("pipeline.stage");
  for (Instr* instr : region) {
    if (instr->op == &kStage) {
      stages.push_back({instr->args[0]->text,
                        instr->args[1]->integer,
                        side,
                        around.back(),
                        {around.begin(), around.end() - 1}});
    }
    around.push_back(instr);
    for (const Region& inner : instr->regions) collect(inner, side, around, stages);
    around.pop_back();
  }
}

void find_loop(Stage& stage) {
  const LocationId call = stage.block->location;
  const auto loop = std::find_if(stage.around.rbegin(), stage.around.rend(),
                                 [](const Instr* construct) { return is_loop(*construct); });
  if (loop == stage.around.rend())
    refuse(call, {"the stage `", stage.name, "` is not inside a loop"},
           {"call the stages from a pl.range loop"});
  if (std::any_of(stage.around.rbegin(), loop,
                  [](const Instr* construct) { return construct->op == &kIf; })) {
    refuse(call, {"the stage `", stage.name, "` is under a run-time `if`"},
           {"every task runs every stage: move the test inside the stage"});
  }
  stage.loop = *loop;
  if (stage.loop->op != &kFor || (stage.loop->args[2]->is_constant() && stage.loop->args[2]->integer <= 0)) {
    refuse(stage.loop->location, {"a pipelined loop must be a pl.range with a positive step"});
  }
}

// Each side has its own instructions and locations for the same source.
bool is_same_place(const Module& module, LocationId a, LocationId b) {
  if (a == LocationId::Unknown || b == LocationId::Unknown) return a == b;
  const Location& first = module.at(a);
  const Location& second = module.at(b);
  return first.line == second.line && first.column == second.column && first.file == second.file &&
         is_same_place(module, first.caller, second.caller);
}

// An outer loop that also holds another pipelined loop does not number this one's tasks.
Instr* outermost_loop(const Stage& stage, const std::vector<Stage>& all) {
  return *std::ranges::find_if(stage.around, [&](Instr* construct) {
    return construct == stage.loop ||
           (is_loop(*construct) && std::ranges::none_of(all, [&](const Stage& other) {
              return other.loop != stage.loop && std::ranges::count(other.around, construct) > 0;
            }));
  });
}

void set_delays(Plan& plan, int64_t preload) {
  plan.preload = preload;
  for (size_t k = 1; k < plan.stages.size(); ++k) {
    Stage& stage = plan.stages[k];
    const Stage& before = plan.stages[k - 1];
    if (stage.order == before.order) {
      refuse(stage.block->location, {"the stages `", before.name, "` and `", stage.name, "` share a section"},
             {"give each a `with` of its own"});
    }
    if (stage.side == before.side) {
      refuse(stage.block->location,
             {"the stages `", before.name, "` and `", stage.name, "` both run on ", stage.side, " cores"},
             {"stages alternate between Cube and Vector: merge the two"});
    }
    if (preload > 0) stage.delay = k == 1 ? 1 : plan.stages[k - 2].delay + preload;
  }
}

}  // namespace

void refuse(LocationId location, Text message, Text hint) {
  reject(Older::Syntax, Newer::InvalidOperation, message, hint, location);
}

std::vector<Plan> find_stages(const Module& module, const std::vector<int64_t>& preloads) {
  std::vector<Stage> stages;
  std::vector<Instr*> around;
  for (const Side side : {Side::Cube, Side::Vector}) {
    if (module.program(side) != nullptr) collect(module.program(side)->body, side, around, stages);
  }
  const LocationId kernel = module.functions().front()->location;
  if (stages.empty())
    refuse(kernel, {"the kernel has pipeline=, but calls no stage"},
           {"mark its helpers with @pl.pipeline.stage"});
  std::ranges::stable_sort(stages, {}, &Stage::order);
  std::ranges::for_each(stages, find_loop);

  std::vector<Plan> plans;
  for (Stage& stage : stages) {
    stage.outermost = outermost_loop(stage, stages);
    auto plan = std::ranges::find_if(plans, [&](const Plan& other) {
      return is_same_place(module, other.stages[0].loop->location, stage.loop->location);
    });
    (plan == plans.end() ? plans.emplace_back() : *plan).stages.push_back(stage);
  }
  if (preloads.size() != 1 && preloads.size() != plans.size()) {
    refuse(kernel, {"'preload' has ", preloads.size(), " entries, but the kernel has ", plans.size(),
                    " pipelined loops"});
  }
  for (size_t i = 0; i < plans.size(); ++i) set_delays(plans[i], preloads[preloads.size() == 1 ? 0 : i]);
  return plans;
}

}  // namespace pypto::pipeline
