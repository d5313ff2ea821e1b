#include "runtime/thread_pool.h"

#include <pthread.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace pypto {
namespace {

thread_local int own_number = 0;

// Each cache line that passes between two cores costs about as much as a small block does.
struct alignas(64) Job {
  std::function<void()> work;
  std::atomic<int> vacancies;
  std::atomic<int> helpers{0};
};

class ThreadPool {
 public:
  // Never destroyed: its threads sleep until the process ends. A forked child has none of them, and
  // their lock may be held, so it starts a new pool.
  static ThreadPool& instance() {
    static ThreadPool* pool = [] {
      pthread_atfork(nullptr, nullptr, [] { pool = new ThreadPool(); });
      return new ThreadPool();
    }();
    return *pool;
  }

  void run(Job& job, const std::function<void()>& poll) {
    std::unique_lock lock = locked(mutex_);
    hire(job.vacancies);
    open_.push_back(&job);
    has_open_ = true;
    lock.unlock();
    posted_.notify_all();

    job.work();

    if (job.vacancies > 0) {
      relock(lock);
      close(job);
      lock.unlock();
    }
    const auto all_left = [&] { return job.helpers == 0; };
    if (spin_until(all_left)) return;
    ++sleepers_;
    for (lock.lock(); !left_.wait_for(lock, kPollInterval, all_left); lock.lock()) {
      lock.unlock();
      poll();
    }
    --sleepers_;
  }

 private:
  void hire(int wanted) {
    if (workers_ >= wanted) return;
    // Signals belong to the threads of the program that loaded us.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    try {
      for (; workers_ < wanted; ++workers_) std::thread(&ThreadPool::serve, this, workers_ + 1).detach();
    } catch (const std::system_error&) {
      workers_ = wanted;  // the system allows no more; make do
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  }

  void close(Job& job) {
    std::erase(open_, &job);
    has_open_ = !open_.empty();
  }

  [[noreturn]] void serve(int number) {
    own_number = number;
    for (;;) {
      spin_until([&] { return has_open_.load(std::memory_order_relaxed); });
      std::unique_lock lock = locked(mutex_);
      posted_.wait(lock, [&] { return !open_.empty(); });
      Job& job = *open_.front();
      ++job.helpers;
      if (--job.vacancies == 0) close(job);
      lock.unlock();
      job.work();
      --job.helpers;  // after which the job may be gone
      if (sleepers_ == 0) continue;
      lock.lock();
      left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::atomic<bool> has_open_{false};
  int workers_ = 0;
  std::vector<Job*> open_;
  std::condition_variable posted_;
  std::condition_variable left_;
  alignas(64) std::atomic<int> sleepers_{0};  // threads that wait for their helpers
};

}  // namespace

int pool_thread_number() { return own_number; }

void run_on_threads(int threads, const std::function<void()>& work, const std::function<void()>& poll) {
  if (threads <= 1) return work();
  Job job{work, threads - 1};
  ThreadPool::instance().run(job, poll);
}

}  // namespace pypto
