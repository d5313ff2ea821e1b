#include "machine/launch.h"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <thread>
#include <utility>

#include "machine/counting_listener.h"
#include "machine/deadlock.h"
#include "machine/float_environment.h"
#include "machine/schedule.h"
#include "machine/thread_pool.h"
#include "machine/unstarted.h"

namespace pypto {
namespace {

using Clock = std::chrono::steady_clock;
constexpr auto kHostInterval = std::chrono::milliseconds(20);

// Interpreted steps, for each step of a body, that take about as long as compiling it.
constexpr int64_t kWorkPerStepToCompile = 20'000;
constexpr int64_t kLeastWorkToCompile = 500'000;
constexpr int64_t kWorkToLookUp = 200'000;

// Blocks that have used up a turn hold memory, so only so many are alive at once: more than a chip has cores.
// As they may be polling for a later one, each round of turns in which none ends admits some more.
constexpr int64_t kSpinningBlocks = 128;
constexpr int64_t kSpinningBlocksPerRound = 32;
constexpr size_t kMaxPrintedBytesPerCore = size_t{64} << 20;

// Unwinds a thread whose launch has failed elsewhere.
struct Cancelled {};

bool is_worth_compiling(const Compilable& code) {
  return code.native.work.load(std::memory_order_relaxed) >=
         kLeastWorkToCompile + code.length() * kWorkPerStepToCompile;
}

bool is_worth_looking_up(const Compilable& code) {
  return !code.native.looked_up.load(std::memory_order_relaxed) &&
         code.native.work.load(std::memory_order_relaxed) >= kWorkToLookUp;
}

bool may_run_unheard(Listener* listener, const Compilable& compilable) {
  if (listener == nullptr) return true;
  const auto* code = dynamic_cast<const Code*>(&compilable);
  return code != nullptr &&
         (code->function.kind == FunctionKind::Registers && (!needs_steps(listener) || listener->checks()));
}

}  // namespace

class Launch::Scheduler {
 public:
  explicit Scheduler(Launch& launch)
      : launch_(launch), unstarted_(launch.options.blocks), unfinished_(launch.options.blocks) {}

  void run() {
    schedule_ = Schedule::of(launch_);
    start_order_ = {schedule_, launch_.options.blocks};
    const bool parallel = launch_.listener == nullptr || launch_.listener->is_thread_safe();
    threads_ = parallel ? std::min<int64_t>(launch_.options.threads, unfinished_) : 1;
    run_on_threads(
        static_cast<int>(threads_), [](void* self) { static_cast<Scheduler*>(self)->work(); }, this);
    if (failure_) std::rethrow_exception(failure_);
  }

  void wake() {
    const std::lock_guard lock(mutex_);
    ++epoch_;
    release_parked(false);
  }

  bool failed() const { return failed_.load(std::memory_order_relaxed); }
  bool on_host_thread() const { return std::this_thread::get_id() == host_thread_; }

  bool host_is_due() {
    const Clock::time_point now = Clock::now();
    if (next_host_poll_ == Clock::time_point{}) next_host_poll_ = now + kHostInterval;
    if (now < next_host_poll_) return false;
    next_host_poll_ = now + kHostInterval;
    return true;
  }

 private:
  struct Task {
    std::unique_ptr<Block> block;
    bool impatient = false;
  };

  void work() noexcept {
    const FloatEnvironment standard;
    try {
      while (take_turn()) launch_.poll();
    } catch (const Cancelled&) {
      return;
    } catch (...) {
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
      failed_ = true;
      changed_.notify_all();
    }
  }

