// Work on several host threads.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "recording/flow/ports.h"
#include "runtime/thread_pool.h"

namespace pypto::recording {

// Calls `work` for parts of 0..count. It must not throw.
inline void in_parts(int64_t count, int64_t part, int threads, const std::function<void(Range)>& work) {
  std::atomic<int64_t> next = 0;
  const auto take = [&] {
    for (int64_t first = 0; (first = next.fetch_add(part)) < count;)
      work({first, std::min(count, first + part)});
  };
  run_on_threads(count > part ? threads : 1, take, [] {});
}

// A value for each thread that asks for one.
template <class T>
class PerThread {
 public:
  T& get() {
    thread_local uint64_t owner = 0;
    thread_local T* value = nullptr;
    if (owner == id_) return *value;
    const std::lock_guard lock(mutex_);
    value = &all[std::this_thread::get_id()];
    owner = id_;
    return *value;
  }

  std::map<std::thread::id, T> all;

 private:
  static inline std::atomic<uint64_t> last_id = 0;
  const uint64_t id_ = ++last_id;
  std::mutex mutex_;
};

}  // namespace pypto::recording
