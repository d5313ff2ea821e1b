// Loads, stores and atomics of a warp. One range check covers all lanes; whatever fails it, a fault
// or a rare legal case, is left to the instruction's precompiled `run`.
#pragma once

#include "jit/threads/lookahead.h"

namespace pypto::jit {

class Memory {
 public:
  // It is made at the function's entry, as `Containers` must be.
  explicit Memory(Warp& warp) : warp_(warp), e_(warp.e), containers_(warp), lookahead_(warp, containers_) {}

  void emit(const Instr& instr);
  // Whether `emit` would leave it to a call-back every time.
  bool always_calls_back(const Instr& instr) const;
  // For a serial loop that counts up by 1 from 0 or more: the stop up to which each load that its counter
  // indexes stays inside. Nothing if there are none. Code that is emitted while `trusted_counter` is set
  // relies on it.
  std::optional<Operand> highest_trusted_stop(const Instr& loop);
  const Value* trusted_counter = nullptr;
  void prefetch_streams(const Instr& loop);  // before such a loop

  const std::vector<size_t>& private_sums() const { return containers_.private_sums(); }

 private:
  struct Site;

  void uniform(const Site& site);
  void consecutive(const Site& site, const Operand& first);
  void scattered(const Site& site);
  bool is_just_loaded(const Site& site, const Instr& index) const;
  void sum_through(const Site& site, const Instr& index);
  Operand gather(const Site& site, const Operand& offsets);
  void write_lane(const Site& site, const Operand& offset, const Operand& value, const Operand* old);

  Warp& warp_;
  Emitter& e_;
  const Containers containers_;
  Lookahead lookahead_;
};

}  // namespace pypto::jit
