// One instruction while it runs: what an operation's `run` works with.
//
// All memory is reached through `read`, `write`, `update` or `touch`. That one call checks the
// bounds and tells the checker and the profiler the exact footprint, so name only bytes that the
// device would touch, and name them before touching them.
#pragma once

#include "machine/code.h"

namespace pypto {

class Core;
class Listener;

// `rows` runs of `bytes`, `pitch` apart, and all that `planes` times. In bytes, from an operand's start.
struct Span {
  int64_t offset = 0;
  int64_t bytes = 0;
  int64_t rows = 1;
  int64_t pitch = 0;
  int64_t planes = 1;
  int64_t plane_pitch = 0;
  const int64_t* row_offsets = nullptr;  // in place of the pitch, for gathers and threads
  const Byte* row_active = nullptr;      // rows whose byte is 0 are not touched

  bool empty() const { return bytes <= 0 || rows <= 0 || planes <= 0; }
  int64_t row_offset(int64_t row) const {
    return row_offsets != nullptr ? row_offsets[row] : far_mul(row, pitch);
  }

  // Calls `visit(offset, row)` for each run that is touched.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    if (empty()) return;
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t row = 0; row < rows; ++row) {
        if (row_active == nullptr || row_active[row] != 0)
          visit(offset + plane * plane_pitch + row_offset(row), row);
      }
    }
  }
};

struct Access {
  Use use = Use::Reads;  // Reads, Writes or Updates
  size_t arg = 0;        // the operand through which it goes
  MemorySpace space = MemorySpace::DDR;
  int64_t owner = 0;  // for GM the launch's argument; for UB the sub-block
  int64_t start = 0;  // the operand's, in its buffer or storage
  Span span;
  bool is_atomic = false;
};

constexpr FindingCode out_of_bounds(MemorySpace space) {
  return space == MemorySpace::DDR ? kGmOutOfBounds : kTileOutOfBounds;
}

// Whom an unanswered wait depends on.
enum class Scope : uint8_t { Block, Grid };

// A signal between pipes or cores. An `Acquire` comes after each `Release` of the same channel and
// round, and so after everything earlier on the releasing pipes. The channel of an atomic is its element,
// which has a single round.
struct SyncEvent {
  enum class Action : uint8_t {
    Release,
    Acquire,
    Barrier,  // everything earlier on this pipe has ended
    Drain,    // everything earlier on this core has ended
  };
  enum class Family : uint8_t { None, Flag, Mutex, CrossCore, SyncAll, UnitFlag, Atomic };

  Action action = Action::Barrier;
  Family family = Family::None;
  uint64_t channel = 0;  // unique in its family, over the whole launch
  int64_t round = 0;     // counts from 0
  int64_t id = 0;        // the user's event or mutex id
};

class Exec {
 public:
  enum class Status : uint8_t { Done, Waiting, WaitingForGrid, Paused };

  const Instr& instr() const { return *step->instr; }
  const OpDef& op() const { return *instr().op; }
  const Module& module() const;
  template <class T>
  const T& plan() const {
    return *static_cast<const T*>(instr().plan.get());
  }

  // Arguments, by the position of their parameter in the record.
  bool has(size_t arg) const { return arg < step->arg_count && step->args[arg] != nullptr; }
  const Value& value(size_t arg) const { return *step->args[arg]; }
  const Type& type(size_t arg) const { return value(arg).type; }
  DType dtype(size_t arg) const { return type(arg).dtype; }
  Byte* cell(size_t arg) const { return frame + step->cells[arg]; }
  template <class T>
  T& as(size_t arg) const {
    return *reinterpret_cast<T*>(cell(arg));
  }
  int64_t integer(size_t arg) const { return as<int64_t>(arg); }
  const int64_t* integers(size_t arg) const { return &as<int64_t>(arg); }
  Tile& tile(size_t arg) const { return as<TileCell>(arg).get(); }
  Tensor& tensor(size_t arg) const { return as<Tensor>(arg); }
  template <LanguageEnum E>
  E option(size_t arg) const {
    return static_cast<E>(value(arg).integer);
  }

  const Type& result_type(size_t index = 0) const { return instr().results[index]->type; }
  Byte* result(size_t index = 0) const { return cell(step->arg_count + index); }
  template <class T>
  T& result_as(size_t index = 0) const {
    return *reinterpret_cast<T*>(result(index));
  }

  // Memory, through a tile, Tensor or Ptr argument. Each returns the address of `span.offset`.
  const Byte* read(size_t arg, const Span& span) { return touch(access(Use::Reads, arg, span)); }
  Byte* write(size_t arg, const Span& span) { return touch(access(Use::Writes, arg, span)); }
  Byte* update(size_t arg, const Span& span) { return touch(access(Use::Updates, arg, span)); }
  // In two steps, to change its owner or mark it atomic in between.
  Access access(Use use, size_t arg, const Span& span) const;
  Byte* touch(const Access& access);
  bool fits(const Access& access) const;
  int64_t capacity(const Access& access) const;  // of its buffer or storage
  // For fast paths that make their own test: the part of that which they may touch.
  struct Direct {
    Byte* start;
    int64_t bytes;
  };
  Direct direct(const Access& access) const;

  // A command that cannot go on calls one of these and returns; it is run again later. `wait` is for
  // one that has had no effect yet and needs another pipe or core to act. Its text completes "waits
  // for", and is only formatted for a report.
  void wait(Scope scope, Text reason);
  // The same, for a wait that is only long when an earlier command of this core is waiting.
  void wait_behind(Text reason);
  void pause() { status = Status::Paused; }
  void signal(const SyncEvent& event);

  // The user's name for a tile or tensor argument: "tile `row`".
  std::string name_of(size_t arg) const;
  // "vector core 3", with the thread if there is one.
  std::string who(int lane = -1) const;

  [[noreturn]] void fault(FindingCode code, Text message, Text help = {}, int lane = -1) const;
  // A finding for checking mode; nothing otherwise. Test `checking()` before doing work for one.
  void report(Severity severity, FindingCode code, Text message, Text help = {}, int lane = -1) const;
  bool checking() const;
  bool sanitizing() const;  // see `Listener::sanitizes`
  // As `report`, but a plain run also warns, once for each line.
  void warn(Severity severity, FindingCode code, Text message, Text help = {}) const;

  Core* core = nullptr;
  Byte* frame = nullptr;
  const Step* step = nullptr;
  Listener* listener = nullptr;
  const ControlState* control = nullptr;
  PipeType pipe = PipeType::S;
  Status status = Status::Done;
  bool waits_behind = false;
  uint64_t serial = 0;           // of the command, in its core's program order
  const Exec* caller = nullptr;  // in a body: the command that runs it
  std::string* wait_reason = nullptr;

  // In a SIMT function. Pure operations compute all lanes; the others act on the active ones.
  int lanes = 1;
  uint32_t active = 1;
  int warp = 0;
};

}  // namespace pypto
