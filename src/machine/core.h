// A core: a scalar program with a program counter of its own, and the pipes that it issues to.
//
// Commands run in program order. When one must wait, the program stalls there and the other cores
// get their turn. Only if none of them can move does the program run ahead and leave the command
// queued, as the device would have from the start. Loops run in turns of so many back-edges, in case they
// are polling for another core.
#pragma once

#include "machine/buffer.h"
#include "machine/exec.h"
#include "machine/spaces.h"
#include "support/attachments.h"

namespace pypto {

class Block;
class Launch;
class Watchpoint;

// Locks of one id are granted in program order.
struct Mutex {
  int64_t tickets = 0;
  int64_t releases = 0;
};

// How a core goes through a stretch of its program that may be compiled.
struct RegionVisit {
  enum class Way : uint8_t {
    Outside,
    Interpreted,
    Replayed,  // compiled code has moved the data, and only the scalar steps are left
    Skipped,   // it has done all, and the program ends there
  };

  Way way = Way::Outside;
  uint32_t end = 0;        // the step after it
  void* region = nullptr;  // the rest is the launch's own
  int64_t since = 0;
};

// A pipe whose first command cannot go on.
struct Waiter {
  PipeType pipe;
  LocationId location;
  std::string reason;
  bool polls = false;      // it is no command, but a loop of the program
  bool is_behind = false;  // see `Exec::wait_behind`
};

class Core {
 public:
  enum class Outcome : uint8_t {
    Finished,
    Blocked,
    Yielded,  // lets the other cores of its block go first
    Spun,     // its turn is over
  };

  Core(Block& block, Side side, int subblock);
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core();

  Outcome run();
  bool finished() const;
  // Grows whenever anything happens.
  uint64_t progress() const { return progress_; }
  bool waits_for_grid() const;
  bool can_run_ahead() const;
  void run_ahead();
  // Its block's turn has ended. Others may be polling for what it would do if it ran ahead.
  void wear_patience();
  std::vector<Waiter> waiters();

  bool idle(PipeType pipe) const;
  bool has_queued_commands() const { return queued_ > 0; }
  // Call at each loop back-edge: it notices Ctrl-C and the failure of other cores.
  void tick() {
    if (--ticks_ <= 0) poll();
  }
  void poll();
  // Shortens its turn, which still ends at a back-edge. A back-edge costs 1.
  void idle_for(int64_t cycles) { turn_left_ = static_cast<int>(std::max<int64_t>(turn_left_ - cycles, 1)); }
  void end_turn_soon() { turn_left_ = 1; }

  uint32_t mutexes_of(const Step& step) const;  // a bit for each that `auto_mutex` locks
  int64_t take_ticket(int id);
  uint32_t held_mutexes() const { return held_mutexes_; }  // a bit for each with a lock not yet undone
  // For a lock with this ticket. False if it must wait, and then `x` says why.
  bool acquire(Exec& x, int id, int64_t ticket);
  void release(Exec& x, int id);

  // Memory for the frames of the body that is running, valid until the next call.
  Byte* scratch(size_t bytes);
  Byte* frame() const { return frame_.data(); }
  std::string name() const;  // "vector core 3"

  Block& block;
  Launch& launch;
  const Code& code;
  const Side side;
  const int subblock;
  const int64_t index;  // what get_block_idx() returns
  const int64_t id;     // from 0, over all cores of the launch

  ControlState control;
  std::array<Mutex, kMutexCount> mutexes{};
  bool touched_gm = false;
  Watchpoint* watchpoint = nullptr;
  Attachments attachments;

 private:
  struct Command;
  struct Pipes;
  class Loops;

  Outcome run_turn();
  template <bool Observed>
  Outcome interpret();
  bool is_circling() const;
  bool passes_compiled_region();
  void issue(const Step& step);
  bool attempt(Command& command, std::string* reason = nullptr);
  bool complete(Exec& x);
  void drain();
  Exec exec();

  AlignedBytes frame_;
  AlignedBytes scratch_;
  std::unique_ptr<Pipes> pipes_;     // made when the first command has to wait
  std::unique_ptr<Loops> loops_;     // made when the first turn ends
  std::optional<PipeType> stalled_;  // the pipe of the command at which the program stands
  int64_t queued_ = 0;
  uint32_t held_mutexes_ = 0;
  uint32_t pc_ = 0;
  const Byte* region_starts_ = nullptr;  // see `Launch::region_starts`
  RegionVisit region_;                   // the one that the program is in
  uint64_t serial_ = 0;
  uint64_t progress_ = 0;
  int ticks_ = 0;
  int turn_left_;
  int turns_waited_ = 0;    // since a queued command last ended
  uint32_t back_edge_ = 0;  // the outermost that was taken; see `Spinner`
  bool paused_ = false;
};

// One core, or a Cube core and its two Vector cores, with their buffers. It runs on one thread at a time.
class Block {
 public:
  enum class Outcome : uint8_t { Finished, Spun, Stuck };

  Block(Launch& launch, int64_t index);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  // With `impatient`, no other block can move, so waiting for one is no reason to stand still.
  Outcome run(bool impatient);
  bool can_run_ahead() const;

  // All of it can be read, and its declared part written. `subblock` matters for UB only.
  Byte* buffer(MemorySpace space, int64_t subblock);
  Buffer& late_zeroed(MemorySpace space, int64_t subblock) {
    Buffer& buffer = buffers_[buffer_index(space, subblock)];
    if (!buffer.is_open()) open(space, subblock);
    return buffer;
  }

  Launch& launch;
  const int64_t index;
  Attachments attachments;
  std::vector<std::unique_ptr<Core>> cores;  // the Cube core first

 private:
  void open(MemorySpace space, int64_t subblock);

  Outcome run_cores(bool impatient);

  std::array<Buffer, kSpaceCount> buffers_;
};

}  // namespace pypto
