// Loads, stores and atomics of a warp. One range check covers all lanes; whatever fails it, a fault
// or a rare legal case, is left to the instruction's precompiled `run`.
#pragma once

#include "jit/threads/warp.h"

namespace pypto::jit {

bool accesses_memory(const Instr& instr);

class Memory {
 public:
  // Emits the code that fetches the windows, so it is made at the function's entry.
  explicit Memory(Warp& warp);

  void emit(const Instr& instr);
  // Whether `emit` would leave it to a call-back every time.
  bool always_calls_back(const Instr& instr) const;
  // For a serial loop that counts up by 1 from 0 or more: the stop up to which each load that its counter
  // indexes stays inside. Nothing if there are none. Code that is emitted while `trusted_counter` is set
  // relies on it.
  std::optional<Operand> highest_trusted_stop(const Instr& loop);
  const Value* trusted_counter = nullptr;
  // Before such a loop: fetches from further on in what its counter indexes, where later lanes usually read.
  void prefetch_streams(const Instr& loop);

  const std::vector<size_t>& private_sums() const { return private_sums_; }

 private:
  // In elements. Those that follow from the first are computed once, since LLVM hoists nothing for us.
  struct Limit {
    Operand count;
    Operand narrow_count;  // as an i32
    Operand warp_starts;   // where a run of one for each lane may begin
  };
  struct Container {
    Operand start;
    Limit readable;
    Limit writable;
    bool is_private = false;  // no other thread of the host touches it
    std::optional<Operand> streaming_mask;
  };
  struct Site;

  bool can_sum_privately(const Value& parameter) const;
  bool is_only_output(const Value& parameter) const;
  void uniform(const Site& site);
  void consecutive(const Site& site, const Operand& first);
  void scattered(const Site& site);
  bool is_just_loaded(const Site& site, const Instr& index) const;
  void sum_through(const Site& site, const Instr& index);
  Operand gather(const Site& site, const Operand& offsets);
  void write_lane(const Site& site, const Operand& offset, const Operand& value, const Operand* old);
  const Instr* index_load(const Site& site) const;
  void prefetch_through(const Site& site, const Instr& index, int64_t ahead, int count);
  void prefetch(const Site& site, const Operand& address);

  Warp& warp_;
  Emitter& e_;
  std::unordered_map<const Value*, Container> containers_;
  std::vector<size_t> private_sums_;
};

}  // namespace pypto::jit
