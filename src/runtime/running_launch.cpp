#include "runtime/running_launch.h"

#include <algorithm>
#include <utility>

#include "interp/native_threads.h"
#include "jit/translate.h"
#include "machine/counting_listener.h"
#include "machine/native.h"
#include "numeric/streaming.h"
#include "ops/sync/pipes.h"
#include "runtime/planner.h"
#include "runtime/services.h"
#include "support/switches.h"

namespace pypto {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using Way = RegionVisit::Way;

// What LLVM takes, and what the passes do.
constexpr Duration kLeastCompileCost = 20ms;
constexpr Duration kCompileCostPerLine = 45us;
constexpr Duration kLeastPlanCost = 2ms;
constexpr Duration kPlanCostPerInstruction = 20us;
constexpr Duration kCostPerSimtStep = 20ns;

// Another thread compiles, but it takes a core, and the process waits for it at exit. So only a short job
// starts early.
Duration work_to_compile(const MachineCode& code) { return std::max(code.cost / 10, code.cost / 2 - 200ms); }
Duration work_to_plan(int64_t length) { return kLeastPlanCost + length * kPlanCostPerInstruction; }

constexpr int64_t kCountedHits = 256;
// The first cores to be planned for may just be those with a tail.
constexpr int kPlansBeforeCutting = 2;
constexpr int kMaxPlans = 8;
// The passes run within the launch. They may take as long as the work so far, and this much.
constexpr Duration kLeastPatience = 250ms;
// Ctrl-C waits for them too.
constexpr Duration kMostPatience = 1500ms;

int64_t now() { return Duration(Clock::now().time_since_epoch()).count(); }

}  // namespace

MachineCode::MachineCode(std::string llvm_ir)
    : cost(kLeastCompileCost + std::ranges::count(llvm_ir, '\n') * kCompileCostPerLine),
      text(std::move(llvm_ir)) {}

RunningLaunch::RunningLaunch(const Executable& executable, std::vector<Argument> arguments,
                             const LaunchOptions& options, Host& host)
    : Launch(executable, std::move(arguments), options),
      host_(host),
      compiled_(CompiledKernel::of(executable)),
      may_compile_(options.engine != Engine::Interpreter && jit::is_available()) {}

void RunningLaunch::run() {
  if (listener != nullptr) listener->launch_began(*this);
  try {
    scheduler_.run(shortcut());
    serve_wanted();
  } catch (...) {
    if (listener != nullptr) listener->launch_ended(*this, false);
    throw;
  }
  if (listener != nullptr) listener->launch_ended(*this, true);
}

// A program that is compiled whole keeps nothing in its core, so one core can serve all of a thread's blocks.
Scheduler::Shortcut RunningLaunch::shortcut() {
  if (region_starts() == nullptr || executable.module().cube_program != nullptr) return {};
  if (const Step* start = lone_launch_of_threads(*executable.program(Side::Vector))) return series(*start);
  CompiledRegion* region = compiled_.partition().regions.front();
  if (region == nullptr || !region->subject.starts_program || !region->subject.ends_program ||
      region->versions().empty())
    return {};
  const auto run_on = [this, region](Core& core, int64_t block) {
    Exec x{.core = &core, .frame = core.frame(), .control = &core.control};
    core.block.late_zeroed(MemorySpace::Vec, 0).open(MemorySpace::Vec);
    RegionInputs inputs = inputs_for(*region, x);
    inputs.core = block;
    return run_compiled(*region, x, inputs);
  };
  if (std::ranges::none_of(region->versions(), &Version::has_commands)) return run_on;
  // A command asks its core who it is, and keeps state there.
  return
      [run_on](Core& host, int64_t block) { return run_on(*Block(host.launch, block).cores.front(), block); };
}

Scheduler::Shortcut RunningLaunch::series(const Step& start) {
  void* const entry = native_entry(*start.callee);
  if (entry == nullptr || !is_switched_on("block-series")) return {};
  const bool can = !start.callee->polls;
  if (!compiled_.threads(*start.callee).has_remark_on_series.exchange(true)) {
    const std::lock_guard lock(compiled_.mutex);
    compiled_.remarks.insert({start.instr->location, "block-series", can,
                              can ? "the program does nothing else, so blocks share the work of starting"
                                  : "a loop may be waiting for other threads"});
  }
  if (!can) return {};
  return [&start, entry](Core& host, int64_t block) {
    run_in_series(host, start, entry, block);
    return true;
  };
}

void RunningLaunch::poll() {
  scheduler_.stop_if_failed();
  if (std::this_thread::get_id() != host_thread_) return;
  serve_wanted();
  const Clock::time_point time = Clock::now();
  if (next_host_poll_ == Clock::time_point{}) next_host_poll_ = time + kPollInterval;
  if (time < next_host_poll_) return;
  next_host_poll_ = time + kPollInterval;
  host_.poll();
}

