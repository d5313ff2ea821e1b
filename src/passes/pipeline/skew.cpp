// Rewrites each side's program by the plan. A stage with a delay of d keeps the last d tasks' values in
// a chain of variables, and runs on the oldest; extra steps after the loop empty the chain.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "ir/control.h"
#include "ir/operands.h"
#include "ops/scalar/arrays.h"
#include "ops/sync/cross_core.h"
#include "passes/passes.h"
#include "passes/pipeline/plan.h"

namespace pypto::pipeline {
namespace {

using cross_core::kSet;
using cross_core::kWait;

// The region that holds the instruction.
Region* region_of(Region& region, const Instr* wanted) {
  for (Instr* instr : region) {
    if (instr == wanted) return &region;
    for (Region& inner : instr->regions) {
      if (Region* found = region_of(inner, wanted)) return found;
    }
  }
  return nullptr;
}

void note_changes(const Instr& instr, std::unordered_set<const Value*>& changed) {
  for (const Value* value : defined_by(instr)) changed.insert(value);
  for (size_t i = 0; i < instr.args.size(); ++i) {
    const Value* arg = instr.args[i];
    if (arg != nullptr && arg->is(Kind::Record) && !is_array(arg) && is_written(use_of(instr, i)))
      changed.insert(arg);
  }
}

class Rewriter {
 public:
  Rewriter(Builder& builder, const Plan& plan, Function& program)
      : builder_(builder), plan_(plan), program_(program) {}

  void rewrite() {
    const auto first = std::ranges::find(plan_.stages, program_.side, &Stage::side);
    if (first == plan_.stages.end()) return;
    for (const Stage& stage : plan_.stages) stage_blocks_.insert(stage.block);
    note_task_values(*first->outermost);
    Region steps;
    for (size_t k = 0; k < plan_.stages.size(); ++k) {
      const Stage& stage = plan_.stages[k];
      if (stage.side != program_.side) continue;
      location_ = stage.block->location;
      Region& body = stage.block->regions[0];
      body.erase(body.begin());
      for (const GmBuffer& buffer : plan_.gm_buffers) move_to_slot(buffer, body);
      synchronise(k, body);
      if (stage.delay > 0) delay(body, stage.delay, steps);
      add_lagging_sets(k, body, steps);
    }
    location_ = first->loop->location;
    if (longest_delay_ > 0) {
      Instr* drain = make(kFor, {builder_.integer(0), builder_.integer(longest_delay_), builder_.integer(1)},
                          Type::scalar(DType::Int64));
      drain->regions = {steps};
      epilogue_.insert(epilogue_.begin(), drain);
    }
    if (plan_.preload > 0) finish_before_returning(*first->outermost);
    Region& home = *region_of(program_.body, first->outermost);
    home.insert(std::ranges::find(home, first->outermost), prologue_.begin(), prologue_.end());
    home.insert(std::ranges::find(home, first->outermost) + 1, epilogue_.begin(), epilogue_.end());
  }

 private:
  Instr* make(const OpDef& op, Args args, const std::optional<Type>& result = {}) {
    Instr* instr = builder_.module().new_instr(op, location_);
    instr->args = std::move(args);
    if (result) instr->results.push_back(builder_.module().new_value(*result, Role::Result, &program_));
    if (result) instr->results[0]->producer = instr;
    return instr;
  }

  // It starts each run of the loop with `initial`, if that is given.
  Value* variable(const Type& type, std::string name, Value* initial = nullptr) {
    Value* made = builder_.module().new_value(type, Role::Variable, &program_);
    made->name = std::move(name);
    if (initial != nullptr) prologue_.push_back(keep(made, initial));
    return made;
  }

  Instr* keep(Value* variable, Value* value) { return make(required_op("pipeline.keep"), {variable, value}); }

  Instr* event(std::string_view op, PipeType pipe, Value* id) {
    Instr* instr =
        make(required_op(op), {builder_.member(pipe), id, builder_.member(CrossCoreSyncMode::INTRA_BLOCK)});
    instr->pipe = pipe;
    return instr;
  }

