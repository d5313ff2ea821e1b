// Loads, stores and atomics of a warp. One range check covers all lanes; whatever fails it, a fault
// or a rare legal case, is left to the instruction's precompiled `run`.
#pragma once

#include <deque>

#include "jit/threads/prefetcher.h"

namespace pypto::jit {

class Memory {
 public:
  // It is made at the function's entry, as `Containers` must be.
  Memory(Warp& warp, NativeThreads& details);

  void emit(const Instr& instr);
  // From the first instruction, if it is a store with a small stride, to the last of as many such stores,
  // which may fill the gaps, with nothing but arithmetic between. Else nothing.
  std::span<Instr* const> interleaved_stores(std::span<Instr* const> instrs) const;
  void emit_interleaved(std::span<const Instr* const> stores);
  // Makes the range check of an access now, if its offset is known and it needs but one. The accesses that
  // are named here must then be emitted in the same order. With `may_load` it also loads a uniform integer,
  // and then returns true.
  bool check_ahead(const Instr& instr, bool is_offset_known, bool may_load, const Label& failed);
  // Whether code for one lane can make the access without a call.
  bool suits_one_lane(const Instr& instr) const;
  // For a serial loop that counts up by 1 from 0 or more: the stop up to which each load that its counter
  // indexes stays inside. Nothing if there are none. Code that is emitted while `checked_counter` is set
  // relies on it.
  std::optional<Operand> highest_safe_stop(const Instr& loop);
  const Value* checked_counter = nullptr;
  void prefetch_streams(const Instr& loop);  // before such a loop

 private:
  struct Site {
    const Instr& instr;
    ThreadOp op;
    Element element;
    const Container& container;
    const Container::Limit& limit;
    Label out_of_range;
    Label done;
    bool is_checked = false;

    bool is_logged() const {
      return op == ThreadOp::Atomic && container.atomics == Container::Atomics::Logged;
    }
    bool is_locked() const {
      return op == ThreadOp::Atomic && container.atomics == Container::Atomics::Locked;
    }
  };
  // The operands of a store or an atomic, for all lanes or for one.
  struct Written {
    Operand value;
    std::optional<Operand> compare;
  };

  struct CheckedAhead {
    const Instr* instr;
    std::optional<Operand> offset{};  // if it was
    std::optional<Operand> loaded{};
  };

  Site site_of(const Instr& instr);
  void emit_checked(const Site& site, const CheckedAhead& checked);
  Operand address(const Site& site, const Operand& offset);
  Written written(const Site& site);
  void set_loaded(const Site& site, const Operand& stored);

  // memory.cpp: offsets that are known to follow a pattern.
  void uniform(const Site& site, const Operand& offset);
  void consecutive(const Site& site, const Operand& first);
  void check_active_ends(const Site& site, const Operand& first);
  void check_run(const Site& site, const Operand& first, const Operand& start);
  void load_run(const Site& site, const Operand& first);
  void store_run(const Site& site, const Operand& first);
  void store_whole_groups(const Site& site, const Operand& value, const Operand& start);
  // These two go on to `otherwise` unless they can do it.
  void strided(const Site& site, const Operand& first, int64_t stride, const Label& otherwise);
  void segmented(const Site& site, const Operand& offsets, Segments segments, const Label& otherwise);

  // scattered.cpp: any offsets.
  Operand offsets_of(const Site& site);
  void irregular(const Site& site);
  void speculate(const Site& site, const Operand& offsets, Segments segments);
  Operand any_active(const Operand& flags);
  void gather(const Site& site, const Operand& offsets, bool unrolls);
  void scatter(const Site& site, const Operand& offsets, bool unrolls);
  // A store or an atomic, lowest lane first. `offset_of` gives a lane's, as an INT64.
  void write_lanes(const Site& site, const std::function<Operand(const Operand&)>& offset_of);
  bool is_just_loaded(const Site& site, const Instr& index) const;
  void update_through(const Site& site, const Instr& index);

  // atomics.cpp
  Operand combined(const Site& site, const Operand& old, const Written& operands);
  // A store or an atomic of one lane. Returns what an atomic found.
  Operand write_lane(const Site& site, const Operand& offset, const Written& operands);
  void update_run(const Site& site, const Operand& first);
  void add_up(const Site& site, const Operand& offset);
  void update_under_lock(const Site& site);
  void log(const Site& site, const Operand& start, const Operand* offsets);

  Warp& warp_;
  Emitter& e_;
  const Containers containers_;
  ThreadPrefetcher prefetcher_;
  std::deque<CheckedAhead> checked_;
  bool unrolls_;  // code for each lane in turn; it would take long to compile for many accesses
};

}  // namespace pypto::jit
