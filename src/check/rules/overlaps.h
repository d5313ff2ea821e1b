// Writes through one tile that spoil what another holds, which is then read.
//
// Kernels share bytes on purpose too, so a tile is a victim only where it held a value of its own, written
// through itself. Tiles that cross are then always a mistake. Where one lies within the other, the outer may
// be patched through the inner, and the inner may be a view of the outer: that takes more evidence.
#pragma once

#include "check/call_memo.h"
#include "check/rules/range_map.h"
#include "check/rules/shared_slots.h"
#include "check/tile_access.h"

namespace pypto::check {

// The bytes of `victim` were last written through `culprit`. Both are numbers of slots.
struct Spoiling {
  int victim = 0;
  int culprit = 0;
  Range bytes;
  const Instr* spoiler = nullptr;
  const Instr* writer = nullptr;  // of the lost value, if that is known
  const Instr* reader = nullptr;
};

// Of one on-chip buffer of a block.
struct SlotValues {
  struct Value {
    RangeMap bytes;  // that were written through the slot, whoever has them now
    const Instr* writer = nullptr;
    uint64_t written_at = 0;
    const Instr* maker = nullptr;  // the latest writer that did not just update what was there
    uint64_t made_at = 0;
    bool is_fill = false;              // of constants
    bool is_loaded = false;            // from GM
    bool is_in_place = false;          // its maker read those bytes through another slot
    bool is_read = false;              // through any slot
    bool is_used = false;              // through this one, for something else than updating it
    bool is_viewed = false;            // by a slot that had no data yet
    std::vector<int> viewed;           // slots whose data it read before it had any
    std::vector<Spoiling> suspicions;  // that hold once it is used
  };
  // A Tile operation's write beyond its tile.
  struct Stray {
    Range bytes;
    int slot;
    const Instr* writer;
  };

  RangeMap writers;
  std::vector<Value> values;  // by slot, once a shared one is used
  std::vector<Stray> strays;
  uint64_t time = 0;
};

using BlockValues = std::array<SlotValues, kSpaceCount>;

// One core's part. It judges a command as a whole, a body included.
class Overlaps {
 public:
  Overlaps(const Context& context, const SharedSlots& slots, BlockValues& buffers)
      : context_(context), slots_(slots), buffers_(buffers), is_touched_(slots.size()) {}

  void accessing(const Exec& x, const TileAccess& place) {
    if (slots_.has_shared() || (!place.is_inside && x.caller == nullptr) ||
        !buffers_[buffer_index(place.access.space, place.access.owner)].strays.empty())
      follow(x, place);
  }
  void accessing_gm(const Access& access) { reads_anything_ |= access.use != Use::Writes; }
  // For a call whose steps are not observed.
  void accessed(const Exec& call, const CallFootprint& footprint);
  void ended(const Exec& x) {
    if (x.caller != nullptr) return;
    if (use_count_ != 0) command_ended(x);
    reads_anything_ = false;
  }

 private:
  // Of one slot, by the command in hand.
  struct SlotUse {
    SlotValues* buffer;
    int slot;
    RangeMap read;
    RangeMap written;
    bool updates = false;  // it may have read what it then wrote
  };

  void follow(const Exec& x, const TileAccess& place);
  std::span<const SlotUse> uses() const { return std::span(uses_).first(use_count_); }
  SlotUse& use_of(SlotValues& buffer, int slot);
  void follow_strays(const Exec& x, const Access& access, SlotValues& buffer, int slot);
  void command_ended(const Exec& x);
  void judge_read(const Exec& x, const SlotUse& use);
  void judge(const Exec& x, SlotValues& buffer, const Spoiling& spoiling, bool is_all_lost);
  void judge_covered(const Spoiling& spoiling, const SlotValues::Value& lost,
                     const SlotValues::Value& found) const;
  bool rotates_alone(const TileDeclaration& group) const;
  bool are_both_operands(const Exec& x, const Spoiling& spoiling) const;
  void note_read(const SlotUse& use);
  void note_write(const Exec& x, const SlotUse& use) const;
  void report_nested(const Spoiling& spoiling, bool was_fill) const;
  void report(Severity severity, const Spoiling& spoiling) const;

  const Context& context_;
  const SharedSlots& slots_;
  BlockValues& buffers_;
  std::vector<uint8_t> is_touched_;  // for each slot
  std::vector<SlotUse> uses_;        // kept for their memory
  size_t use_count_ = 0;
  bool reads_anything_ = false;
};

}  // namespace pypto::check