  // False when there will be nothing more to do.
  bool take_turn() {
    std::unique_lock lock(mutex_);
    if (unfinished_ == 0 || failed()) return false;
    const bool starts = !unstarted_.empty() && std::ssize(ready_) < most_ready_;
    if (!starts && ready_.empty()) {
      if (running_ == 0) break_standstill();
      else idle(lock);
      return true;
    }
    Task task;
    const int64_t index = starts ? start_order_[take_unstarted()] : -1;
    if (!starts) {
      const auto next = ready_.begin() + Schedule::Order(schedule_, std::ssize(ready_))[0];
      task = std::move(*next);
      ready_.erase(next);
      if (++fruitless_turns_ >= most_ready_) {
        fruitless_turns_ = 0;
        most_ready_ += kSpinningBlocksPerRound;
      }
    }
    const uint64_t epoch = epoch_;
    ++running_;
    lock.unlock();
    const std::optional<uint64_t> before = progress_of(task);
    const Block::Outcome outcome = advance(task, index);
    lock.lock();
    --running_;
    moved_ |= outcome != Block::Outcome::Stuck || progress_of(task) != before;
    // It may be polling for a block that polls too, and that nobody else would wake.
    if (outcome == Block::Outcome::Spun) release_parked(false);
    if (outcome == Block::Outcome::Finished) {
      --unfinished_;
      fruitless_turns_ = 0;
    } else {
      const bool may_move = outcome == Block::Outcome::Spun || epoch != epoch_;
      (may_move ? ready_ : parked_).push_back({std::move(task.block)});
    }
    announce();
    return true;
  }

  int64_t take_unstarted() {
    const bool some_wait = !ready_.empty() || !parked_.empty();
    return some_wait ? unstarted_.take_lowest()
                     : unstarted_.take_for(pool_thread_number() % threads_, threads_);
  }

  static std::optional<uint64_t> progress_of(const Task& task) {
    if (!task.block) return std::nullopt;
    uint64_t progress = 0;
    for (const auto& core : task.block->cores) progress += core->progress();
    return progress;
  }

  Block::Outcome advance(Task& task, int64_t new_index) {
    Listener* listener = launch_.listener;
    if (!task.block) {
      task.block = std::make_unique<Block>(launch_, new_index);
      if (listener != nullptr) listener->block_began(*task.block);
    }
    try {
      const Block::Outcome outcome = task.block->run(task.impatient);
      if (outcome != Block::Outcome::Finished) return outcome;
    } catch (const Fault& fault) {
      if (listener != nullptr) listener->faulted(*task.block, fault.finding);
      throw;
    }
    if (listener != nullptr) listener->block_ended(*task.block);
    task.block.reset();
    return Block::Outcome::Finished;
  }

  void announce() {
    changes_.fetch_add(1, std::memory_order_relaxed);
    changed_.notify_all();
  }

  // Waking a sleeping thread takes longer than many a block, so look for a moment first.
  void idle(std::unique_lock<std::mutex>& lock) {
    const uint64_t seen = changes_.load(std::memory_order_relaxed);
    const auto has_changed = [&] { return changes_.load(std::memory_order_relaxed) != seen || failed(); };
    lock.unlock();
    spin_until(has_changed);
    lock.lock();
    changed_.wait_for(lock, kHostInterval, has_changed);
  }

  void release_parked(bool impatient) {
    for (Task& task : parked_) ready_.push_back({std::move(task.block), impatient});
    parked_.clear();
    announce();
  }

  // Every unfinished block is parked.
  void break_standstill() {
    std::vector<Block*> blocks;
    for (const Task& task : parked_) blocks.push_back(task.block.get());
    // Loops that poll GM are parked as well, and no write wakes them: they look once more.
    if (std::exchange(moved_, false)) {
      release_parked(false);
      return;
    }
    if (std::ranges::any_of(blocks, &Block::can_run_ahead)) {
      release_parked(true);
      return;
    }
    try {
      report_deadlock(blocks);
    } catch (...) {
      // Not sooner: finding the reasons runs the waiting commands once more, and their polls would cancel it.
      failed_ = true;
      throw;
    }
  }

  [[noreturn]] void report_deadlock(std::vector<Block*>& blocks) {
    std::ranges::sort(blocks, {}, &Block::index);
    const Finding deadlock = describe_deadlock(blocks);
    if (launch_.listener != nullptr) launch_.listener->faulted(*blocks.front(), deadlock);
    throw Fault(deadlock);
  }

