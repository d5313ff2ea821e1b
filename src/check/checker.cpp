#include "check/checker.h"

#include <algorithm>
#include <utility>

#include "check/code_plans.h"
#include "check/cures/sync_log.h"
#include "check/races/register_order.h"
#include "check/rules/bounds.h"
#include "check/rules/lints.h"
#include "check/rules/mask_widths.h"
#include "check/rules/overlaps.h"
#include "check/rules/phase_rules.h"
#include "check/rules/sync_rules.h"
#include "check/thread_footprint.h"
#include "check/undefined/undefined.h"
#include "check/undefined/unwritten_outputs.h"
#include "machine/launch.h"

namespace pypto::check {
namespace {

struct LaunchWatch {
  LaunchWatch(Launch& launch, Findings& findings, SyncLog& log, const Options& options, bool listens_alone,
              const CodePlans& plans, KnownGarbage& garbage)
      : context(launch, findings, log, options, listens_alone), marks(context, garbage), plans(plans) {}

  Context context;
  LaunchMarks marks;
  GridSignals signals;
  EventCounts events;
  Publications publications;
  StoredLines lines{context};
  const SharedSlots slots{context.module};
  const CodePlans& plans;
  bool counts_branches = false;  // for `Checker::companion`
  std::atomic<int64_t> observed_calls{0};
  std::atomic<int64_t> thread_visits{0};
};

struct BlockShared {
  Signals signals;
  BufferShadows shadows;
  BlockMarks marks;
  BlockValues values;
};

// Hands one core's events to each check.
class CoreWatch {
 public:
  CoreWatch(LaunchWatch& launch, BlockShared& block, Core& core)
      : launch_(launch),
        attention_(Attention::of(core)),
        ops_(launch.context.ops),
        pipes_(core, block.signals, launch.signals, launch.context.log.trace.get()),
        threads_(launch.context, pipes_, launch.publications),
        races_(launch.context, block.shadows, pipes_, threads_, launch.lines),
        registers_(launch.context, races_),
        undefined_(launch.context, launch.marks, block.marks, block.shadows, core,
                   launch.plans.at(&core.code).unassigned),
        rules_(launch.context),
        overlaps_(launch.context, launch.slots, block.values),
        phases_(launch.context),
        steps_(core.code.steps.data()),
        is_plain_(launch.plans.at(&core.code).is_plain.data()) {}

  void issued(const Exec& x) {
    pipes_.issued(x);
    undefined_.issued(x);
    if (x.op().has(Trait::Synchronises)) rules_.issued(x);
    else if (x.pipe != PipeType::V && x.pipe != PipeType::S) check_valid_shapes(x);
  }

  void began(const Exec& x) {
    if (x.step->callee != nullptr) return body_began(x);
    undefined_.began(x);
    if (mask_mismatches_ == nullptr) return;
    const MaskMismatch& mismatch = mask_mismatches_[x.step - x.caller->step->callee->steps.data()];
    if (mismatch.maker != nullptr) check_mask_width(launch_.context, x, mismatch);
  }

  void ended(const Exec& x) {
    if (x.caller == nullptr && x.step->kind == StepKind::Op && is_plain_[x.step - steps_] != 0 &&
        undefined_.is_idle())
      return;
    undefined_.ended(x);
    races_.step_ended();
    registers_.step_ended();
    overlaps_.ended(x);
    if (launch_.context.options.sanitizer && (x.pipe == PipeType::M || x.pipe == PipeType::FIX))
      phases_.ended(x);
    if (x.step->callee != nullptr) body_ended(x);
    else if (!x.op().has(Trait::Yields) && x.step->kind <= StepKind::Command) apply_ordering(x);
    else if (x.step->kind > StepKind::Command && launch_.context.log.is_for_cures) follow_control(x);
  }

