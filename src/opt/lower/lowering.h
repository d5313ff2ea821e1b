// Translates a subject into lowered code, as each operation's `run` would act on the frame.
//
// Every word of a cell becomes a variable, and every rule that could fault, wait or warn becomes a guard.
// Vector functions are inlined. The code is naive: `simplify` comes next.
#pragma once

#include "ir/op_table.h"
#include "opt/writer.h"

namespace pypto::opt {

struct TileWords {
  Term base;    // the address of the declared tile
  Term offset;  // of a slice
  Term rows;
  Term cols;
  Term mutexes;
};

// The unaligned loads and stores of a vector function; see streams.cpp.
struct Streams {
  std::optional<Assumption> assumption;  // empty if they run in precompiled code
  Args stored;
};

class Lowering {
 public:
  explicit Lowering(Unit& unit);
  void run();

  // The rule of an operation returns false, with `refuse`, if it cannot lower the instruction.
  using Rule = bool (*)(Lowering&, const Instr&);
  bool refuse(Text reason);

  // The kernel's scalars, registers and masks.
  Term get(Value* value);
  void set(Value* value, Value* lowered) { set_word(value, 0, lowered); }
  // Parts of other cells, by their offsets.
  Term word(Value* value, size_t offset, DType dtype = DType::Int64);
  void set_word(Value* value, size_t offset, Value* lowered);
  Term item(Value* list, size_t index);

  // All that a cell holds, whatever its kind; see descriptors.cpp. Empty if that cannot be followed.
  Args contents(Value* value);
  void set_contents(Value* value, const Args& words);
  TileWords tile(Value* value);
  // The place for a tile's bytes.
  Value* place_of(Value* tile);
  // The storage that a Tensor or Ptr points into, and a field of its `Argument`.
  Value* storage_of(Value* pointer);
  Term argument_field(Term argument, size_t offset, DType dtype);

  // Code that runs before all other, and the address of a cell as the subject starts.
  Value* at_start(const std::function<Value*()>& write);
  Term cell_address(const Value& value);
  // A variable that belongs to the core, by a number of the caller's choice.
  Value* core_variable(int64_t key, const std::function<Value*()>& initial);
  Value* control_variable();

  // Of the instruction that is being lowered.
  void require(Value* condition) { w.guard(condition, Claim::Compiles); }
  void set_operand(size_t operand) { like_.origin_operand = static_cast<uint32_t>(operand); }
  // Runs `body` if the shape has elements, which it is assumed to have.
  void unless_empty(Term rows, Term cols, const Writer::Body& body);
  void lower_call(const Instr& call);
  // Whether the kernel's function has such an instruction anywhere.
  bool mentions(const OpDef& op) const { return mentioned_.contains(&op); }
  bool is_from_call_back(const Value* value) const { return called_back_.contains(value); }

  Unit& unit;
  Writer w;
  Streams streams;  // of the function that is being lowered

 private:
  void lower(std::span<Instr* const> instrs);
  void lower(const Instr& instr);
  void lower_construct(const Instr& instr);
  void lower_vector_function(std::span<Instr* const> body);
  bool apply_rule(const Instr& instr);
  bool can_call_back(const Instr& instr) const;
  void call_back(const Instr& instr);
  Value* variable(Value* value, size_t offset, const Type& type);
  Value* initial_word(Value* value, size_t offset, const Type& type);

  Instr like_;
  Region start_;
  Region* call_start_ = nullptr;  // of the vector function that is being inlined
  const Instr* call_ = nullptr;
  std::string reason_;
  std::map<std::pair<uint32_t, size_t>, Value*> variables_;
  std::map<int64_t, Value*> core_variables_;
  std::unordered_map<const Instr*, Instr*> constructs_;
  std::unordered_set<const OpDef*> mentioned_;
  std::unordered_set<const Value*> called_back_;
};

// Defining one at namespace scope enters the rules.
struct Rules {
  Rules(std::initializer_list<OpTable<Lowering::Rule>::Entry> rules);
};

// For families that are known by a trait.
bool lower_formula(Lowering& lowering, const Instr& instr);
// Requires that `auto_mutex` would not make the command wait.
void require_unlocked(Lowering& lowering, const Instr& command, Claim claim);
// For a command that no rule takes. False if it must be an obstacle.
bool lower_command(Lowering& lowering, const Instr& instr);
// The offsets of the `contents` of a Tensor or a Ptr.
std::vector<size_t> pointer_words(const Value& value);
// What a word of a descriptor is known to start as, whatever the frame holds; null if it is not.
Value* known_word(Lowering& lowering, Value* value, size_t offset);
// The word of a descriptor that stands for `TileWords::offset`, which the frame does not have.
bool is_slice_offset(const Value& value, size_t offset);

// Fills rows of a Vec tile with the low bytes of `pattern`, in the rare case that there are any.
void pad(Lowering& lowering, Value* tile, Term offset, int64_t pitch, Term rows, Term cols, uint64_t pattern);

// Of a register's load or store.
Term offset_in_tile(Lowering& lowering, const Instr& access);

Streams find_streams(const Unit& unit, std::span<Instr* const> body);
// That an access meets no byte which a stream other than its own holds back.
void guard_held_bytes(Lowering& lowering, Term base, Term offset, Term length, const Value* own = nullptr);
void guard_flushed(Lowering& lowering);

Args record_contents(Lowering& lowering, Value* record);
void set_record_contents(Lowering& lowering, Value* record, const Args& words);

}  // namespace pypto::opt
