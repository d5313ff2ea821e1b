// Prefetches for what a warp will touch soon and the hardware cannot foresee. Results never depend on them.
#pragma once

#include "jit/threads/containers.h"

namespace pypto::jit {

// For an access to `table[index[k]]`, the load of `index[k]`. Otherwise null.
const Instr* index_load(const Warp& warp, const Instr& access);

// Whether an access moves further in each trip of the `for` loop than a warp's elements reach.
bool has_long_stride(const Warp& warp, const Instr& access, const Instr& loop);

class ThreadPrefetcher {
 public:
  // How far a serial loop reads beyond its counter.
  static constexpr int64_t kTripsAhead = 24;

  ThreadPrefetcher(Warp& warp, const Containers& containers)
      : warp_(warp), e_(warp.e), containers_(containers) {}

  // For so many consecutive vectors at `address`: those of the enclosing loop's next trip, if they are far
  // away.
  void next_trip(const Instr& access, const Operand& address, int64_t vectors = 1);
  // For the elements of an atomic that has been logged, which is applied a little later.
  void logged_run(const Instr& atomic, const Operand& address);
  // For a gather: the next warp's elements, a few at a time so that some are always on their way.
  void next_warp(const Instr& load, int lane);
  // For a load of `table[index[k]]` in a serial loop. If `index[k + kTripsAhead]` is known to exist, pass
  // `k`.
  void later_trip(const Instr& load, const Value* checked_counter);
  // Before a serial loop: further on in an array that its counter indexes, where later lanes usually read.
  void later_lanes(const Instr& load, const Instr& loop);

 private:
  bool is_wanted(const Instr& access) const;
  bool later_row(const Instr& access, const Instr& loop, const Operand& address);
  bool recomputed(const Instr& access, const Instr& loop, const Operand& address, int64_t bytes);
  void fetch_run(const Instr& access, const Operand& start, int64_t bytes, int cache_level);
  void fetch(const Instr& access, const Operand& address, int cache_level);
  void through(const Instr& load, const Instr& index, int64_t ahead, int count, bool is_checked);

  Warp& warp_;
  Emitter& e_;
  const Containers& containers_;
};

}  // namespace pypto::jit
