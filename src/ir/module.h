// The IR: a module of functions, each a tree of instructions over typed values.
//
// A value is written once, by the instruction that makes it, unless it is a variable. Variables
// carry names across joins, and every register is one. Control flow is structured (ir/control.h).
#pragma once

#include <memory>
#include <optional>

#include "ir/type.h"
#include "support/errors.h"

namespace pypto {

struct Function;
struct Instr;
struct LaneKernel;
struct OpDef;
enum class Trait : uint16_t;

struct Location {
  std::string file;
  int line = 0;
  int column = 0;
  std::string function;
  LocationId caller{};  // the call that expanded this helper
};

enum class Role : uint8_t { Result, Variable, Parameter, Constant };

struct Value {
  Type type;
  Role role = Role::Result;
  uint32_t id = 0;            // unique in the module
  Function* owner = nullptr;  // null for constants
  Instr* producer = nullptr;  // of a Result
  std::string name;           // the user's, if any
  bool invariant = false;     // has one value from the function's start
  bool is_literal = false;    // a number written in the call itself

  // A constant's payload. Floats keep Python's double; UINT64 keeps its bits in `integer`.
  int64_t integer = 0;  // also a bool, an enum's value
  double real = 0;
  std::string text;
  const EnumDef* enumeration = nullptr;
  std::vector<Value*> elements;  // of a Tuple, a Config or Integers; null stands for None

  // Of a tile or group, where it is known: its entry in Module::tiles, and a tile's slot in it.
  // The declared value itself is an invariant variable, which starts as declared.
  int declaration = -1;
  int slot = -1;
  // The Vec tile that this one is a slice of, or the caller's value that a body's parameter takes.
  Value* source = nullptr;

  bool is(Kind kind) const { return type.kind == kind; }
  bool is_constant() const { return role == Role::Constant && type.kind != Kind::Tuple; }
  bool is_integer() const { return is(Kind::Scalar) && pypto::is_integer(type.dtype); }
  DType dtype() const { return type.dtype; }
};

using Region = std::vector<Instr*>;

struct Instr {
  const OpDef* op = nullptr;
  LocationId location{};
  std::vector<Value*> args;  // one for each of the operation's parameters; null if omitted
  std::vector<Value*> results;
  std::vector<Region> regions;
  std::optional<PipeType> pipe;       // set if a kernel issues it to a pipe as a command
  uint32_t unlocked = 0;              // bit i: `auto_mutex` leaves argument i alone
  const LaneKernel* lanes = nullptr;  // the lane function that it applies, if any
  Instr* target = nullptr;            // of `exit`
  Function* callee = nullptr;         // of a VF call or a SIMT launch
  std::shared_ptr<const void> plan;   // whatever else `bind` worked out for `run`
  // In optimised code: the kernel's instruction that it comes from, and which of that one's operands.
  const Instr* origin = nullptr;
  uint32_t origin_operand = 0;
};

enum class Side : uint8_t { Vector, Cube };
enum class FunctionKind : uint8_t { Program, Registers, Threads };

struct Function {
  std::string name;
  FunctionKind kind = FunctionKind::Program;
  Side side = Side::Vector;
  LocationId location{};
  int64_t max_threads = 0;
  std::vector<Value*> parameters;
  Region body;
};

// One `make_tile`, `make_tile_group` or `reinterpret`.
struct TileDeclaration {
  std::string name;
  LocationId location{};
  Side side = Side::Vector;  // of the program that declared it
  Type type;                 // of one tile
  bool is_group = false;
  std::vector<int64_t> addresses;  // one for each slot
  std::vector<uint32_t> mutexes;   // for each slot, a bit for each id
  bool automatic_mutexes = false;  // mutex_ids="auto"
  bool states_compact = true;      // its TileType does not leave `compact` to the default
  std::vector<int64_t> forward_ids;
  std::vector<int64_t> backward_ids;

  int64_t packed_size() const { return packed_bytes(type.dtype, type.elements()); }  // of one slot
};

struct OpUse {
  const OpDef* op;
  std::optional<DType> dtype;
};

class Module {
 public:
  Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  Value* new_value(Type type, Role role, Function* owner);
  Instr* new_instr(const OpDef& op, LocationId location);
  Function* new_function();

  const Location& at(LocationId id) const { return locations[static_cast<size_t>(id)]; }
  size_t instr_count() const { return instrs_.size(); }
  size_t value_count() const { return values_.size(); }
  bool is_mixed() const { return vector_program != nullptr && cube_program != nullptr; }
  Function* program(Side side) const { return side == Side::Cube ? cube_program : vector_program; }

  // The programs, then each body that they call.
  std::vector<Function*> functions() const;

  std::string name;
  bool auto_mutex = true;
  Function* vector_program = nullptr;
  Function* cube_program = nullptr;
  std::vector<Location> locations;
  std::vector<TileDeclaration> tiles;
  std::vector<Finding> remarks;  // warnings and notes from compilation, shown when checking
  std::vector<OpUse> uses;       // each call of a public operation

 private:
  std::vector<std::unique_ptr<Value>> values_;
  std::vector<std::unique_ptr<Instr>> instrs_;
  std::vector<std::unique_ptr<Function>> functions_;
};

// Calls `visit` on each instruction, parents first.
template <class Visit>
void walk(const Region& region, const Visit& visit) {
  for (Instr* instr : region) {
    visit(*instr);
    for (const Region& inner : instr->regions) walk(inner, visit);
  }
}

bool has_trait(const Module& module, Trait trait);  // whether any instruction's operation has

std::string to_string(Side side);          // "vector", "cube"
std::string describe(const Value& value);  // for users: "the integer 3", "a Vec tile [8, 64] of DT_FP32"

// The stable text form.
std::string to_string(const Module& module);
std::string to_string(const Module& module, const Function& function);

}  // namespace pypto
