// The memory that the machine code of a SIMT function may touch by itself during one turn.
#pragma once

#include "interp/atomic_log.h"
#include "interp/native_threads.h"

namespace pypto {

class Windows {
 public:
  // All but the block's rank.
  ThreadContext open(Exec& call, const NativeThreads& details);

  // For a block that takes over the core, and with it the windows. It finds UB as a new core would.
  void start_next_block(Core& core) const;
  // Before a step that the code has left to a call-back.
  void before_step(const Exec& x);
  // Makes all that the code has written visible to other cores.
  void publish();

 private:
  // Where deferred atomics will land.
  struct Target {
    Byte* start;
    int64_t bytes;
    int64_t width;
    std::optional<int64_t> sums;  // their place in `sums_`
  };

  void prepare_tiles(Core& core) const;
  void defer(const Exec& call, std::span<const NativeThreads::Deferred> parameters);
  void exclude_others(const Exec& call, size_t arg);
  void apply_deferred();

  std::vector<Window> windows_;
  std::vector<Target> targets_;
  bool streams_ = false;
  uint64_t pages_ = 0;  // of UB
  // Between turns, these hold only zeros and no entries.
  AlignedBytes sums_;
  std::unique_ptr<AtomicLog> log_;
};

}  // namespace pypto
