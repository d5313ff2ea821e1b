// What the profiler works out about a kernel before it runs. A site is one step of one function.
#pragma once

#include "machine/code.h"
#include "profile/part.h"

namespace pypto::profile {

using SiteId = uint32_t;

struct LiveRegisters {
  int data = 0;  // in a SIMT function, 32-bit registers of one thread
  int masks = 0;
};

// Those that hold a value after each step, which a later step may read.
std::vector<LiveRegisters> live_registers(const Code& code);

struct Site {
  const Timing* timing = nullptr;
  uint64_t lane_bits = 0;  // those of a mask's word that stand for its lanes
  uint32_t mask_cell = 0;  // of a register instruction's predicate; 0 if it has none
  int16_t lane_bytes = 0;  // of a register instruction; 0 if it works on no register
  int16_t spills = 0;      // 1 if it makes a value for which there is no register
  float flops = 0;         // for each element
  LiveRegisters live;
  const Step* step = nullptr;
  const Code* code = nullptr;
  SiteId caller = 0;  // the command that runs its body, or itself
  SiteId body = 0;    // of such a command: the body's first site

  bool is_instruction() const { return timing->unit != Unit::None; }
};

// The positions of the arguments that decide the counts of a call of this VF function. Nothing if data does.
std::optional<std::vector<size_t>> find_deciding_arguments(std::span<const Site> body);

class Sites {
 public:
  Sites(const Executable& executable, const Part& part);

  const Site& operator[](SiteId id) const { return sites_[id]; }
  SiteId size() const { return static_cast<SiteId>(sites_.size()); }
  SiteId first(const Code& code) const;
  LocationId location(SiteId id) const;
  PipeType pipe(SiteId id) const;
  Side side(SiteId id) const { return sites_[sites_[id].caller].code->function.side; }
  // The registers that a body may keep live without spilling.
  LiveRegisters budget(const Function& body) const;
  const std::optional<std::vector<size_t>>& deciding_arguments(SiteId call) const {
    return deciding_arguments_.at(sites_[call].body);
  }

  // Numbers the slots of all tile declarations.
  size_t slot(size_t declaration, int64_t slot) const { return first_slots_[declaration] + slot; }
  size_t slot_count() const { return first_slots_.back(); }

  const Executable& executable;
  const Part& part;

 private:
  void add(const Code& code);

  std::vector<Site> sites_;
  std::map<const Code*, SiteId> firsts_;
  std::map<SiteId, std::optional<std::vector<size_t>>> deciding_arguments_;  // by the body's first site
  std::vector<size_t> first_slots_{0};
};

}  // namespace pypto::profile