  void add_event(Region& region, std::string_view op, PipeType pipe, const std::vector<int64_t>& ids) {
    if (ids.size() == 1) return region.push_back(event(op, pipe, builder_.integer(ids[0])));
    Value* list = builder_.module().new_value({.kind = Kind::Integers, .count = std::ssize(ids)},
                                              Role::Constant, nullptr);
    for (const int64_t id : ids) list->elements.push_back(builder_.integer(id));
    const Type integer = Type::scalar(DType::Int64);
    region.push_back(make(required_op("pipeline.rotate"),
                          {variable(integer, "turn", builder_.integer(0)), list}, integer));
    region.push_back(event(op, pipe, region.back()->results[0]));
  }

  void move_to_slot(const GmBuffer& buffer, Region& body) {
    Instr* slot = nullptr;
    walk(body, [&](Instr& instr) {
      // A stage that makes the buffer itself has only its first slot.
      if (&instr == buffer.view->producer)
        refuse(instr.location, {"a shared buffer cannot be made inside a stage"},
               {"make it before the loop"});
      for (Value*& arg : instr.args) {
        if (arg != buffer.view) continue;
        if (slot == nullptr) {
          Value* turn = variable(Type::scalar(DType::Int64), "turn", builder_.integer(0));
          slot = make(required_op("pipeline.slot"), {turn, buffer.view, builder_.integer(buffer.depth)},
                      arg->type);
          slot->results[0]->name = arg->name;
        }
        arg = slot->results[0];
      }
    });
    if (slot != nullptr) body.insert(body.begin(), slot);
  }

  void synchronise(size_t stage, Region& body) {
    Region waits;
    for (const Handshake& handshake : plan_.handshakes) {
      const bool sets = handshake.from.stage == stage;
      if (!sets && handshake.to.stage != stage) continue;
      const PipeType pipe = (sets ? handshake.from : handshake.to).pipe;
      if (!sets || handshake.lag == 0)
        add_event(sets ? body : waits, sets ? kSet : kWait, pipe, handshake.ids);
      // The lead is granted before the loop, and taken back after it.
      for (int64_t slot = 0; slot < handshake.lead; ++slot) {
        Value* id = builder_.integer(handshake.ids[slot % handshake.ids.size()]);
        (sets ? prologue_ : epilogue_).push_back(event(sets ? kSet : kWait, pipe, id));
      }
    }
    body.insert(body.begin(), waits.begin(), waits.end());
  }

  // A `return` leaves only the loop, and goes on to its target once the tasks in flight are done.
  void finish_before_returning(Instr& loop) {
    std::unordered_set<const Instr*> inside{&loop};
    std::vector<Instr*> returns;
    walk(loop.regions[0], [&](Instr& instr) {
      inside.insert(&instr);
      if (instr.op == &kExit && !inside.contains(instr.target)) returns.push_back(&instr);
    });
    for (Instr* exit : returns) {
      builder_.location = location_ = exit->location;
      builder_.remark(Severity::Warning, "portability",
                      {"on the device, a `return` from a pipelined loop may drop the tasks in flight"},
                      {"leave the loop with `break`, or shorten its range"});
      Value* has_returned = variable(Type::scalar(DType::Bool), "has_returned", builder_.boolean(false));
      Region& region = *region_of(loop.regions[0], exit);
      region.insert(std::ranges::find(region, exit), keep(has_returned, builder_.boolean(true)));
      Instr* onward = make(kExit, {});
      onward->target = std::exchange(exit->target, &loop);
      epilogue_.push_back(make(kIf, {has_returned}));
      epilogue_.back()->regions = {{onward}, {}};
    }
  }

  // Each is a stage of its own, so that the last tasks get their sets although none follows them.
  void add_lagging_sets(size_t stage, Region& body, Region& drain_steps) {
    for (const Handshake& handshake : plan_.handshakes) {
      if (handshake.from.stage != stage || handshake.lag == 0) continue;
      Region set;
      add_event(set, kSet, handshake.from.pipe, handshake.ids);
      delay(set, plan_.stages[stage].delay + handshake.lag, drain_steps);
      body.insert(body.end(), set.begin(), set.end());
    }
  }