  Launch& launch_;
  const std::thread::id host_thread_ = std::this_thread::get_id();
  Clock::time_point next_host_poll_;
  int64_t threads_ = 1;
  Schedule* schedule_ = nullptr;
  Schedule::Order start_order_{nullptr, 0};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<uint64_t> changes_{0};
  std::deque<Task> ready_;
  std::deque<Task> parked_;
  Unstarted unstarted_;
  int64_t running_ = 0;
  int64_t most_ready_ = kSpinningBlocks;
  int64_t fruitless_turns_ = 0;
  int64_t unfinished_;
  uint64_t epoch_ = 0;  // counts the changes that a parked block may be waiting for
  bool moved_ = false;  // anything, since the last standstill
  std::exception_ptr failure_;
  std::atomic<bool> failed_{false};
};

Launch::Launch(const Executable& executable, std::vector<Argument> arguments, const LaunchOptions& options,
               Host& host)
    : executable(executable),
      arguments(std::move(arguments)),
      options(options),
      listener(options.listener),
      host_(host),
      scheduler_(std::make_unique<Scheduler>(*this)) {}

Launch::~Launch() = default;

void Launch::run() {
  for (const auto& code : executable.codes()) {
    if (code->function.kind != FunctionKind::Program) compile_if_due(*code);
  }
  if (listener != nullptr) listener->launch_began(*this);
  try {
    scheduler_->run();
  } catch (...) {
    if (listener != nullptr) listener->launch_ended(*this, false);
    throw;
  }
  if (listener != nullptr) listener->launch_ended(*this, true);
}

int64_t Launch::core_count(Side side) const {
  if (executable.program(side) == nullptr) return 0;
  return options.blocks * (side == Side::Vector && executable.module().is_mixed() ? 2 : 1);
}

void Launch::wake() { scheduler_->wake(); }

void Launch::poll() {
  if (scheduler_->failed()) throw Cancelled{};
  if (!scheduler_->on_host_thread()) return;
  if (wants_compiling_.load(std::memory_order_relaxed)) compile_wanted();
  if (scheduler_->host_is_due()) host_.poll();
}

void Launch::compile_if_due(const Compilable& code) {
  if (!may_run_unheard(listener, code) || options.engine == Engine::Interpreter ||
      code.native.settled.load(std::memory_order_relaxed))
    return;
  const bool at_any_cost = options.engine == Engine::Jit || is_worth_compiling(code);
  if (at_any_cost || is_worth_looking_up(code)) host_.compile(code, !at_any_cost);
  if (native_entry(code) != nullptr) executable.has_machine_code = true;
}

void Launch::compile_wanted() {
  std::unique_lock lock(wanted_mutex_);
  wants_compiling_ = false;
  const std::vector<const Compilable*> wanted = std::exchange(wanted_, {});
  lock.unlock();
  for (const Compilable* code : wanted) compile_if_due(*code);
}

void* Launch::native_entry(const Compilable& code) {
  if (options.engine == Engine::Interpreter || !may_run_unheard(listener, code)) return nullptr;
  return code.native.entry.load(std::memory_order_acquire);
}

void Launch::interpreted(const Compilable& code, int64_t steps) {
  if (options.engine == Engine::Interpreter || code.native.settled.load(std::memory_order_relaxed)) return;
  code.native.work.fetch_add(steps, std::memory_order_relaxed);
  const bool is_due = options.engine == Engine::Jit || is_worth_compiling(code) || is_worth_looking_up(code);
  if (!is_due || !may_run_unheard(listener, code)) return;
  {
    const std::lock_guard lock(wanted_mutex_);
    if (std::ranges::count(wanted_, &code) == 0) wanted_.push_back(&code);
    wants_compiling_ = true;
  }
  poll();
}

void Launch::print(const Core& core, std::string_view text) {
  const std::lock_guard lock(shared_mutex);
  printed_.resize(std::max<size_t>(printed_.size(), core.id + 1));
  std::string& printed = printed_[core.id];
  if (printed.size() > kMaxPrintedBytesPerCore) return;
  printed += text;
  if (printed.size() > kMaxPrintedBytesPerCore)
    printed += cat({"\n[further output of ", core.name(), " was dropped]\n"});
}

std::string Launch::output() const { return join(printed_, ""); }

void Launch::add_warning(Finding finding) {
  const std::lock_guard lock(shared_mutex);
  const auto same_place = [&](const Finding& other) {
    return other.parties[0].location == finding.parties[0].location;
  };
  if (std::ranges::none_of(warnings, same_place)) warnings.push_back(std::move(finding));
}

}  // namespace pypto
