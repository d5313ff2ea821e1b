// Value numbering for `simplify`: one instruction for each distinct pure computation, as far out as it can
// stand.
#pragma once

#include "opt/writer.h"

namespace pypto::opt {

class Numbering {
 public:
  explicit Numbering(Unit& unit) : unit_(unit) {}

  // Instructions go to the innermost open region, or to the end of an outer one.
  void open(Region& region) { scopes_.push_back({&region}); }
  void close();
  Region& region() const { return *scopes_.back().region; }
  void append(Instr* instr) { append(instr, scopes_.size() - 1); }
  // Says that a loop's counter belongs to the open region.
  void note_made_here(const Value& value) { depth_of(value) = scopes_.size() - 1; }
  bool is_usable(const Value& value) {
    return value.role == Role::Constant || depth_of(value) < scopes_.size();
  }

  // The value of a pure instruction with one result, which it may append or change.
  Value* value_of(Instr& instr);
  Value* select(Value* condition, Value* a, Value* b, const Instr& like);
  // False if an open region has had an instruction with this operation and these operands.
  bool is_first(const OpDef& op, Args args);

 private:
  struct Key {
    const OpDef* op;
    const LaneKernel* lanes;
    DType dtype;
    Args args;

    bool operator==(const Key&) const = default;
  };
  struct Hash {
    size_t operator()(const Key& key) const;
  };
  struct Scope {
    Region* region;
    std::vector<const Key*> keys;
  };

  size_t& depth_of(const Value& value);
  void append(Instr* instr, size_t depth);
  Value* numbered(Instr& instr);
  Instr& make(const OpDef& op, const LaneKernel* lanes, Args args, DType result, const Instr& like);
  Instr& make(ScalarFunction function, Value* a, Value* b, const Instr& like);

  Value* canonical_sum(Affine form, const Instr& like);
  Value* without_known_choices(Instr& choice);
  Value* through_constant_choice(const Instr& instr);
  Value* simpler_comparison(const Instr& instr, ScalarFunction function);
  Value* low_bits(Instr& instr);

  Unit& unit_;
  std::vector<Scope> scopes_;
  std::vector<size_t> depths_;
  std::unordered_map<Key, Value*, Hash> values_;
  AffineForms forms_;
};

}  // namespace pypto::opt
