// On the device a core's next tile arrives while it computes on this one. Here transfers run in
// program order, so the same overlap comes from prefetching: each load guesses what it will read next
// time, and compiled loops fetch that a little at a time. It never changes a result.
#pragma once

#include <vector>

#include "machine/exec.h"

namespace pypto {

class Lookahead {
 public:
  static constexpr int64_t kLineBytes = 64;
  static constexpr int64_t kChunkBytes = 4 * kLineBytes;
  static constexpr int64_t kWorkPerInstruction = 256;
  static constexpr int64_t kNever = INT64_MAX;

  // Loops add to `work`. Each time it reaches `due` they prefetch the chunk at `*next++`, and put
  // `due` off by `interval`, or for ever at the `end`.
  struct Schedule {
    int64_t work = 0;
    int64_t due = kNever;
    int64_t interval = 0;
    const uintptr_t* next = nullptr;
    const uintptr_t* end = nullptr;
  };

  // `transfer` has touched these rows of GM, of which the first is at `first`.
  void expect_more(const Instr& transfer, const Byte* first, const Span& rows);

  Schedule schedule;

 private:
  struct Stream {
    const Instr* transfer;
    uintptr_t last;
    int64_t work;  // when it last ran
  };

  std::vector<Stream> streams_;
  std::vector<uintptr_t> chunks_;
};

}  // namespace pypto
