#include "runtime/scheduler.h"

#include <algorithm>
#include <utility>

#include "machine/deadlock.h"
#include "machine/float_environment.h"
#include "runtime/residency.h"

namespace pypto {
namespace {

// Blocks that have used up a turn hold memory, so only so many are alive at once: more than a chip has cores.
// As they may be polling for a later one, each round of turns in which none ends admits some more.
constexpr int64_t kSpinningBlocks = 128;
constexpr int64_t kSpinningBlocksPerRound = 32;

// While checking, no more blocks are alive than on the device, to see whether they would hang there. A wait
// that is not proved endless within so many rounds may still need the others.
constexpr int64_t kRoundsToProveStarvation = 256;

struct Cancelled {};

}  // namespace

Scheduler::Scheduler(Launch& launch)
    : launch_(launch),
      unstarted_(launch.options.blocks),
      most_ready_(kSpinningBlocks),
      unfinished_(launch.options.blocks),
      most_resident_(launch.options.blocks) {}

void Scheduler::stop_if_failed() const {
  if (failed()) throw Cancelled{};
}

void Scheduler::run(const Shortcut& shortcut) {
  schedule_ = Schedule::of(launch_);
  start_order_ = {schedule_, launch_.options.blocks};
  if (launch_.listener != nullptr && launch_.listener->checks()) most_resident_ = resident_blocks(launch_);
  const bool parallel = launch_.listener == nullptr || launch_.listener->is_thread_safe();
  threads_ = parallel ? std::min<int64_t>(launch_.options.threads, unfinished_) : 1;
  if (shortcut && schedule_ == nullptr && unfinished_ > 0) {
    Shares shares(unfinished_, threads_);
    run_in_parallel([&] { take_shortcuts(shortcut, shares); });
    std::ranges::sort(left_over_, std::greater());
    unstarted_ = Unstarted(0);
    unfinished_ = std::ssize(left_over_);
    if (unfinished_ == 0) return;
  }
  run_in_parallel([this] {
    while (take_turn()) launch_.poll();
  });
}

void Scheduler::run_in_parallel(const std::function<void()>& work) {
  run_on_threads(
      static_cast<int>(threads_), [&] { until_failure(work); },
      [this] { until_failure([this] { launch_.poll(); }); });
  if (failure_) std::rethrow_exception(failure_);
}

void Scheduler::wake() {
  const std::lock_guard lock(mutex_);
  ++epoch_;
  release_parked(false);
}

void Scheduler::until_failure(const std::function<void()>& work) noexcept {
  const FloatEnvironment standard;
  try {
    work();
  } catch (const Cancelled&) {
    return;
  } catch (...) {
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = std::current_exception();
    failed_ = true;
    changed_.notify_all();
  }
}

void Scheduler::take_shortcuts(const Shortcut& shortcut, Shares& shares) {
  Shares::Batch batch;
  const auto take = [&] { return shares.take_for(pool_thread_number(), batch); };
  std::optional<int64_t> block = take();
  if (!block) return;
  Block host(launch_, 0);
  while (block && shortcut(*host.cores.front(), *block)) block = take();
  if (!block) return;
  const std::lock_guard lock(mutex_);
  for (; block; block = take()) left_over_.push_back(*block);
}

// False when there will be nothing more to do.
bool Scheduler::take_turn() {
  std::unique_lock lock = locked(mutex_);
  if (unfinished_ == 0 || failed()) return false;
  const bool has_unstarted = !unstarted_.empty() || !left_over_.empty();
  const bool starts = has_unstarted && std::ssize(ready_) < most_ready_ && has_room();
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
    if (++turns_since_end_ > kRoundsToProveStarvation * most_resident_)
      most_resident_ = launch_.options.blocks;
  }
  const uint64_t epoch = epoch_;
  ++running_;
  lock.unlock();
  const std::optional<uint64_t> before = progress_of(task);
  const Block::Outcome outcome = advance(task, index);
  relock(lock);
  --running_;
  moved_ |= outcome != Block::Outcome::Stuck || progress_of(task) != before;
  // It may be polling for a block that polls too, and that nobody else would wake.
  if (outcome == Block::Outcome::Spun) release_parked(false);
  if (outcome == Block::Outcome::Finished) {
    --unfinished_;
    fruitless_turns_ = turns_since_end_ = 0;
  } else {
    const bool may_move = outcome == Block::Outcome::Spun || epoch != epoch_;
    (may_move ? ready_ : parked_).push_back({std::move(task.block)});
  }
  announce();
  return true;
}

bool Scheduler::has_room() const {
  return running_ + std::ssize(ready_) + std::ssize(parked_) < most_resident_;
}

int64_t Scheduler::take_unstarted() {
  if (!left_over_.empty()) {
    const int64_t block = left_over_.back();
    left_over_.pop_back();
    return block;
  }
  const bool some_wait = !ready_.empty() || !parked_.empty();
  return some_wait || most_resident_ < launch_.options.blocks
             ? unstarted_.take_lowest()
             : unstarted_.take_for(pool_thread_number() % threads_, threads_);
}

std::optional<uint64_t> Scheduler::progress_of(const Task& task) {
  if (!task.block) return std::nullopt;
  uint64_t progress = 0;
  for (const auto& core : task.block->cores) progress += core->progress();
  return progress;
}

Block::Outcome Scheduler::advance(Task& task, int64_t new_index) {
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

void Scheduler::announce() {
  changes_.fetch_add(1, std::memory_order_relaxed);
  changed_.notify_all();
}

// Waking a sleeping thread takes longer than many a block, so look for a moment first.
void Scheduler::idle(std::unique_lock<std::mutex>& lock) {
  const uint64_t seen = changes_.load(std::memory_order_relaxed);
  const auto has_changed = [&] { return changes_.load(std::memory_order_relaxed) != seen || failed(); };
  lock.unlock();
  spin_until(has_changed);
  relock(lock);
  changed_.wait_for(lock, kPollInterval, has_changed);
}

void Scheduler::release_parked(bool impatient) {
  for (Task& task : parked_) ready_.push_back({std::move(task.block), impatient});
  parked_.clear();
  announce();
}

// Every unfinished block is parked.
void Scheduler::break_standstill() {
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
  if (!unstarted_.empty()) return report_starvation(blocks);
  try {
    report_deadlock(blocks);
  } catch (...) {
    // Not sooner: finding the reasons runs the waiting commands once more, and their polls would cancel it.
    failed_ = true;
    throw;
  }
}

// The launch goes on, as it would without checking.
void Scheduler::report_starvation(std::vector<Block*>& blocks) {
  std::ranges::sort(blocks, {}, &Block::index);
  launch_.listener->found(describe_starvation(launch_, blocks));
  most_resident_ = launch_.options.blocks;
  announce();
}

void Scheduler::report_deadlock(std::vector<Block*>& blocks) {
  std::ranges::sort(blocks, {}, &Block::index);
  const Finding deadlock = describe_deadlock(blocks);
  if (launch_.listener != nullptr) launch_.listener->faulted(*blocks.front(), deadlock);
  throw Fault(deadlock);
}

}  // namespace pypto
