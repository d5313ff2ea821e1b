// The scalars, registers and masks of lowered code, as LLVM operands.
//
// A value stays in whatever form made it, so a constant mask costs nothing and a broadcast stays a scalar.
// Only a variable holds its full form.
#pragma once

#include <unordered_map>
#include <variant>

#include "ir/operands.h"
#include "jit/emitter.h"
#include "jit/registers/float_facts.h"
#include "numeric/mask_bits.h"

namespace pypto::jit::registers {

// Of a register's lanes: FP32 as floats, and all else as integers.
Shape lane_shape(DType dtype);
Shape integer_lanes(int64_t width);
// Of a scalar, a register, a vector or a mask, in its full form.
Shape shape_of(const Value& value);

// The lanes 0, n, 1, n + 1 and so on of two vectors of `n`.
std::vector<int64_t> interleaving(int n);

// A scalar, a data register or a vector.
struct Data {
  Operand bits;  // all its bytes in any shape, or one lane that stands for all
  // Set if each NaN of that dtype stands for the canonical one. Arithmetic need not care which it is.
  std::optional<DType> loose = std::nullopt;

  // The same numbers for less work, with any bits for a NaN. Only if it is not loose.
  std::optional<std::pair<DType, Operand>> relaxed = std::nullopt;

  // The same for a user to whom any magnitude under 2^-60 is as good as zero.
  std::optional<Operand> unflushed = std::nullopt;
  // Narrow values that each stand at the start of a wider slot of zeros. If a cast made them from integers
  // without rounding, also as floats.
  std::optional<Operand> narrow = std::nullopt;
  std::optional<std::pair<DType, Operand>> as_floats = std::nullopt;

  Operand exact() const;
  // All its lanes, with exact bits.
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

  // As `repeat_bits` and `halve_bits`, from bytes.
  static Mask repeated(const Operand& bytes, int copies);
  static Mask halved(const Operand& bytes);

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

class Values {
 public:
  Values(Emitter& emitter, const Function& function);

  Data data(const Value* value) const;
  const Mask& mask(const Value* value) const { return std::get<Mask>(held_.at(value)); }
  Operand scalar(const Value* value) const { return data(value).exact(); }
  void set(const Value* value, std::variant<Data, Mask> held) {
    held_.insert_or_assign(value, std::move(held));
  }

  void assign(const Value* variable, const Value* value);
  void copy(const Value* result, const Value* source);

  // As a cell, or UB, holds it.
  Operand in_memory(const Value* value) const;
  void load(const Value* value, const Operand& pointer);

  const FloatFacts facts;

 private:
  Operand full_form(const Value* value, bool may_be_loose) const;
  void set_full_form(const Value* value, const Operand& operand, bool is_loose);
  const Operand& variable(const Value* value);

  bool may_hold_loose(const Value* variable) const;

  Emitter& e_;
  std::unordered_map<const Value*, std::variant<Data, Mask>> held_;
  std::unordered_map<const Value*, Operand> variables_;
};

}  // namespace pypto::jit::registers
