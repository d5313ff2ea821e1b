// Shares the blocks of a launch out over the thread pool, and gives turns to those that wait for each other.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>

#include "machine/launch.h"
#include "machine/schedule.h"
#include "runtime/shares.h"
#include "runtime/thread_pool.h"
#include "runtime/unstarted.h"

namespace pypto {

class Scheduler {
 public:
  explicit Scheduler(Launch& launch);

  // Runs the given block to its end, on a core that has no state of its own yet; or else does nothing, and
  // says so.
  using Shortcut = std::function<bool(Core& host, int64_t block)>;

  // Takes the shortcut until it first fails. Throws what a block, or `Launch::poll`, threw first.
  void run(const Shortcut& shortcut);
  // Parked blocks, and idle threads, look again.
  void wake();
  // Unwinds this thread if the launch has failed on another.
  void stop_if_failed() const;

 private:
  struct Task {
    std::unique_ptr<Block> block;
    bool impatient = false;
  };

  bool failed() const { return failed_.load(std::memory_order_relaxed); }
  void run_in_parallel(const std::function<void()>& work);
  void until_failure(const std::function<void()>& work) noexcept;
  void take_shortcuts(const Shortcut& shortcut, Shares& shares);
  bool take_turn();
  int64_t take_unstarted();
  static std::optional<uint64_t> progress_of(const Task& task);
  Block::Outcome advance(Task& task, int64_t new_index);
  void announce();
  void idle(std::unique_lock<std::mutex>& lock);
  void release_parked(bool impatient);
  void break_standstill();
  bool has_room() const;
  void report_starvation(std::vector<Block*>& blocks);
  [[noreturn]] void report_deadlock(std::vector<Block*>& blocks);

  Launch& launch_;
  int64_t threads_ = 1;
  Schedule* schedule_ = nullptr;
  Schedule::Order start_order_{nullptr, 0};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<uint64_t> changes_{0};
  std::deque<Task> ready_;
  std::deque<Task> parked_;
  Unstarted unstarted_;
  std::vector<int64_t> left_over_;  // by the shortcut, the lowest last
  int64_t running_ = 0;
  int64_t most_ready_;
  int64_t fruitless_turns_ = 0;
  int64_t unfinished_;
  int64_t most_resident_;  // less than all only while checking
  int64_t turns_since_end_ = 0;
  uint64_t epoch_ = 0;  // counts the changes that a parked block may be waiting for
  bool moved_ = false;  // anything, since the last standstill
  std::exception_ptr failure_;
  std::atomic<bool> failed_{false};
};

}  // namespace pypto
