// What is counted for each line. Counts are exact: they do not depend on the part's figures.
#pragma once

#include "ir/enums.h"

namespace pypto::profile {

#define PYPTO_COUNTERS(X)                                                                            \
  X(commands, "transfers, Tile operations, matmuls, VF calls, SIMT launches and element accesses")   \
  X(syncs, "flags, barriers and other synchronisation that the kernel spells out")                   \
  X(register_instructions, "instructions of VF functions")                                           \
  X(warp_instructions, "instructions of SIMT functions, once for each warp")                         \
  X(moved_bytes, "bytes that transfers delivered")                                                   \
  X(bursts, "contiguous runs of GM that transfers read or wrote")                                    \
  X(gm_read_bytes, "bytes read from GM")                                                             \
  X(gm_write_bytes, "bytes written to GM")                                                           \
  X(ub_read_bytes, "bytes read from UB")                                                             \
  X(ub_write_bytes, "bytes written to UB")                                                           \
  X(bank_conflicts, "extra turns that a register's or a warp's access needed at UB's banks")         \
  X(stream_conflicts, "vectors for which a Tile operation read two operands from the same banks")    \
  X(lanes, "lanes of those register and warp instructions")                                          \
  X(active_lanes, "the lanes among them that were switched on")                                      \
  X(branches, "branches and loop tests of warps")                                                    \
  X(divergent_branches, "the branches among them at which a warp's threads parted")                  \
  X(warp_gm_accesses, "loads, stores and atomics of warps in GM")                                    \
  X(warp_gm_lines, "128-byte lines that those accesses touched")                                     \
  X(atomic_collisions, "threads whose atomic had the address of a lower thread of the warp")         \
  X(vector_flops, "arithmetic operations on elements, by Tile operations and VF and SIMT functions") \
  X(cube_macs, "multiply-adds of matmuls, within their valid shapes")

constexpr double real(int64_t count) { return static_cast<double>(count); }

struct Counters {
#define PYPTO_DECLARE_COUNTER(name, meaning) int64_t name = 0;
  PYPTO_COUNTERS(PYPTO_DECLARE_COUNTER)
#undef PYPTO_DECLARE_COUNTER

  void add(const Counters& other, int64_t times = 1) {
#define PYPTO_ADD_COUNTER(name, meaning) name += other.name * times;
    PYPTO_COUNTERS(PYPTO_ADD_COUNTER)
#undef PYPTO_ADD_COUNTER
  }
};

// All that is gathered about one step.
struct Tally : Counters {
  int64_t runs = 0;
  double cycles = 0;  // estimated: for which it kept its pipe busy
  // Of a transfer.
  MemorySpace from = MemorySpace::DDR;
  MemorySpace to = MemorySpace::DDR;
  // Of a VF call or a matmul: the cycles that it would take with its ports always full.
  double port_cycles = 0;
  // Of a step of threads.
  int64_t missed_accesses = 0;  // for which a warp waited on L2
  int64_t missed_lines = 0;     // that went to L2
  int64_t ub_atomics = 0;       // threads
  int64_t queued_cycles = 0;    // for which its atomics held sectors of GM
  int64_t merged_cycles = 0;    // the same, had each launch combined its own first
  int64_t repeated_turns = 0;   // that a launch's atomics took at their busiest sector

  void add(const Tally& other, int64_t times = 1) {
    if (other.runs == 0 && other.cycles == 0) return;
    Counters::add(other, times);
    runs += other.runs * times;
    cycles += other.cycles * static_cast<double>(times);
    port_cycles += other.port_cycles * static_cast<double>(times);
    missed_accesses += other.missed_accesses * times;
    missed_lines += other.missed_lines * times;
    ub_atomics += other.ub_atomics * times;
    queued_cycles += other.queued_cycles * times;
    merged_cycles += other.merged_cycles * times;
    repeated_turns += other.repeated_turns * times;
    if (other.moved_bytes == 0) return;
    from = other.from;
    to = other.to;
  }
};

}  // namespace pypto::profile
