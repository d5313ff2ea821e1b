// One piece of a kernel while it is optimised.
#pragma once

#include <chrono>
#include <map>
#include <set>

#include "machine/code.h"
#include "opt/remark.h"

namespace pypto::opt {

// Consecutive instructions of a Vector program, or the body of a vector function.
struct Subject {
  const Code* code = nullptr;
  std::span<Instr* const> instrs;
  uint64_t control_word = 0;    // as it starts
  bool starts_program = false;  // so the frame is new
  bool ends_program =
      false;  // otherwise the reference machine repeats its scalar steps, to bring the frame along
  bool is_last_to_use_ub = false;
  // Another core may branch on what it finds in GM. Any store may then be a signal, and none may pass another
  // access.
  bool may_be_polled = false;
  bool (*is_printable)(const Instr&) = nullptr;  // of an operation on registers: the JIT needs no call-back
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
};

// What a pass takes for granted, under a guard. One that fails can make those of later stages fail too.
enum class Claim : uint8_t {
  NoWrap,     // a number is small enough for wrapping not to matter
  NotEmpty,   // a valid shape has elements
  NoPadding,  // a load ends on a block
  FullLanes,  // a count of lanes enables them all

  Compiles,    // the instruction neither faults, waits nor needs a rule that only the reference machine has
  Inlines,     // a vector function holds no obstacle
  Proceeds,    // a command need not wait for a mutex
  Streams,     // nothing depends on when an unaligned store writes its last bytes
  InsideTile,  // an access stays in its tile
  NearTile,    // or less than a register past it

  Fuses,        // an operation has the extent of those before it, and depends on them only element by element
  Forwards,     // a read sees only bytes of the load before it
  Unchanged,    // nothing writes what was loaded while it is still read
  Covered,      // a read sees only bytes of the write before it
  Initialised,  // or only bytes that this core has written
  FillsAll,     // a statement's writes to a tile fill what is stored next, in order
  FillsLast,    // its last ones do
  Apart,        // a store and a read of GM share no byte
  Aligned,      // a store's rows start on blocks
};

constexpr int stage_of(Claim claim) { return claim < Claim::Compiles ? 0 : (claim < Claim::Fuses ? 1 : 2); }

// A claim about an instruction of the kernel.
struct Assumption {
  Claim claim;
  const Instr* origin;
  uint32_t operand = 0;

  auto operator<=>(const Assumption&) const = default;
};
using Assumptions = std::set<Assumption>;

inline Assumption about(const Instr& instr, Claim claim) {
  return {claim, instr.origin, claim == Claim::Compiles ? 0 : instr.origin_operand};
}

// An instruction of the kernel that must be left to the reference machine.
struct Obstacle {
  const Instr* instr;
  std::string reason;
};

class Unit {
 public:
  Unit(const Subject& subject, const Assumptions& refuted);

  const Module& source() const { return subject.code->module; }
  bool is_program() const { return subject.code->function.kind == FunctionKind::Program; }
  // The passes then stop, and leave nothing of use.
  bool is_late() const { return std::chrono::steady_clock::now() > subject.deadline; }

  // There is one value for each integer constant, so they can be compared by address.
  Value* integer(int64_t value, DType dtype = DType::Int64);
  Value* boolean(bool value) { return integer(value ? 1 : 0, DType::Bool); }
  // The same constant as one of the kernel's.
  Value* constant(Value& original);
  Value* new_value(Type type, Role role = Role::Result) {
    return arena_.new_value(std::move(type), role, &function);
  }
  // On the line of `like`, and with its origin.
  Instr* new_instr(const OpDef& op, const Instr& like);
  size_t value_count() const { return arena_.value_count(); }

  bool may_assume(const Assumption& assumption) const { return !refuted_.contains(assumption); }
  int64_t number_of(const Assumption& assumption);

  // For the pass that is running.
  void applied(const Instr& instr, Text text) { remarks.insert({instr.location, pass, true, cat(text)}); }
  void declined(const Instr& instr, Text reason) {
    remarks.insert({instr.location, pass, false, cat(reason)});
  }

  const Subject subject;
  Function function;
  Function precondition;  // the guards, once they have been split off
  std::vector<Assumption> assumptions;
  std::vector<Obstacle> obstacles;
  Assumptions untestable;  // whose guards need what only the function itself computes
  std::set<Remark> remarks;
  std::string_view pass;

  bool has_guarded_accesses = false;  // until then a read counts as an effect, since it may fault
  bool has_commands = false;
  int64_t scratch_bytes = 0;
  // A bit for each page of UB.
  uint64_t pages_written = 0;
  uint64_t pages_exposed = 0;  // whose earlier contents it may read

 private:
  Module arena_;
  const Assumptions& refuted_;
  std::map<std::pair<DType, int64_t>, Value*> integers_;
  std::map<Assumption, int64_t> numbers_;
};

}  // namespace pypto::opt