  // What the loop's own statements change from task to task.
  void note_task_values(const Instr& instr) {
    static const OpDef& kNewRecord = required_op("record.new");
    if (stage_blocks_.contains(&instr)) return;
    if (instr.op == &kNewRecord)
      refuse(instr.location, {"a struct cannot be created inside a pipelined loop"},
             {"create it before the loop, and assign its fields inside"});
    note_changes(instr, task_values_);
    for (const Region& region : instr.regions) {
      for (const Instr* inner : region) note_task_values(*inner);
    }
  }

  void delay(Region& body, int64_t tasks, Region& drain_steps) {
    longest_delay_ = std::max(longest_delay_, tasks);
    Region enter;
    Region shift;
    const auto chain = [&](const Type& type, const std::string& name, Value* initial) {
      Args links;
      for (int64_t age = 0; age <= tasks; ++age) links.push_back(variable(type, name, initial));
      for (size_t age = links.size() - 1; age > 0; --age) shift.push_back(keep(links[age], links[age - 1]));
      return links;
    };
    std::unordered_map<Value*, Value*> oldest;
    walk(body, [&](Instr& instr) {
      for (Value*& arg : instr.args) {
        if (!task_values_.contains(arg)) continue;
        if (is_array(arg)) {
          refuse(instr.location,
                 {"the array `", arg->name, "` is made anew before this delayed stage has used it"},
                 {"make it before the loop, with an element for each task in flight"});
        }
        if (!oldest.contains(arg)) {
          const Args links = chain(arg->type, arg->name, nullptr);
          enter.push_back(keep(links.front(), arg));
          oldest[arg] = links.back();
          links.back()->declaration = arg->declaration;
        }
        arg = oldest[arg];
      }
    });
    const Args has_task = chain(Type::scalar(DType::Bool), "has_task", builder_.boolean(false));
    Instr* run = make(kIf, {has_task.back()});
    run->regions = {std::move(body), {}};
    shift.insert(shift.begin(), run);

    body = enter;
    body.push_back(keep(has_task.front(), builder_.boolean(true)));
    body.insert(body.end(), shift.begin(), shift.end());
    drain_steps.push_back(keep(has_task.front(), builder_.boolean(false)));
    std::unordered_map<const Instr*, Instr*> copies;
    for (const Instr* instr : shift) drain_steps.push_back(copy(*instr, copies));
  }

  // The copy works on the same values, which is sound because the two never run at once.
  Instr* copy(const Instr& original, std::unordered_map<const Instr*, Instr*>& copies) {
    Instr* made = copies[&original] = builder_.module().new_instr(*original.op, original.location);
    *made = original;
    if (made->target != nullptr) made->target = copies.at(made->target);
    for (Region& region : made->regions) {
      for (Instr*& inner : region) inner = copy(*inner, copies);
    }
    return made;
  }

  Builder& builder_;
  const Plan& plan_;
  Function& program_;
  LocationId location_{};
  std::unordered_set<const Instr*> stage_blocks_;
  std::unordered_set<const Value*> task_values_;
  int64_t longest_delay_ = 0;
  Region prologue_;
  Region epilogue_;
};

}  // namespace

void build_pipelines(Builder& builder, const std::vector<int64_t>& preloads) {
  Module& module = builder.module();
  std::vector<Plan> plans = find_stages(module, preloads);
  for (Plan& plan : plans) find_handshakes(module, plan);
  for (const Plan& plan : plans) {
    module.remarks.insert(module.remarks.end(), plan.remarks.begin(), plan.remarks.end());
    for (const Side side : {Side::Cube, Side::Vector}) {
      if (module.program(side) != nullptr) Rewriter(builder, plan, *module.program(side)).rewrite();
    }
  }
}

}  // namespace pypto::pipeline
