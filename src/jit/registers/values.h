// What is known of a vector function's scalars, registers and masks at one point of its code.
//
// Between joins a value is an LLVM operand in whatever form made it, so a constant mask costs nothing
// and a broadcast stays a scalar. Only across a join does it go through a variable.
#pragma once

#include <map>
#include <variant>

#include "ir/operands.h"
#include "jit/emitter.h"
#include "machine/code.h"
#include "numeric/mask_bits.h"

namespace pypto::jit::registers {

// Of a register's lanes: FP32 as floats, and all else as integers.
Shape lane_shape(DType dtype);
Shape integer_lanes(int64_t width);

// The lanes 0, n, 1, n + 1 and so on of two vectors of `n`.
std::vector<int64_t> interleaving(int n);

// A scalar or a data register.
struct Data {
  Operand bits;  // for a register, 256 bytes in any shape, or one lane that stands for all
  // Set if each NaN of that dtype stands for the canonical one. Arithmetic need not care which it is.
  std::optional<DType> loose = std::nullopt;

  // The same numbers for less work, with any bits for a NaN. Only if it is not loose.
  std::optional<std::pair<DType, Operand>> relaxed = std::nullopt;

  Operand exact() const;
  // Of a register: all its lanes, with exact bits.
  Operand as(Shape shape) const;
  // For arithmetic in `dtype`: NaNs may be loose, and one lane may stand for all.
  Operand number(DType dtype) const;
  // The same where the bits of a NaN cannot matter at all.
  Operand any_number(DType dtype) const {
    return relaxed && relaxed->first == dtype ? relaxed->second : number(dtype);
  }
};

class Mask {
 public:
  static Mask known(const MaskBits& bits) { return {Form::Known, {}, 1, bits}; }
  // The lanes of `width` bytes that start before byte `end`, an i64 in 0..256.
  static Mask leading(const Operand& end, int64_t width) { return {Form::Leading, end, width}; }
  // From an i1 for each lane.
  static Mask of_flags(const Operand& flags) { return {Form::Flags, flags, kRegisterBytes / flags.lanes()}; }
  static Mask of_bytes(const Operand& bytes) { return {Form::Bytes, bytes, 1}; }

  bool is_full(int64_t width) const;  // as far as is known at compile time
  // The widest lanes whose first bits are the only ones that can be set.
  int64_t granule() const;
  Operand flags(int64_t width) const;
  Operand bytes() const;  // as in memory

 private:
  enum class Form : uint8_t { Known, Leading, Flags, Bytes };

  Mask(Form form, Operand operand, int64_t width, const MaskBits& bits = {})
      : form_(form), operand_(std::move(operand)), width_(width), bits_(bits) {}

  Form form_;
  Operand operand_;
  int64_t width_;
  MaskBits bits_;
};

// In the order of their ids, so that the same function always prints the same text.
struct ById {
  bool operator()(const Value* a, const Value* b) const { return a->id < b->id; }
};
using ValueSet = std::set<const Value*, ById>;

// Values of other kinds stay in the frame.
bool is_tracked(const Value* value);

class Values {
 public:
  struct Entry {
    std::variant<Data, Mask> held;
    bool is_unsaved;
  };
  using Known = std::map<const Value*, Entry, ById>;

  // Emits the code that takes the parameters from the frame.
  Values(Emitter& emitter, const Code& code);

  std::variant<Data, Mask> fetch(const Value* value);
  Data data(const Value* value) { return std::get<Data>(fetch(value)); }
  Mask mask(const Value* value) { return std::get<Mask>(fetch(value)); }
  Operand scalar(const Value* value) { return data(value).exact(); }
  void set(const Value* value, std::variant<Data, Mask> held);
  void copy(const Value* to, const Value* from) { set(to, fetch(from)); }

  // Around a join: each path saves the values that differ, and the code after it forgets them.
  void save(const ValueSet& values);
  void forget(const ValueSet& values);

  // Around a call-back.
  void write_cell(const Value* value);
  void read_cell(const Value* value);
  Operand cell(const Value* value) { return e_.offset(e_.frame, code_.cell(*value)); }

  Known known;
  ValueSet saved_loose;  // registers whose variables may hold loose NaNs

 private:
  Operand stored_form(const Value* value, bool may_be_loose);
  const Operand& variable(const Value* value);

  Emitter& e_;
  const Code& code_;
  std::map<const Value*, Operand, ById> variables_;
};

}  // namespace pypto::jit::registers