  void accessing_tile(const Exec& x, const Access& access, const Byte* buffer) {
    const TileAccess place(launch_.context, x, access);
    undefined_.accessing_tile(x, place, buffer);
    overlaps_.accessing(x, place);
    if (x.lanes > 1) {
      if (access.is_atomic && launch_.context.has_fences) threads_.atomic(x, access, buffer);
      races_.accessing_tile(x, place, buffer);
      if (thread_footprint_) thread_footprint_->accessing(x, access);
    } else if (x.caller != nullptr) {
      if (access.use != Use::Reads) check_bounds(launch_.context, x, place);
      registers_.accessing(x, access, buffer);
    } else {
      check_bounds(launch_.context, x, place);
      races_.accessing_tile(x, place, buffer);
    }
  }

  void accessing_gm(const Exec& x, const Access& access, const Byte* buffer) {
    races_.release_gm();
    undefined_.accessing_gm(x, access, buffer);
    overlaps_.accessing_gm(access);
    if (x.lanes == 1) check_bounds(launch_.context, x, access);
    else if (access.is_atomic && launch_.context.has_fences) threads_.atomic(x, access, buffer);
    races_.accessing_gm(x, access, buffer);
    if (x.lanes > 1 && access.use == Use::Reads && !undefined_.may_have_garbage(access.owner) &&
        races_.ignores_loads(x, access))
      attention_.ignored_load = x.step;
  }

  void synchronised(const Exec& x, const SyncEvent& event) {
    if (event.family == SyncEvent::Family::Atomic && !is_informative(x, event)) return;
    if (x.lanes == 1) pipes_.synchronised(x, event);
    if (event.family == SyncEvent::Family::CrossCore) launch_.events.synchronised(x, event);
    if (runs_threads_ && x.pipe == PipeType::V) threads_.barrier(x);
  }

  void ran(const Exec& call, std::span<const StepCount> steps) {
    if (thread_footprint_) thread_footprint_->ran(call, steps);
  }

  void finished(const Core& core) {
    races_.core_ended();
    launch_.thread_visits += races_.thread_visits();
    rules_.core_ended(core);
    phases_.core_ended();
  }
  void interrupted() { races_.report_unexcused(); }
  void abandoned() { races_.abandon(); }
  void deadlocked() const { phases_.deadlocked(); }

 private:
  // A core learns nothing from an atomic whose result it drops.
  bool is_informative(const Exec& atomic, const SyncEvent& event) const {
    const auto& tickets = launch_.context.tickets;
    if (event.action == SyncEvent::Action::Acquire) return tickets.contains(&atomic.instr());
    return !tickets.empty() || !launch_.context.signalling.flag_polls.empty();
  }

  void body_began(const Exec& call) {
    if (runs_threads_) return;  // resumed after a pause
    const CodePlan& plan = launch_.plans.at(call.step->callee);
    if (skips(call, plan)) return;
    undefined_.body_began(call, plan.unassigned, !plan.mask_mismatches.empty());
    runs_threads_ = call.step->callee->function.kind == FunctionKind::Threads;
    ++launch_.observed_calls;
    if (runs_threads_) {
      attention_.ignored_load = nullptr;
      if (recording_into_ != nullptr) thread_footprint_.emplace(launch_.context, races_, plan.memo->inputs());
      races_.threads_began(call);
      return threads_.launch_began(call);
    }
    registers_.call_began(call, plan.register_steps, recording_into_ != nullptr ? &footprint_ : nullptr);
    if (!plan.mask_mismatches.empty()) mask_mismatches_ = plan.mask_mismatches.data();
  }

  // Reuses the footprint recorded for an identical call, or else prepares to record this one's.
  bool skips(const Exec& call, const CodePlan& plan) {
    const Context& context = launch_.context;
    if (!plan.memo || !context.listens_alone || context.options.notes || context.options.numerics)
      return false;
    // A fence of a later call could publish these threads' accesses.
    if (call.step->callee->lanes > 1 && context.has_fences) return false;
    plan.memo->make_key(key_, call);
    const CallFootprint* const known = plan.memo->find(key_);
    if (known == nullptr && plan.memo->has_room()) {
      recording_into_ = plan.memo.get();
      footprint_ = {};
      findings_before_ = context.findings.occurrences();
    }
    if (known == nullptr || (launch_.counts_branches && !known->took_every_way) ||
        !undefined_.anticipate(call, plan.memo->inputs(), *known))
      return false;
    for (const Visit& visit : known->visits) races_.accessed(call, visit.stamp, visit.ranges);
    overlaps_.accessed(call, *known);
    attention_.skips_call = true;
    return true;
  }

