// The process's worker threads.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>

namespace pypto {

// A thread with nothing to do looks for Ctrl-C this often.
constexpr auto kPollInterval = std::chrono::milliseconds(20);

// Calls `work` on this thread, and on up to `threads - 1` others that are free in time. It must get
// the whole job done whichever of them come. Returns when every call has, and calls `poll` while it waits for
// that. Neither may throw. Safe from several threads at once, and after `fork`.
void run_on_threads(int threads, const std::function<void()>& work, const std::function<void()>& poll);

// From 1 on the threads of the pool, and 0 on any other.
int pool_thread_number();

// Polls for about as long as it takes to wake a sleeping thread. Returns whether `done` came true.
template <class Condition>
bool spin_until(const Condition& done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

// For a mutex that is held briefly. Sleeping on it would cost a small launch more than its work does.
inline void relock(std::unique_lock<std::mutex>& lock) {
  if (!lock.try_lock() && !spin_until([&] { return lock.try_lock(); })) lock.lock();
}
inline std::unique_lock<std::mutex> locked(std::mutex& mutex) {
  std::unique_lock lock(mutex, std::defer_lock);
  relock(lock);
  return lock;
}

}  // namespace pypto
