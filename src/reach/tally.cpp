#include "reach/tally.h"

#include "ir/control.h"
#include "machine/launch.h"

namespace pypto::reach {
namespace {

struct Count {
  int64_t runs = 0;  // in lanes
  int64_t jumps = 0;
  int64_t warp_runs = 0;
};

struct Rotation {
  int64_t turns = 0;
  int64_t slot = -1;
  uint64_t seen = 0;
  bool came_round = false;

  void take(int64_t next) {
    const uint64_t bit = uint64_t{1} << (static_cast<uint64_t>(next) % 64);
    came_round |= next != slot && (seen & bit) != 0;
    seen |= bit;
    slot = next;
  }
};

// Whether a control step of one-lane code is about to go to its target.
bool will_jump(const Exec& x) {
  switch (x.step->kind) {
    case StepKind::Branch: return *x.cell(0) == 0;
    case StepKind::ForBegin: return !in_range(x.integer(0), x.integer(1), x.integer(2));
    case StepKind::ForNext: {
      int64_t counter = 0;
      return !__builtin_add_overflow(x.result_as<int64_t>(), x.integer(2), &counter) &&
             in_range(counter, x.integer(1), x.integer(2));
    }
    default: return true;
  }
}

// Whether it takes the next slot of a group, or one by a run-time index.
bool rotates(const Step& step) {
  if (step.arg_count == 0 || step.args[0] == nullptr || !step.args[0]->is(Kind::Group)) return false;
  const Instr& instr = *step.instr;
  if (instr.results.size() != 1 || !instr.results[0]->is(Kind::Tile)) return false;
  const Value& tile = *instr.results[0];
  return tile.declaration >= 0 && tile.slot < 0 && (step.arg_count > 1 || !instr.op->has(Trait::Pure));
}

// Gives the steps that only compute the counts of the control steps round them.
void fill_in(const Code& code, std::span<Count> counts) {
  std::vector<int64_t> arrivals(counts.size());
  for (size_t pc = 0; pc < counts.size(); ++pc) arrivals[code.steps[pc].target] += counts[pc].jumps;
  for (size_t pc = 1; pc < counts.size(); ++pc) {
    if (code.steps[pc].kind == StepKind::Op)
      counts[pc].runs = counts[pc - 1].runs - counts[pc - 1].jumps + arrivals[pc];
  }
}

// A `while` loop goes back to its test after every trip, also after the only one.
bool has_repeated(const Code& code, std::span<const Count> counts, size_t back_edge) {
  const Step& last = code.steps[back_edge];
  const Step* const test = std::find_if(&code.steps[last.target], &last, [&](const Step& step) {
    return step.kind == StepKind::Branch && step.instr->location == last.instr->location;
  });
  if (test == &last) return counts[back_edge].runs > 0;
  const Count& tests = counts[test - code.steps.data()];
  if (code.lanes == 1) return tests.jumps > 1;
  // More trips than entries. Threads that make no trip would hide another's second one, so warps count too.
  const Count& back = counts[back_edge];
  return tests.jumps > tests.runs - back.runs ||
         counts[test->target].warp_runs > tests.warp_runs - back.warp_runs;
}

unsigned events_at(const Code& code, std::span<const Count> counts, size_t pc) {
  const int64_t runs = counts[pc].runs;
  const int64_t jumps = counts[pc].jumps;
  const auto outcomes = [&](unsigned on_jump, unsigned otherwise) {
    return kRan | (jumps > 0 ? on_jump : 0) | (runs > jumps ? otherwise : 0);
  };
  if (runs <= 0) return 0;
  switch (code.steps[pc].kind) {
    case StepKind::Branch:
    case StepKind::ForBegin: return outcomes(kSkipped, kEntered);
    case StepKind::ForNext: return outcomes(kRepeated, kExhausted);
    case StepKind::Repeat: return kRan | kEntered | (has_repeated(code, counts, pc) ? kRepeated : 0);
    default: return kRan;
  }
}

}  // namespace

class Tally::Counter final : public CountingListener {
 public:
  explicit Counter(Tally& tally) : tally_(tally) {}

  bool is_thread_safe() const override { return true; }
  bool knows(const Exec& /*call*/) override { return false; }