const Byte* RunningLaunch::region_starts() {
  return may_compile_ && listener == nullptr ? compiled_.partition().starts.data() : nullptr;
}

RegionVisit RunningLaunch::enter_region(Core& core, uint32_t pc) {
  Exec x{.core = &core, .frame = core.frame(), .control = &core.control};
  for (;;) {
    CompiledRegion* region = compiled_.partition().regions[pc];
    if (region == nullptr) return {};
    // Compiled code starts with nothing to wait for, and tells no watchpoint of its writes.
    if (core.has_queued_commands() || core.held_mutexes() != 0 || core.watchpoint != nullptr)
      return {Way::Interpreted, region->end};
    const RegionVisit visit = enter(*region, x);
    if (visit.way != Way::Interpreted || compiled_.partition().regions[pc] == region) return visit;
  }
}

RegionVisit RunningLaunch::enter_function(Exec& body) {
  if (!may_compile_ || (needs_steps(listener) && !listener->checks())) return {};
  return enter(compiled_.function(*body.caller->step->callee), body);
}

RegionVisit RunningLaunch::enter(CompiledRegion& region, Exec& x) {
  const bool is_cold = region.versions().empty() && options.engine != Engine::Jit &&
                       Duration(region.work.load(std::memory_order_relaxed)) < work_to_plan(region.length);
  if (!is_cold) {
    RegionInputs inputs = inputs_for(region, x);
    do {
      if (!run_compiled(region, x, inputs)) continue;
      const bool is_done = region.subject.ends_program || x.caller != nullptr;
      return {is_done ? Way::Skipped : Way::Replayed, region.end};
    } while (improve(region, x, inputs));
  }
  return {Way::Interpreted, region.end, &region, now()};
}

void RunningLaunch::leave_region(const RegionVisit& visit) {
  if (visit.region != nullptr)
    static_cast<CompiledRegion*>(visit.region)
        ->work.fetch_add(now() - visit.since, std::memory_order_relaxed);
}

RegionInputs RunningLaunch::inputs_for(const CompiledRegion& region, const Exec& x) {
  RegionInputs
      inputs;  // NOLINT(cppcoreguidelines-pro-type-member-init): most regions have no use for the flags
  inputs.frame = x.frame;
  inputs.arguments = arguments.data();
  inputs.ub = x.core->block.late_zeroed(MemorySpace::Vec, x.core->subblock).data();
  inputs.scratch = nullptr;
  inputs.core = x.core->index;
  inputs.blocks = options.blocks;
  inputs.subblock = x.core->subblock;
  inputs.least_streamed = least_streamed;
  provide_services(inputs);
  if (x.caller == nullptr && !region.subject.starts_program) count_raised_flags(*x.core, inputs.flags);
  return inputs;
}

bool RunningLaunch::run_compiled(CompiledRegion& region, Exec& x, RegionInputs& inputs) {
  Buffer& ub = x.core->block.late_zeroed(MemorySpace::Vec, x.core->subblock);
  for (const auto& version : region.versions()) {
    void* entry = version->code->entry.load(std::memory_order_acquire);
    if (entry == nullptr || version->control_word != x.control->word) continue;
    // It may have come since the shortcut looked.
    if (version->has_commands && inputs.core != x.core->index) continue;
    ub.zero(version->pages_exposed);
    // A page that is written in part still owes zeros, which no later code of this block will then need.
    ub.note_written(version->pages_written);
    // Commands use the core's scratch memory themselves.
    const AlignedBytes own_scratch =
        version->has_commands ? AlignedBytes(version->scratch_bytes) : AlignedBytes();
    if (version->scratch_bytes > 0)
      inputs.scratch = version->has_commands ? own_scratch.data() : x.core->scratch(version->scratch_bytes);
    NativeCall call(x);
    call.facts = &inputs;
    if (call.enter(entry, x.frame) == RegionInputs::kPreconditionFailed) continue;
    if (least_streamed != INT64_MAX) streaming_kernels().publish();
    if (!version->has_run.load(std::memory_order_relaxed)) version->has_run = true;
    if (region.hits.load(std::memory_order_relaxed) < kCountedHits) ++region.hits;
    x.core->tick();
    return true;
  }
  return false;
}