  void registers_ended(const Exec& call) {
    CallMemo* const memo = std::exchange(recording_into_, nullptr);
    // Races with other pipes are found afresh for every call, so they do not count here.
    const bool is_clean =
        launch_.context.findings.occurrences() == findings_before_ && !registers_.compared_values();
    registers_.call_ended(call);
    footprint_.may_make_garbage = undefined_.made_garbage();
    if (memo != nullptr && is_clean) memo->add(key_, footprint_);
  }

  void threads_ended() {
    runs_threads_ = false;
    threads_.launch_ended();
    CallMemo* const memo = std::exchange(recording_into_, nullptr);
    if (memo == nullptr) return;
    const bool is_clean =
        launch_.context.findings.occurrences() == findings_before_ && !undefined_.made_garbage();
    if (const auto footprint = is_clean ? thread_footprint_->finish() : std::nullopt)
      memo->add(key_, *footprint);
    thread_footprint_.reset();
  }

  void body_ended(const Exec& call) {
    if (call.status != Exec::Status::Done || std::exchange(attention_.skips_call, false)) return;
    undefined_.body_ended();
    mask_mismatches_ = nullptr;
    if (runs_threads_) threads_ended();
    else registers_ended(call);
  }

  void follow_control(const Exec& x) {
    if (x.caller == nullptr) pipes_.trace->stepped(x);
    else if (x.lanes == 1 && x.step->kind == StepKind::ForNext) registers_.trip_ended(x);
  }

  void apply_ordering(const Exec& x) {
    const OpDef* const op = &x.op();
    if (op == ops_.mem_bar) registers_.barrier(x);
    else if (op == ops_.fence || op == ops_.block_fence) threads_.fence(x, op == ops_.fence);
    else if (op == ops_.group_sync) threads_.group_sync(x);
    else if (op == ops_.dcci) races_.flush_scalar_cache(x);
    else if (op == ops_.store_shared || op == ops_.load_shared) races_.shared_scalars_accessed(x);
  }

  LaunchWatch& launch_;
  Attention& attention_;
  const KnownOps ops_;
  PipeOrder pipes_;
  ThreadOrder threads_;
  Races races_;
  RegisterOrder registers_;
  Undefined undefined_;
  SyncRules rules_;
  Overlaps overlaps_;
  PhaseRules phases_;
  const Step* const steps_;  // of the core's program
  const Byte* const is_plain_;
  const MaskMismatch* mask_mismatches_ = nullptr;  // of the running VF function, if it has any
  bool runs_threads_ = false;

  // Of the call in hand.
  std::string key_;
  CallMemo* recording_into_ = nullptr;
  CallFootprint footprint_;
  std::optional<ThreadFootprint> thread_footprint_;
  uint64_t findings_before_ = 0;
};

struct BlockWatch {
  BlockShared shared;
  std::vector<std::unique_ptr<CoreWatch>> cores;
};

class LaunchChecker final : public Checker {
 public:
  LaunchChecker(const Executable& executable, const Options& options, std::shared_ptr<KnownGarbage> garbage)
      : options_(options),
        plans_(plans_of(executable)),
        garbage_(std::move(garbage)),
        findings_(options.notes) {}

  std::vector<Finding> findings() const override { return findings_.sorted(); }
  SyncLog& sync_log() override { return log_; }
  int64_t finished_blocks() const override { return finished_blocks_; }
  Effort effort() const override { return effort_; }

