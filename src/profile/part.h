// The figures of one part of the chip family. Their values, and where each comes from, are in the
// part's data file (python/pypto_pro/_profile/parts); docs/guides/profiling.md explains them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ir/module.h"
#include "ir/op.h"

namespace pypto::profile {

#define PYPTO_PART_FIGURES(X)  \
  X(clock_mhz)                 \
  X(launch_cycles)             \
  X(issue_cycles)              \
  X(sync_cycles)               \
  X(handoff_cycles)            \
  X(gm_read_gb_per_s)          \
  X(gm_write_gb_per_s)         \
  X(gm_least_run_bytes)        \
  X(gm_miss_factor)            \
  X(gm_first_miss_factor)      \
  X(gm_turnaround_cycles)      \
  X(transfer_least_cycles)     \
  X(l2_gb_per_s)               \
  X(l2_mib)                    \
  X(l2_sure_fraction)          \
  X(burst_bytes)               \
  X(burst_cycles)              \
  X(bank_conflict_cycles)      \
  X(tile_overlap_cycles)       \
  X(tile_strided_factor)       \
  X(tile_strided_row_cycles)   \
  X(vf_call_cycles)            \
  X(vf_loop_cycles)            \
  X(vf_window)                 \
  X(vf_dispatch_width)         \
  X(vf_arithmetic_ports)       \
  X(vf_load_ports)             \
  X(vf_store_ports)            \
  X(vf_data_registers)         \
  X(vf_mask_registers)         \
  X(vf_spill_cycles)           \
  X(vf_64_bit_factor)          \
  X(matmul_latency)            \
  X(macs_4_bit)                \
  X(macs_8_bit)                \
  X(macs_16_bit)               \
  X(macs_32_bit)               \
  X(scalar_ub_cycles)          \
  X(scalar_gm_cycles)          \
  X(simt_launch_cycles)        \
  X(simt_block_cycles)         \
  X(simt_warp_cycles)          \
  X(simt_barrier_cycles)       \
  X(simt_bank_factor)          \
  X(simt_ub_atomic_cycles)     \
  X(simt_schedulers)           \
  X(simt_line_cycles)          \
  X(simt_miss_latency)         \
  X(simt_miss_bytes_per_cycle) \
  X(simt_atomic_cycles)        \
  X(simt_spill_cycles)         \
  X(atomic_turn_cycles)        \
  X(atomic_thread_cycles)      \
  X(atomic_scalar_cycles)      \
  X(atomic_repeat_cycles)      \
  X(atomic_crowding_fraction)

// What an instruction occupies.
enum class Unit : uint8_t {
  None,  // it is no instruction on the device
  Arithmetic,
  Single,  // arithmetic that only one of the ports can do
  Load,
  Store,
  Dispatch,  // holds back all later instructions
  Fence,     // the same, once all earlier ones have ended
};

// One row of a table. Each table uses the columns that make sense for it.
struct Timing {
  std::string name;
  Unit unit = Unit::Arithmetic;
  double latency = 0;   // from its start, or a transfer's last byte, until it has ended
  double to_use = 0;    // until an instruction that depends on it can start
  double interval = 0;  // for which it occupies its unit
  double setup = 0;
  double per_vector = 0;
  double per_row = 0;
  double bytes_per_cycle = 0;
  double flops = 0;  // for each element
};

enum class Table : uint8_t { Scalar, Tile, Register, Thread, Path };

// A row as a data file gives it. Its patterns name the instructions, or paths, that it is for.
struct RowText {
  std::string table;
  std::string name;
  std::string unit;
  std::vector<std::string> patterns;
  std::map<std::string, double> columns;
};

class Part {
 public:
  // Throws `std::invalid_argument`, naming what is missing, unknown or out of range.
  Part(const std::map<std::string, double>& figures, const std::vector<RowText>& rows);
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;

  // By the most specific of the patterns RECORD/LANES, RECORD, @FLOW/LANES, @FLOW, /LANES and *,
  // each first with the suffix `:BITS`, or `:int` for integers. `form` stands in for LANES.
  const Timing& timing(Table table, const Instr& instr, std::string_view form = {}) const;
  const Timing& path(MemorySpace from, MemorySpace to) const;

  double bytes_per_cycle(double gb_per_s) const { return gb_per_s * 1000 / clock_mhz; }
  double macs_per_cycle(DType dtype) const;

#define PYPTO_DECLARE_FIGURE(name) double name = 0;
  PYPTO_PART_FIGURES(PYPTO_DECLARE_FIGURE)
#undef PYPTO_DECLARE_FIGURE

 private:
  void add(const RowText& row);
  const Timing* find(Table table, const std::string& pattern) const;

  std::array<std::map<std::string, Timing>, 5> tables_;
  std::array<std::array<const Timing*, kSpaceCount>, kSpaceCount> paths_{};
};

std::string buffer_name(MemorySpace space);               // "UB", "L0A", "Bias"
std::string path_name(MemorySpace from, MemorySpace to);  // "GM>UB"

}  // namespace pypto::profile
