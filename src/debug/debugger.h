// Follows one launch, on the calling thread, and stops it by not returning from an event.
#pragma once

#include <deque>
#include <set>
#include <unordered_map>

#include "debug/writers.h"
#include "machine/launch.h"

namespace pypto::debug {

// Where a program or a body stands.
struct Position {
  const Code* code = nullptr;
  const Step* step = nullptr;
  Byte* frame = nullptr;
  int warp = -1;  // outside SIMT functions
  uint32_t active = 1;
};

// One level of a backtrace.
struct Frame {
  Core* core;
  LocationId location;
  const Step* statement;  // its mark
  Byte* cells;
  const Code* code;
};

// A command that was issued to a pipe.
struct Command {
  LocationId location{};
  const Step* step = nullptr;
  std::vector<Trip> trips;
  std::vector<std::pair<int, int64_t>> tickets;  // for each mutex that it locks
  std::string wait_reason;
  bool is_running = false;
};

struct CoreState {
  Core* core = nullptr;
  Position program;
  Position body;  // `code` is null between calls
  std::array<std::deque<Command>, kPipeCount> queues;
  std::array<LocationId, kPipeCount> last_done{};

  const Position& innermost() const { return body.code != nullptr ? body : program; }
  std::vector<Frame> backtrace() const;  // innermost first
  // For a pipe with a command in its queue: "waits for ...", or "runs".
  std::string activity(PipeType pipe) const;
};

// Some bytes of a storage or of a block's buffer.
struct Watched {
  int number;
  const Byte* first;
  int64_t size;
  int64_t block;  // whose buffer it is, which a later block may get; -1 in GM
};

enum class Stop : uint8_t { Breakpoint, Step, Fault, End, Write };

class Debugger : public Listener {
 public:
  void launch_began(Launch& launch) override { launch_ = &launch; }
  void launch_ended(Launch& launch, bool completed) override;
  void block_began(Block& block) override;
  void block_ended(Block& block) override;
  void issued(Exec& x) override;
  void began(Exec& x) override;
  void ended(Exec& x) override;
  Byte* accessing(Exec& x, const Access& access, Byte* buffer) override;
  void faulted(Block& block, const Finding& finding) override;

  void set_breakpoints(std::set<std::pair<std::string, int>> places);
  // Stops at the next statement of this core, and of this thread unless that is -1, with at most `depth`
  // calls above it. Once the thread has returned any statement of its core will do, and once the core has,
  // any.
  void step(int64_t core, int thread, int depth) { goal_ = {core, thread, depth}; }
  void step_anywhere() { goal_ = Goal{}; }
  void run_on() { goal_.reset(); }
  bool is_at_goal() const;
  // Stops after each write to those bytes.
  void watch(const Watched& bytes) { watched_.push_back(bytes); }
  void unwatch(int number);

  // These are valid while the launch is stopped.
  Launch& launch() const { return *launch_; }
  const std::map<int64_t, CoreState>& cores() const { return cores_; }
  int64_t current_core() const { return current_ != nullptr ? current_->core->id : -1; }
  const Writers& gm_writers(int64_t argument) { return gm_writers_[launch_->arguments[argument].storage]; }
  int64_t write_count() const { return write_count_; }
  // The watched bytes that the last step has written: their number, and the thread or -1.
  const std::vector<std::pair<int, int>>& hits() const { return hits_; }
  Writers& buffer_writers(const Core& core, MemorySpace space, int64_t subblock);

 protected:
  // The launch goes on when this returns. `fault` is null unless that is the reason.
  virtual void stopped(Stop reason, const Finding* fault) = 0;

 private:
  struct Goal {
    int64_t core = -1;  // any
    int thread = -1;
    int depth = 0;
  };

  CoreState& state_of(const Exec& x);
  std::vector<Trip> trips_at(const Position& position);
  bool has_breakpoint(const Step& statement);
  void note_hits(const Exec& x, const Access& access, const Byte* buffer);

  Launch* launch_ = nullptr;
  std::map<int64_t, CoreState> cores_;  // those that have begun and not ended
  CoreState* current_ = nullptr;
  std::optional<Goal> goal_;
  std::vector<Watched> watched_;
  std::vector<std::pair<int, int>> hits_;
  int64_t write_count_ = 0;
  std::set<std::pair<std::string, int>> breakpoints_;
  std::vector<int8_t> breaks_at_;  // for each location: -1 until it is looked up
  std::unordered_map<const Step*, std::vector<const Step*>> loops_;
  std::unordered_map<const Byte*, Writers> gm_writers_;  // by storage, which arguments may share
};

}  // namespace pypto::debug
