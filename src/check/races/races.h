// Compares each access with the earlier ones to the same bytes.
#pragma once

#include "check/footprint.h"
#include "check/races/buffer_shadow.h"
#include "check/races/page_locks.h"
#include "check/races/phase_memo.h"
#include "check/races/scalar_cache.h"
#include "check/races/sightings.h"
#include "check/races/thread_order.h"
#include "check/races/traffic.h"
#include "check/tile_access.h"
#include "machine/spaces.h"

namespace pypto::check {

// The shadows of a block's on-chip buffers.
class BufferShadows {
 public:
  BufferShadow& of(MemorySpace space, int64_t subblock) {
    BufferShadow& shadow = shadows_[buffer_index(space, subblock)];
    if (!shadow.exists()) shadow = BufferShadow(space);
    return shadow;
  }

  Shadow& shared_scalars() {
    if (shared_scalars_.size() == 0) shared_scalars_ = Shadow(kPageBytes);
    return shared_scalars_;
  }

  // In a mixed kernel, when each instruction that hands data over first ran.
  std::unordered_map<const Instr*, Moment> first_writes;
  // For an instruction whose stamps are flagged, the write that it last met.
  std::unordered_map<const Instr*, Conflict> contested;

 private:
  std::array<BufferShadow, kSpaceCount> shadows_;
  Shadow shared_scalars_;
};

// One core's part.
class Races {
 public:
  Races(Context& context, BufferShadows& buffers, PipeOrder& pipes, ThreadOrder& threads, StoredLines& lines);

  // Of an access to a tile.
  Stamp stamp_of(const Exec& x, const Access& access);
  void threads_began(const Exec& call);
  void accessing_tile(const Exec& x, const TileAccess& place, const Byte* buffer);
  void accessing_gm(const Exec& x, const Access& access, const Byte* buffer);
  // After that: whether further loads of threads at that line, from that argument, can tell it
  // nothing.
  bool ignores_loads(const Exec& x, const Access& access);
  // For a call whose accesses to UB are gathered, and checked after they happened.
  void accessed(const Exec& call, const Stamp& stamp, std::span<const Range> ranges);
  void shared_scalars_accessed(const Exec& x);

  // Once a step has stored its bytes.
  void step_ended() {
    if (!overwrites_.empty() || locks_.any()) settle();
  }
  // Before any access to GM, since pages are not locked twice.
  void release_gm() {
    if (locks_.any()) settle();
  }
  void report_unexcused();
  void core_ended();
  // A `vf.mem_bar` between stores and loads has run in that call.
  void fence_registers(const Exec& call) { fenced_before_ = pipes_.moment_of(call).time; }
  void passed_register_fence(const Instr& barrier) { register_fence_ = &barrier; }
  void flush_scalar_cache(const Exec& dcci);
  void abandon();
  // How many unordered writes have been judged by their values.
  uint64_t comparisons() const { return comparisons_; }
  // How many accesses of threads to tiles have gone to the shadow.
  int64_t thread_visits() const { return thread_visits_; }

 private:
  // An unordered write over another, which is harmless if it leaves the bytes as they were.
  struct Overwrite {
    Conflict conflict;
    Shadow* shadow;
    const Byte* bytes;
    size_t old_bytes;  // where in `snapshots_`
  };
  struct Suspect {
    Conflict conflict;
    uint64_t count = 1;
  };

  void fill_in(Stamp& stamp, const Exec& x, const Access& access);
  void fill_in(Stamp& stamp, const Exec& x, const TileAccess& place);
  void begin(const Exec& x, Shadow& shadow, size_t buffer, bool in_gm);
  void signal_flag(SyncEvent::Action action, const Access& access, const Byte* buffer);
  void visit_gm(const Exec& x, const Access& access, const Byte* buffer);
  void visit_tile(const Exec& x, const TileAccess& place, BufferShadow& shadow, const Byte* buffer);
  void visit_in_phase(const Exec& x, const TileAccess& place, BufferShadow& shadow, const Byte* buffer);
  void note_first_write(const Exec& x);
  bool may_be_cached() const;
  void visit_rows(const Access& access, int warp, int64_t shift, Range bounds);
  void visit(Range range);
  void read(Page& page, Range range);
  void write(Page& page, Range range);
  void remember(Visitors& visitors, size_t layer, Range range, const Stamp* first = nullptr);
  bool may_be_forgotten(const Stamp& displaced, const Stamp& first, Range range) const;
  bool check(const Visitors& visitors, Range range, bool only_own_core);
  bool is_intended(const Stamp& earlier) const;
  bool is_ordered(const Stamp& earlier, Range& range) const;
  bool has_read_atomic(const Stamp& earlier, Range range) const;
  Conflict conflict_with(const Stamp& earlier, Range range) const;
  Conflict::Flow flow_of(const Stamp& earlier, Range range) const;
  void note_race(const Stamp& earlier, Range range);
  void note_overwrite(const Stamp& earlier, Range range);
  void inspect_writer(const Stamp& writer, Range range);
  void inspect_fence(const Stamp& writer, Range range);
  void report_races();
  void suspect(const Conflict& conflict);
  void settle();
  void judge(const Conflict& conflict, Shadow& shadow, bool is_equal);

  Context& context_;
  BufferShadows& buffers_;
  PipeOrder& pipes_;
  ThreadOrder& threads_;
  StoredLines& lines_;
  ScalarCache cache_;

  // The access in hand.
  const Exec* x_ = nullptr;
  const Access* access_ = nullptr;  // null once it has happened
  Stamp now_;
  Shadow* shadow_ = nullptr;
  const Byte* memory_ = nullptr;  // at the shadow's address 0
  Sightings::Place origin_ = 0;   // likewise, for threads
  bool in_gm_ = false;
  uint32_t memory_id_ = 0;
  std::vector<Conflict> races_;

  std::vector<Overwrite> overwrites_;
  std::vector<Byte> snapshots_;
  uint64_t comparisons_ = 0;
  int64_t thread_visits_ = 0;
  PageLocks locks_;
  // Reads of what another core stored, which are excused if this core then stores the same.
  std::vector<Suspect> suspects_;
  uint32_t fenced_before_ = 0;  // the stores of earlier VF calls have been followed by a `vf.mem_bar`
  const Instr* register_fence_ = nullptr;  // the latest
  std::vector<bool> has_written_;          // for each argument
  std::vector<bool> has_read_;
  Sightings sightings_;
  PhaseMemo phases_;
  bool remembers_phases_ = false;
  const bool orders_blocks_;  // something in the kernel can
  std::optional<Traffic> traffic_;
};

}  // namespace pypto::check
