// The UB accesses of one VF call. Among themselves they are ordered only by `vf.mem_bar` and by the
// flow of data; towards other pipes they count as one command, so `Races` gets them in bulk at its end.
#pragma once

#include "check/call_memo.h"
#include "check/races/races.h"

namespace pypto::check {

// What is worked out once for each step of a VF function.
struct RegisterStep {
  bool in_loop = false;
  std::vector<uint32_t> sources;  // of a store: the loads that its operands may derive from
};
std::vector<RegisterStep> plan_register_steps(const Code& code);

class RegisterOrder {
 public:
  RegisterOrder(const Context& context, Races& races);
  ~RegisterOrder();

  // The call's accesses are also added to `footprint`, unless that is null.
  void call_began(const Exec& call, std::span<const RegisterStep> plan, CallFootprint* footprint);
  void call_ended(const Exec& call);
  // Whether the latest call was judged by the values that it stored.
  bool compared_values() const { return compared_values_; }
  void barrier(const Exec& x);
  void trip_ended(const Exec& back_edge);
  void accessing(const Exec& x, const Access& access, const Byte* buffer);
  void step_ended() {
    if (!restores_.empty()) judge_restores();
  }

 private:
  // The last load, or the last store, of a 32-byte block. Turns number the accesses.
  struct Entry {
    uint32_t turn = 0;
    uint32_t step = 0;
    uint32_t unordered = 0;  // a bit for each byte touched since the last barrier that covers it
    uint32_t touched = 0;    // the same since the call began
  };
  struct Ledger;
  static std::vector<std::unique_ptr<Ledger>>& spare_ledgers();
  // What one step has touched in this call.
  struct Trail {
    Stamp stamp;
    Range tile;
    Range hull;
    bool is_dense = true;
    int64_t plain_address = -1;  // of a whole-register access outside loops
    uint32_t turn = 0;
    uint32_t stores_before = 0;  // of a load: the stores up to this turn were ordered before it
  };
  // A store over an unordered one, which is harmless if it leaves the bytes as they were.
  struct Restore {
    Entry earlier;
    uint32_t later;
    int64_t block;
    uint32_t bytes;
    std::array<Byte, kBlockBytes> before;
  };

  // The latest barrier that orders one kind of pair.
  struct Reliance {
    const Instr* barrier = nullptr;  // null if that is already known to be needed
    uint32_t turn = 0;
    uint32_t ordered_anyway = 0;  // accesses up to this turn have a needed barrier after them
  };

  void relies_on(MemBarMode pair, const Entry& earlier, uint32_t bytes) {
    const Reliance& reliance = reliances_[static_cast<size_t>(pair)];
    if (reliance.barrier != nullptr && earlier.turn > reliance.ordered_anyway &&
        (earlier.touched & bytes) != 0)
      note_needed(pair);
  }
  void note_needed(MemBarMode pair);
  void note_reliances(uint32_t step, const Entry& loaded, const Entry& stored, uint32_t bytes);
  const Instr* loop_between(uint32_t earlier, uint32_t later, uint32_t since) const;
  Trail& trail_of(const Exec& x, const Access& access, uint32_t step);
  void hand_over(const Exec& call, uint32_t step);
  void add_touched(std::vector<Range>& ranges, const Trail& trail, std::optional<uint32_t> step) const;
  void load(uint32_t step, Range range);
  void store(uint32_t step, Range range, uint32_t loads_before, uint32_t stores_before);
  void judge_restores();
  void report(const Entry& earlier, uint32_t later, int64_t block, uint32_t bytes);

  const Context& context_;
  Races& races_;
  const Exec* call_ = nullptr;
  const Step* steps_ = nullptr;
  std::span<const RegisterStep> plan_;
  const Byte* memory_ = nullptr;
  std::unique_ptr<Ledger> ledger_;
  CallFootprint* footprint_ = nullptr;
  bool compared_values_ = false;
  bool has_barrier_ = false;   // between stores and loads, in this call so far
  std::vector<Trail> trails_;  // for each step
  std::vector<uint32_t> walked_;
  std::vector<Restore> restores_;
  std::vector<Range> ranges_;
  std::array<Reliance, 3> reliances_;  // by `MemBarMode`, and only for notes
  std::map<uint32_t, uint32_t>
      trip_ends_;  // the turn at which each back-edge was last taken, and only for cures

  // Accesses up to these turns are ordered before all later ones of the second kind.
  uint32_t call_start_ = 0;
  uint32_t store_load_ = 0;
  uint32_t store_store_ = 0;
  uint32_t load_store_ = 0;
  uint32_t consumed_ = 0;  // the latest load that a store has waited for
  uint32_t reported_turn_ = 0;
};

}  // namespace pypto::check
