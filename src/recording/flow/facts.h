// What a kernel's text says about the flow of values through each instruction.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "machine/code.h"
#include "ops/simt/special.h"
#include "recording/flow/meanings.h"

namespace pypto::recording {

// How an instruction's results line up with its operands. wiring.cpp has a function for each.
enum class Shape : uint8_t {
  Skipped,  // nothing that is followed goes through it
  Control,
  Call,
  Assignment,
  Transfer,  // the bytes that it reads, in their order
  Element,   // one element for each lane, to or from memory
  Probed,    // moves bytes in some other way, which running it on numbered bytes shows
  Fill,
  Scalars,
  Formula,
  TileComparison,
  RegisterLanes,
  RegisterConversion,
  TileReduction,
  RegisterReduction,
  WarpReduction,
  Atomic,
  Product,
  Fixpipe,
  Sort,
  Opaque,  // each result depends on all operands in its lane or row, or else on all
};

// A step of an element's computation. With no function it is a conversion that keeps the value.
struct Stage {
  static constexpr uint8_t kPrevious = 0xFF;

  const Meaning* meaning = nullptr;
  std::array<uint8_t, 3> terms{};
  SpecialFormula special = nullptr;  // of all the terms
  // In place of a meaning, for what works on bits.
  const LaneKernel* lanes = nullptr;
  std::optional<Cast> cast;
  DType result = DType::Fp32;
};

struct Facts {
  Shape shape = Shape::Skipped;
  int line = 0;                        // in `Lines`
  std::vector<Stage> stages;           // where the text decides them
  bool mixes_lanes = false;            // each result may depend on all of its mask
  bool changes_descriptor = false;     // as `set_validshape` does to its first argument
  bool shares_record = false;          // it copies one to or from the buffer that the cores of a block share
  bool joins_bits = false;             // it is the OR of two registers
  bool is_on_whole_scalars = false;    // its operands and results are all integers or truth values
  bool converts = false;               // and does nothing else, but perhaps to scale
  std::vector<const Value*> counters;  // of the loops round it, outermost first
  // The branches and loops on followed values that decide whether it runs.
  std::vector<const Instr*> guards;
  int64_t guard_number = 0;            // unique in the kernel
  std::vector<const Value*> assigned;  // of such a branch or loop: the variables that it decides
};

struct Line {
  std::string file;
  int number;

  auto operator<=>(const Line&) const = default;
};

// Numbers the lines of all the kernels of a recording.
class Lines {
 public:
  int number(const Location& place);
  const Line& operator[](int number) const { return lines_[number]; }
  int size() const { return static_cast<int>(lines_.size()); }

 private:
  std::vector<Line> lines_;
  std::map<Line, int> numbers_;
};

class KernelFacts {
 public:
  KernelFacts(const Module& module, Lines& lines);

  const Facts& of(const Instr& instr) const { return facts_.at(&instr); }
  // False for constants, and for the integers and descriptors that owe nothing to memory.
  bool follows(const Value& value) const;

  bool quantises = false;  // some instruction converts a float to an integer of 8 bits or fewer
  bool has_floats = false;
  std::set<int> integral_lines;  // which may round to a whole number
  bool has_guarded_calls = false;

 private:
  struct Scope;

  bool follows_any(const std::vector<Value*>& values) const;
  void follow(const Value* value);
  void spread(const Instr& instr, bool is_guarded);
  void visit(const Region& region, Scope& scope);
  void visit_construct(const Instr& instr, Scope& scope);

  std::unordered_map<const Instr*, Facts> facts_;
  std::vector<bool> followed_;  // by value
  // These have other names, so all of a kind are followed or none.
  bool follows_tiles_ = false;
  bool follows_records_ = false;
  bool has_changed_ = false;
};

constexpr bool is_descriptor(Kind kind) {
  return kind == Kind::Integers || kind == Kind::Pointer || kind == Kind::Tensor || kind == Kind::Tile ||
         kind == Kind::Group;
}

}  // namespace pypto::recording