// Returns whether there may now be code that was not tried.
bool RunningLaunch::improve(CompiledRegion& region, Exec& x, RegionInputs inputs) {
  const bool is_eager = options.engine == Engine::Jit;
  const Duration work(region.work.load(std::memory_order_relaxed));
  const size_t known = region.versions().size();
  if (known > 0 && region.versions().back()->code->entry.load(std::memory_order_acquire) == nullptr) {
    const Version& pending = *region.versions().back();
    want(pending.code, work - pending.work_before, x.caller != nullptr);
    region.work_at_last_plan = work;
    return pending.code->entry.load(std::memory_order_acquire) != nullptr;
  }
  if (region.is_settled) return false;
  ++region.misses;
  if (!is_eager && work - region.work_at_last_plan.load() < work_to_plan(region.length)) return false;

  std::unique_lock lock(compiled_.mutex, std::defer_lock);
  if (is_eager) lock.lock();
  else if (!lock.try_lock()) return false;
  if (region.versions().size() > known || region.is_settled) return region.versions().size() > known;
  // Another thread may have delivered the code since it was last tried.
  if (known > 0 && !region.versions().back()->has_run && region.misses == 1) return true;
  // The first core is the least likely to be idle.
  if (region.plans == 0 && region.subject.starts_program && !is_eager) inputs.core = inputs.subblock = 0;
  const bool mostly_fails = region.misses > region.hits;
  const bool may_cut =
      x.caller != nullptr || (is_eager ? known == 0 : mostly_fails && region.plans >= kPlansBeforeCutting);
  const std::optional<Duration> patience =
      is_eager ? std::nullopt : std::optional(std::min(work + kLeastPatience, kMostPatience));
  if (!plan(compiled_, region, inputs, x.control->word, may_cut, patience)) {
    region.work_at_last_plan = work + *patience;
    return false;
  }
  if (++region.plans == kMaxPlans) region.is_settled = true;
  region.hits = region.misses = 0;
  region.work_at_last_plan = work;
  return region.versions().size() > known;
}

void* RunningLaunch::native_entry(const Code& code) {
  if (!may_compile_) return nullptr;
  const CompiledThreads& threads = compiled_.threads(code);
  const auto entry = [&] {
    return threads.is_translated && threads.code ? threads.code->entry.load(std::memory_order_acquire)
                                                 : nullptr;
  };
  if (options.engine == Engine::Jit && entry() == nullptr) interpreted(code, 0);
  return entry();
}

void RunningLaunch::interpreted(const Code& code, int64_t steps) {
  if (!may_compile_) return;
  CompiledThreads& threads = compiled_.threads(code);
  const Duration work(threads.work.fetch_add((steps * kCostPerSimtStep).count(), std::memory_order_relaxed));
  if (!threads.is_translated &&
      (options.engine == Engine::Jit || work >= work_to_plan(std::ssize(code.steps))))
    translate(code, threads);
  if (threads.is_translated && threads.code) want(threads.code, work, false);
}

void RunningLaunch::translate(const Code& code, CompiledThreads& threads) {
  const std::lock_guard lock(compiled_.mutex);
  if (threads.is_translated) return;
  if (auto translation = jit::translate_threads(code, compiled_.remarks)) {
    code.native_details = translation->details;
    threads.code = std::make_shared<MachineCode>(std::move(translation->text));
  }
  threads.is_translated = true;
}

// A vector function on its own is only a fallback, which a compiled program may make needless.
void RunningLaunch::want(const std::shared_ptr<MachineCode>& code, Duration work, bool is_fallback) {
  const bool is_eager = options.engine == Engine::Jit;
  if (code->entry.load(std::memory_order_acquire) != nullptr) return;
  Duration due = code->due.load(std::memory_order_relaxed);
  const Duration enough = work_to_compile(*code) * (is_fallback ? 5 : 1);
  const bool only_if_cached = !is_eager && work < enough;
  // The host is asked, and waits, each time that the work has doubled.
  const Duration next = only_if_cached ? std::min(2 * work, enough) : 2 * work;
  if (!is_eager && (work < due || !code->due.compare_exchange_strong(due, next))) return;
  {
    const std::lock_guard lock(wanted_mutex_);
    wanted_.push_back({code, work, only_if_cached});
    has_wanted_ = true;
  }
  scheduler_.wake();
  poll();
  while (is_eager && jit::is_available() && code->entry.load(std::memory_order_acquire) == nullptr) {
    std::this_thread::sleep_for(200us);
    poll();
  }
}

void RunningLaunch::serve_wanted() {
  if (!has_wanted_.load(std::memory_order_relaxed)) return;
  std::unique_lock lock(wanted_mutex_);
  has_wanted_ = false;
  const std::vector<Wanted> wanted = std::exchange(wanted_, {});
  lock.unlock();
  for (const auto& [code, work, only_if_cached] : wanted)
    host_.request(code, only_if_cached, options.engine == Engine::Jit ? std::nullopt : std::optional(work));
}

}  // namespace pypto
