// The process's worker threads.
#pragma once

#include <chrono>

namespace pypto {

// Calls `work` on this thread, and on up to `threads - 1` others that are free in time. It must get
// the whole job done whichever of them come, and must not throw. Returns when every call has.
// Safe from several threads at once, and after `fork`.
void run_on_threads(int threads, void (*work)(void*), void* context);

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

}  // namespace pypto