  bool checks() const override { return true; }
  bool sanitizes() const override { return options_.sanitizer; }
  bool is_thread_safe() const override { return watch_ && watch_->context.is_parallel; }
  bool needs_steps() const override { return true; }
  bool knows(const Exec& /*call*/) override { return false; }
  void ran(const Exec& call, std::span<const StepCount> steps) override {
    if (companion != nullptr) companion->ran(call, steps);
    of(call).ran(call, steps);
  }

  void launch_began(Launch& launch) override {
    if (companion != nullptr) companion->launch_began(launch);
    log_.launch_began(launch, options_);
    const bool may_skip = launch.listener == this && !log_.is_for_cures;
    watch_ = std::make_unique<LaunchWatch>(launch, findings_, log_, options_, may_skip, *plans_, *garbage_);
    watch_->counts_branches = companion != nullptr;
    blocks_.resize(launch.options.blocks);
    cores_.resize(launch.options.blocks * launch.cores_per_block());
    lint(launch.executable.module(), findings_);
  }

  void launch_ended(Launch& launch, bool completed) override {
    if (companion != nullptr) companion->launch_ended(launch, completed);
    for (const auto& block : blocks_) {
      if (block) std::ranges::for_each(block->cores, &CoreWatch::interrupted);
    }
    watch_->lines.launch_ended();
    watch_->marks.gm.finish();
    if (completed) watch_->events.report_raised(findings_);
    if (completed && options_.numerics) report_unwritten_outputs(watch_->context);
    log_.launch_ended(findings_, completed);
    effort_ = {watch_->observed_calls, watch_->marks.replayed_steps, watch_->thread_visits};
    blocks_.clear();
    watch_.reset();
  }

  void block_began(Block& block) override {
    if (companion != nullptr) companion->block_began(block);
    BlockWatch& watch = *(blocks_[block.index] = std::make_unique<BlockWatch>());
    for (const auto& core : block.cores)
      cores_[core->id] =
          watch.cores.emplace_back(std::make_unique<CoreWatch>(*watch_, watch.shared, *core)).get();
  }

  void block_ended(Block& block) override {
    if (companion != nullptr) companion->block_ended(block);
    for (const auto& core : block.cores) cores_[core->id]->finished(*core);
    blocks_[block.index].reset();
    ++finished_blocks_;
  }

  void faulted(Block& block, const Finding& finding) override {
    for (const auto& core : block.cores) cores_[core->id]->abandoned();
    if (finding.code != "deadlock") return;
    for (const auto& core : block.cores) cores_[core->id]->deadlocked();
  }

  void issued(Exec& x) override {
    if (companion != nullptr) companion->issued(x);
    of(x).issued(x);
  }
  void began(Exec& x) override {
    if (companion != nullptr) companion->began(x);
    of(x).began(x);
  }
  void ended(Exec& x) override { of(x).ended(x); }
  Byte* accessing(Exec& x, const Access& access, Byte* buffer) override {
    if (access.space == MemorySpace::DDR) of(x).accessing_gm(x, access, buffer);
    else of(x).accessing_tile(x, access, buffer);
    return buffer;
  }
  void synchronised(Exec& x, const SyncEvent& event) override { of(x).synchronised(x, event); }
  void found(const Finding& finding) override { findings_.add(finding); }

 private:
  CoreWatch& of(const Exec& x) { return *cores_[x.core->id]; }

  const Options options_;
  const std::shared_ptr<const CodePlans> plans_;
  const std::shared_ptr<KnownGarbage> garbage_;
  Findings findings_;
  SyncLog log_;
  Effort effort_;
  std::unique_ptr<LaunchWatch> watch_;
  std::vector<std::unique_ptr<BlockWatch>> blocks_;
  std::vector<CoreWatch*> cores_;
  std::atomic<int64_t> finished_blocks_{0};
};

}  // namespace

std::unique_ptr<Checker> make_checker(const Executable& executable, const Options& options,
                                      std::shared_ptr<KnownGarbage> garbage) {
  return std::make_unique<LaunchChecker>(executable, options, std::move(garbage));
}

}  // namespace pypto::check
