// A block of threads from its start to its end, on either engine.
#pragma once

#include "interp/warp.h"
#include "machine/livelock.h"

namespace pypto {

// A warp's turn ends when the trips of its open-ended loops have used up this budget, and a block's after so
// many rounds of such turns. The counts are prime, so that turns end in every phase of nested loops.
constexpr int kWarpTurnBudget = 4093;
constexpr int kPollingTripsPerTurn = 61;
constexpr int kRoundsPerTurn = 5;
constexpr int trip_cost(bool polls) { return polls ? ceil_div(kWarpTurnBudget, kPollingTripsPerTurn) : 1; }

class ThreadBlock : public Spinner {
 public:
  // A warp in a loop, for a deadlock report.
  struct Poller {
    int64_t warp;
    LaneGroup running;                // at the loop's back-edge
    std::optional<LaneGroup> masked;  // the lanes that would run next
  };

  // Of a block that is circling.
  virtual Poller find_poller() const = 0;

  // Set before each turn. If `run_turn` returns false, the threads have all returned, or this waits.
  Exec* call = nullptr;
};

// For each host thread, a finished block of either engine, whose memory the next one takes over.
std::unique_ptr<ThreadBlock>& spare_block(bool is_native);

[[noreturn]] void report_deadlock(const Exec& call, const ThreadBlock::Poller& poller);

// "block 0, thread 5" and what it is doing.
Party party_at(const Exec& call, int64_t warp, LaneGroup group, Text doing);

}  // namespace pypto
