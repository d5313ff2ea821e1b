// A module as flat lists of steps with a program counter, so that anything can stop and resume.
#pragma once

#include <algorithm>
#include <atomic>

#include "ir/op.h"
#include "machine/cells.h"
#include "support/attachments.h"

namespace pypto {

struct Code;

// Steps lie in the order of the source, so among diverged threads, running those with the lowest
// program counter first makes them meet again where the language says.
enum class StepKind : uint8_t {
  Op,        // runs on the spot
  Command,   // is issued to `instr->pipe`
  Branch,    // to `target` if cell 0 is false
  Jump,      // forward, to `target`
  ForBegin,  // cells: start, stop, step, counter; to `target` if there is no trip
  ForNext,   // the same cells; back to `target` if there is another
  Repeat,    // back to `target`
  End,
};

// Most steps of a kernel's own program compute offsets, which takes less time than calling their `run`.
enum class Shortcut : uint8_t { None, Words, Assign, Add, Subtract, Multiply, Minimum };

struct Step {
  StepKind kind = StepKind::End;
  Shortcut shortcut = Shortcut::None;
  bool locks = false;       // has tile arguments that `auto_mutex` locks
  bool polls = false;       // the back-edge of a loop that `may_poll`
  bool moves_data = false;  // a command that compiled code does in place of the machine
  uint32_t arg_count = 0;
  uint32_t target = 0;
  void (*run)(Exec&) = nullptr;
  const uint32_t* cells = nullptr;  // the frame offset of each argument, then of each result
  const Instr* instr = nullptr;
  const Value* const* args = nullptr;  // those of `instr`, a load nearer
  const Code* callee = nullptr;
};

struct Code {
  Code(const Module& module, const Function& function);

  uint32_t cell(const Value& value) const { return offsets_[value.id - first_id_]; }

  const Module& module;
  const Function& function;
  int lanes;  // of each scalar's cell
  std::vector<Step> steps;
  AlignedBytes image;                 // a new frame: constants and declared tiles are set, the rest is zero
  size_t bytes_before_registers = 0;  // their cells come last

  struct Parameter {
    Kind kind;
    uint32_t cell;
  };
  std::vector<Parameter> parameters;
  bool polls = false;  // some step does

  // What the JIT wants the caller of a SIMT function's machine code to know. It is set before that code
  // exists.
  mutable std::shared_ptr<const void> native_details;

 private:
  friend class Flattener;
  std::vector<uint32_t> cells_;
  std::vector<uint32_t> offsets_;
  uint32_t first_id_ = 0;
};

// A compiled kernel variant.
class Executable {
 public:
  explicit Executable(std::shared_ptr<Module> module);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;

  const Module& module() const { return *module_; }
  const Code* program(Side side) const { return programs_[static_cast<size_t>(side)]; }
  const std::vector<std::unique_ptr<Code>>& codes() const { return codes_; }
  // The end of the highest tile in the space.
  int64_t declared_bytes(MemorySpace space) const { return declared_bytes_[static_cast<size_t>(space)]; }

  mutable Attachments attachments;  // for what is compiled of it

 private:
  std::shared_ptr<Module> module_;
  std::vector<std::unique_ptr<Code>> codes_;
  std::array<const Code*, 2> programs_{};
  std::array<int64_t, kSpaceCount> declared_bytes_{};
};

// Whether a `for` loop makes a trip with this counter. A step of 0 makes none.
inline bool in_range(int64_t counter, int64_t stop, int64_t step) {
  return step > 0 ? counter < stop : (step < 0 && counter > stop);
}

// Does what the step's `run` would, and returns true, if it has a shortcut. Comparisons are better predicted
// than a jump through a table.
[[gnu::always_inline]] inline bool take_shortcut(const Step& step, Byte* frame) {
  const Shortcut shortcut = step.shortcut;
  if (shortcut == Shortcut::None) return false;
  const uint32_t* const cells = step.cells;
  const int64_t count = step.arg_count;
  if (shortcut == Shortcut::Words) {
    Byte* const result = frame + cells[count];
    for (int64_t i = 0; i < count; ++i) store(result, i, load<uint64_t>(frame + cells[i]));
    return true;
  }
  const auto a = load<uint64_t>(frame + cells[0]);
  const auto b = load<uint64_t>(frame + cells[1]);
  if (shortcut == Shortcut::Assign) store(frame + cells[0], 0, b);
  else if (shortcut <= Shortcut::Subtract)
    store(frame + cells[2], 0, shortcut == Shortcut::Add ? a + b : a - b);
  else if (shortcut == Shortcut::Multiply) store(frame + cells[2], 0, a * b);
  else store(frame + cells[2], 0, std::min(static_cast<int64_t>(a), static_cast<int64_t>(b)));
  return true;
}

// The step after a control step of one-lane code.
[[gnu::always_inline]] inline uint32_t follow(const Step& step, Byte* frame, uint32_t pc) {
  if (step.kind == StepKind::Branch) return frame[step.cells[0]] != 0 ? pc + 1 : step.target;
  if (step.kind == StepKind::Jump || step.kind == StepKind::Repeat) return step.target;
  const auto operand = [&](size_t index) { return load<int64_t>(frame + step.cells[index]); };
  int64_t counter = operand(0);
  const bool wrapped =
      step.kind == StepKind::ForNext && __builtin_add_overflow(operand(3), operand(2), &counter);
  const bool trip = !wrapped && in_range(counter, operand(1), operand(2));
  if (trip) store(frame + step.cells[3], 0, counter);
  return trip == (step.kind == StepKind::ForNext) ? step.target : pc + 1;
}

}  // namespace pypto
