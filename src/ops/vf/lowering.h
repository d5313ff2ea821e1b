// What the records of register arithmetic share: the rules for result dtypes, modes and scalar
// operands, and a function for each instruction of instructions.h.
#pragma once

#include "numeric/cast.h"
#include "ops/prelude.h"

namespace pypto::vf {

// The device has no instructions for the 64-bit ones among these; see `note_wide_lanes`.
constexpr DTypeSet kWideIntegers = kInt16s | kInt32s | kInt64s;
constexpr DTypeSet kNibbles = kFloat4s | DTypeSet{DType::Int4, DType::Fp4};
constexpr DTypeSet kWholeBytes = kScalars | kFloat8s;

constexpr int64_t lane_count(DType dtype) { return kRegisterBytes >> __builtin_ctzll(width(dtype)); }

// How many layouts a conversion has.
constexpr int64_t width_ratio(DType a, DType b) {
  return bits(a) > bits(b) ? bits(a) / bits(b) : bits(b) / bits(a);
}

constexpr Param either(std::string_view name) { return reg(name).also(Takes::Mask); }
constexpr Param kPreg = mask("preg mask");
constexpr Param kMode = option<MergeMode>("mode").optional();
constexpr Param kLayout = option("layout", CastLayout::ZERO);
constexpr Param kResultType = dtype().optional();

constexpr OpDef operation(std::string_view name, std::string_view summary, Params params, DTypeSet dtypes,
                          Flow flow, void (*bind)(Call&), void (*run)(Exec&) = nullptr) {
  return {.name = name,
          .summary = summary,
          .domain = Domain::Registers,
          .pipe = PipeType::V,
          .params = params,
          .dtypes = dtypes,
          .traits = kValue,
          .flow = flow,
          .bind = bind,
          .run = run};
}

constexpr OpDef instruction(std::string_view name, Params params, Flow flow, void (*bind)(Call&),
                            void (*run)(Exec&)) {
  OpDef op = operation(name, {}, params, {}, flow, bind, run);
  op.traits = kInternalValue;
  return op;
}

// For the rules that the vendor's toolchain applies only after parsing.
[[noreturn]] void refuse(Newer newer, Text message, Text hint = {});

// If the first `count` arguments are masks, lowers the call to its mask form on those and `rest`.
bool forwarded_to_masks(Call& call, size_t count, const Args& rest);

// The dtype of the next result: `dtype=`, else that of the data register that it is assigned to.
std::optional<DType> asked_dtype(const Call& call);
// The same for a result that reads the bytes of `source` anew, with `source`'s dtype as the default.
DType reinterpreted_dtype(const Call& call, DType source, bool keeps_width);
DType required_dtype(const Call& call);
// Rejects a `dtype=` other than this.
void require_result_dtype(const Call& call, DType dtype);
void require_same_width(const Call& call, size_t first, size_t second);
void note_wide_lanes(Call& call, DType dtype);
void note_latest_only(Call& call);

CastLayout checked_layout(const Call& call, int64_t layouts);
Rounding rounding_of(VFRoundMode mode);
bool is_merging(const Call& call);
void require_zeroing(const Call& call);

// A scalar operand in the dtype of the lanes.
Value* lane_scalar(Call& call, Value* scalar, DType dtype);

// Declares the call's result, for the last instruction of its lowering to write and perhaps to read.
Value* destination(Call& call, DType dtype, Kind kind = Kind::Register);

// The `bind` of an instruction that is always given a `destination`.
inline void bind_into_target(Call& call) { call.register_result(Kind::Register, call.target()->dtype()); }

// In all of these a null `out` makes a new register.
struct LaneCall {
  std::string_view function;
  Args operands;
  Value* mask = nullptr;
  Value* old = nullptr;
  Value* out = nullptr;
  std::optional<DType> as;  // the dtype to work in, if not the first operand's
  bool plain = false;       // ignores the control word
};
Value* emit_lanes(Builder& builder, const LaneCall& lanes);
Value* emit_blend(Builder& builder, Value* on, Value* off, Value* mask, Value* out);
Value* emit_convert(Builder& builder, Value* source, Value* mask, DType to, CastLayout layout,
                    Rounding rounding, std::optional<bool> saturate, Value* out = nullptr);
std::vector<Value*> emit(Builder& builder, std::string_view instruction, Args args, const Args& outs);

}  // namespace pypto::vf
