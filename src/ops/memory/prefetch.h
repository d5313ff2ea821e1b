// The device overlaps transfers with arithmetic; we get the same effect from the CPU's caches.
//
// A transfer in a loop usually moves on by the same distance each time. The bytes that it will want
// next are fetched a few lines at a time while the core computes. Results never depend on this.
#pragma once

#include "machine/exec.h"

namespace pypto {

class Prefetcher {
 public:
  static Prefetcher& of(const Exec& x);

  // `transfer` has just moved the runs of `span`, which start at `first`.
  // What it will move `rounds` times from now is to be fetched.
  void predict(const Instr& transfer, uintptr_t first, const Span& span, int rounds);
  // The core is about to do this much work, in any unit that is roughly proportional to time.
  void advance(int64_t work);

  // Compiled loops prefetch for themselves. They add to `work`, and each time it reaches `due` they fetch
  // the first chunk of `run` and put `due` off by `interval`. After `run` comes `*next++`, unless that is the
  // `end`.
  struct Schedule {
    static constexpr int64_t kLineBytes = 64;
    static constexpr int64_t kChunkBytes = 4 * kLineBytes;
    static constexpr int64_t kNever = INT64_MAX;

    struct Run {
      uintptr_t first = 0;
      uintptr_t end = 0;
    };

    int64_t work = 0;
    int64_t due = kNever;
    int64_t interval = 0;
    Run run;
    const Run* next = nullptr;
    const Run* end = nullptr;
  };
  // In place of `advance`, for code that expects to do this much work. Valid until the next call.
  Schedule schedule(int64_t work);

 private:
  struct Stream {
    const Instr* transfer = nullptr;
    uintptr_t previous = 0;  // where it last started
    int64_t clock = 0;       // when that was
    int64_t rate = 0;        // in lines for each kRateUnit of work
    int64_t credit = 0;
    uintptr_t row = 0;  // what is left to fetch
    int64_t done = 0;
    int64_t bytes = 0;
    int64_t rows = 0;
    int64_t pitch = 0;
  };

  // Calls `fetch(first, lines)` for what is due.
  template <class Fetch>
  void take_due(int64_t work, const Fetch& fetch);

  std::vector<Schedule::Run> runs_;
  std::array<Stream, 6> streams_;
  size_t count_ = 0;
  int64_t clock_ = 0;
};

// For a transfer whose arguments start as in ops/memory/transfer.h, once it has run.
void predict_next_transfer(const Exec& x, const Span& span);
// The same where `span` starts at `first`, and for what it will move `rounds` times from now.
void predict_next_transfer(const Exec& x, const Byte* first, const Span& span, int rounds);

}  // namespace pypto
