// What the profiler works out about a kernel before it runs. A site is one step of one function.
#pragma once

#include <functional>
#include <unordered_set>

#include "machine/code.h"
#include "profile/part.h"

namespace pypto::profile {

using SiteId = uint32_t;
constexpr SiteId kNoSite = UINT32_MAX;

struct LiveRegisters {
  int data = 0;  // in a SIMT function, 32-bit registers of one thread
  int masks = 0;
};

// Those that hold a value after each step, which a later step may read.
std::vector<LiveRegisters> live_registers(const Code& code);

// The threads that a SIMT function declares share a register file of 128 KB.
constexpr int thread_registers(int64_t threads) {
  return threads <= 256 ? 127 : (threads <= 512 ? 64 : (threads <= 1024 ? 32 : 16));
}

struct Site {
  const Timing* timing = nullptr;
  const Timing* fused = nullptr;  // of an element-wise Tile operation, as an instruction of a VF function
  uint64_t lane_bits = 0;         // those of a mask's word that stand for its lanes
  uint32_t mask_cell = 0;         // of a register instruction's predicate; 0 if it has none
  int16_t lane_bytes = 0;         // of a register instruction; 0 if it works on no register
  int16_t spills = 0;             // 1 if it makes a value for which there is no register
  float flops = 0;                // for each element
  LiveRegisters live;
  const Step* step = nullptr;
  const Code* code = nullptr;
  SiteId caller = 0;  // the command that runs its body, or itself
  SiteId body = 0;    // of such a command: the body's first site
  // Of such a command, a bit for each tile argument: the body reads what it held before, or writes to it.
  uint64_t reads = 0;
  uint64_t writes = 0;
  // In a program: the back-edge of the loop round it whose trips the blocks share, or could.
  SiteId shared_loop = kNoSite;
  bool is_by_block = false;      // of that back-edge: its bounds depend on the block
  bool carries_scalars = false;  // likewise: it reads scalars from memory, and keeps some for the next trip
  bool starts_counted_loop = false;  // in a VF function, one whose trips an argument decides
  bool is_read = false;              // in a SIMT function: some step takes its result
  bool follows_data = false;         // in a SIMT function: loaded values decide its address or its branch
  int16_t load_depth =
      0;  // of a thread's read of GM: 1 + the reads of its basic block that it waits for in turn

  bool is_instruction() const { return timing->unit != Unit::None; }
};

inline bool is_back_edge(const Step& step) {
  return step.kind == StepKind::ForNext || step.kind == StepKind::Repeat;
}

// The positions of the arguments that decide the counts of a call of this VF function. Nothing if data does.
std::optional<std::vector<size_t>> find_deciding_arguments(std::span<const Site> body);

// The values of `code` that are computed from the results of such steps, or from such `seeds`.
using Values = std::unordered_set<const Value*>;
Values values_derived(const Code& code, const std::function<bool(const Instr&)>& is_source,
                      Values seeds = {});
// These set the fields of `Site` that follow from the flow of values.
void find_read_results(std::span<Site> body);
void find_tile_uses(Site& call);
void find_shared_loops(std::span<Site> program, SiteId first);
void find_thread_dependences(std::span<Site> body);

class Sites {
 public:
  Sites(const Executable& executable, const Part& part);

  const Site& operator[](SiteId id) const { return sites_[id]; }
  SiteId size() const { return static_cast<SiteId>(sites_.size()); }
  SiteId first(const Code& code) const;
  LocationId location(SiteId id) const;
  PipeType pipe(SiteId id) const;
  Side side(SiteId id) const { return sites_[sites_[id].caller].code->function.side; }
  std::span<const Site> body(SiteId call) const {
    return std::span(sites_).subspan(sites_[call].body, sites_[call].step->callee->steps.size());
  }
  // The registers that a body may keep live without spilling.
  LiveRegisters budget(const Function& body) const;
  const std::optional<std::vector<size_t>>& deciding_arguments(SiteId call) const {
    return deciding_arguments_.at(sites_[call].body);
  }

  // Whether no value that the kernel computes from its tiles bears on a count, an address or a branch.
  bool is_oblivious() const;

  // Numbers the slots of all tile declarations.
  size_t slot(size_t declaration, int64_t slot) const { return first_slots_[declaration] + slot; }
  size_t slot_count() const { return first_slots_.back(); }

  const Executable& executable;
  const Part& part;
  bool starts_threads = false;

 private:
  void add(const Code& code);

  std::vector<Site> sites_;
  std::map<const Code*, SiteId> firsts_;
  std::map<SiteId, std::optional<std::vector<size_t>>> deciding_arguments_;  // by the body's first site
  std::vector<size_t> first_slots_{0};
};

}  // namespace pypto::profile
