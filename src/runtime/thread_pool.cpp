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

struct Job {
  void (*work)(void*);
  void* context;
  int vacancies;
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

  void run(Job& job) {
    std::unique_lock lock(mutex_);
    hire(job.vacancies);
    open_.push_back(&job);
    has_open_ = true;
    lock.unlock();
    posted_.notify_all();

    job.work(job.context);

    lock.lock();
    close(job);
    lock.unlock();
    const auto all_left = [&] { return job.helpers == 0; };
    if (spin_until(all_left)) return;
    lock.lock();
    left_.wait(lock, all_left);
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
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [&] { return !open_.empty(); });
      Job& job = *open_.front();
      ++job.helpers;
      if (--job.vacancies == 0) close(job);
      lock.unlock();
      job.work(job.context);
      lock.lock();
      --job.helpers;
      left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::condition_variable left_;
  std::vector<Job*> open_;
  std::atomic<bool> has_open_{false};
  int workers_ = 0;
};

}  // namespace

int pool_thread_number() { return own_number; }

void run_on_threads(int threads, void (*work)(void*), void* context) {
  if (threads <= 1) {
    work(context);
    return;
  }
  Job job{work, context, threads - 1};
  ThreadPool::instance().run(job);
}

}  // namespace pypto
