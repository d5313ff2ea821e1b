// The happens-before order that a traced launch would have with other synchronisation.
#pragma once

#include "check/cures/trace.h"

namespace pypto::check {

struct WorkId {
  uint32_t core = 0;
  uint32_t index = 0;

  auto operator<=>(const WorkId&) const = default;
};

inline const Work& work_at(const Trace& trace, WorkId id) { return trace.cores[id.core].works[id.index]; }

// `from` must have ended when `to` starts.
struct Dependence {
  WorkId to;
  WorkId from;

  auto operator<=>(const Dependence&) const = default;
};

// A statement to be put into a gap of the source.
struct Insertion {
  // Within a gap, sets come before waits, or a set would pass on what its pipe has just waited for.
  enum class Rank : uint8_t { LoweringWait, Set, Barrier, Wait };

  Rank rank() const;
  std::vector<std::string> spell(const Names& names) const;

  uint32_t gap = 0;
  Side side = Side::Vector;  // whose cores run it
  SyncCall call;
  int times = 1;
  bool precedes_its_set = false;
  int ids = 1;  // A flag is one bit, so one that is primed several times takes turns among as many ids.
};

// Statements that work together: the k-th wait takes the k-th set.
struct Cure {
  std::vector<Insertion> lines;
  const Module* module = nullptr;
  std::array<LocationId, 2> parties{};  // of a race that it is for
  bool is_conditional = false;          // it stands in a branch or a loop that only one of them is in
};

// (cure, line), by gap, in the order in which they are to stand there.
using Placement = std::map<uint32_t, std::vector<std::pair<size_t, const Insertion*>>>;
Placement place(std::span<const Cure> cures);

struct Changes {
  std::span<const Cure> cures;
  std::span<const Dependence> imposed;  // sorted; they hold as if by perfect synchronisation
  const std::map<const Instr*, std::vector<SyncCall>>* replaced = nullptr;
  std::optional<int64_t> only_block;
};

class Ordering {
 public:
  Ordering(const Trace& trace, const Changes& changes);

  bool hangs() const { return hangs_; }
  bool holds(const Dependence& dependence) const;
  // How many pairs of works are ordered. The fewer, the more can overlap.
  uint64_t strictness() const;
  int64_t inserted_steps() const { return inserted_steps_; }

 private:
  class Replay;
  struct Timing {
    Moment moment;
    Clock start;
  };

  std::vector<std::vector<Timing>> timings_;  // for each core and work
  bool hangs_ = false;
  int64_t inserted_steps_ = 0;
};

}  // namespace pypto::check