  void launch_began(Launch& launch) override {
    cores_.resize(launch.options.blocks * launch.cores_per_block());
  }
  void launch_ended(Launch& /*launch*/, bool /*completed*/) override {
    for (auto& core : cores_) merge(core);
  }
  void block_began(Block& block) override {
    for (const auto& core : block.cores) {
      auto& counts = *(cores_[core->id] = std::make_unique<CoreCounts>());
      counts.steps.resize(tally_.steps_.size());
      counts.groups.resize(tally_.groups_.size());
      counts.program = &counts.steps[tally_.first_steps_.at(&core->code)];
    }
  }
  void block_ended(Block& block) override {
    for (const auto& core : block.cores) merge(cores_[core->id]);
  }

  void issued(Exec& x) override { ++cores_[x.core->id]->program[x.step - x.core->code.steps.data()].runs; }

  void began(Exec& x) override {
    const Step& step = *x.step;
    if (x.caller == nullptr) return program_step(x);
    if (step.kind == StepKind::Op || x.lanes > 1) return;
    Count& count = cores_[x.core->id]->body[&step - x.caller->step->callee->steps.data()];
    ++count.runs;
    count.jumps += will_jump(x) ? 1 : 0;
  }

  void ran(const Exec& call, std::span<const StepCount> steps) override {
    Count* counts = &cores_[call.core->id]->steps[tally_.first_steps_.at(call.step->callee)];
    for (const StepCount& step : steps) {
      counts->runs += step.active_lanes;
      counts->warp_runs += step.runs;
      counts++->jumps += step.jumping_lanes;
    }
  }

 private:
  struct CoreCounts {
    std::vector<Count> steps;
    std::vector<Rotation> groups;
    Count* program = nullptr;
    Count* body = nullptr;  // of the latest call
  };

  void program_step(const Exec& x) {
    CoreCounts& core = *cores_[x.core->id];
    const Step& step = *x.step;
    if (step.kind == StepKind::Command) {  // counted when it was issued
      if (step.callee != nullptr) call_began(core, *step.callee);
      return;
    }
    Count& count = core.program[&step - x.core->code.steps.data()];
    ++count.runs;
    if (step.kind != StepKind::Op) {
      count.jumps += will_jump(x) ? 1 : 0;
    } else if (step.shortcut == Shortcut::None && rotates(step)) {
      Rotation& group = core.groups[x.instr().results[0]->declaration];
      group.take(x.has(1) ? x.integer(1) : group.turns++ % x.type(0).count);
    }
  }

  void call_began(CoreCounts& core, const Code& callee) const {
    core.body = &core.steps[tally_.first_steps_.at(&callee)];
    if (callee.lanes == 1 && callee.steps[0].kind == StepKind::Op) ++core.body->runs;
  }

  void merge(std::unique_ptr<CoreCounts>& core) {
    if (!core) return;
    const std::lock_guard lock(tally_.mutex_);
    for (const auto& [code, first] : tally_.first_steps_) {
      const std::span counts(&core->steps[first], code->steps.size());
      if (code->function.kind == FunctionKind::Registers) fill_in(*code, counts);
      for (size_t pc = 0; pc < counts.size(); ++pc) tally_.steps_[first + pc] |= events_at(*code, counts, pc);
    }
    for (size_t i = 0; i < core->groups.size(); ++i) {
      const Rotation& group = core->groups[i];
      tally_.groups_[i] |= (group.seen != 0 ? kRan : 0) | (group.came_round ? kRepeated : 0);
    }
    core.reset();
  }

  Tally& tally_;
  std::vector<std::unique_ptr<CoreCounts>> cores_;
};

Tally::Tally(const Executable& executable)
    : executable_(executable), groups_(executable.module().tiles.size()) {
  for (const auto& code : executable.codes()) {
    first_steps_[code.get()] = steps_.size();
    steps_.resize(steps_.size() + code->steps.size());
  }
}

std::unique_ptr<CountingListener> Tally::listener() { return std::make_unique<Counter>(*this); }

std::vector<Entry> Tally::entries() const {
  const std::lock_guard lock(mutex_);
  std::vector<Entry> entries;
  for (const auto& code : executable_.codes()) {
    const uint8_t* events = &steps_[first_steps_.at(code.get())];
    for (const Step& step : std::span(code->steps).first(code->steps.size() - 1)) {
      const Subject control = is_loop(*step.instr) ? Subject::Loop : Subject::Instruction;
      entries.push_back(
          {step.kind == StepKind::Branch ? Subject::Branch : control, step.instr->location, *events++});
    }
  }
  for (size_t i = 0; i < groups_.size(); ++i) {
    if (groups_[i] != 0)
      entries.push_back({Subject::Group, executable_.module().tiles[i].location, groups_[i]});
  }
  return entries;
}

}  // namespace pypto::reach
