#include "ops/vf/lowering.h"

#include <cmath>

#include "ops/scalar/literals.h"

namespace pypto::vf {
namespace {

void note_constant(Call& call, const Value& written, const Value& converted) {
  const long double before = exact_value(written);
  const long double after = exact_value(converted);
  const bool fits = is_float(converted.dtype()) ? std::isfinite(after) || !std::isfinite(before)
                                                : after == std::trunc(before);
  if (!fits) {
    call.note_portability(
        {describe(written), " is outside the range of ", converted.dtype()},
        {"here it acts as ", static_cast<double>(after), "; the newer toolchain refuses it"});
    return;
  }
  if (const std::optional<double> printed = spoilt_by_printing(written);
      printed && is_float(converted.dtype())) {
    call.builder.remark(Severity::Warning, "portability",
                        {"some toolchains keep six decimal places of a constant, which turns ", written.real,
                         " into ", *printed},
                        {"pass it to the kernel as a scalar argument"});
  }
}

}  // namespace

void refuse(Newer newer, Text message, Text hint) { reject(Older::Build, newer, message, hint); }

bool forwarded_to_masks(Call& call, size_t count, const Args& rest) {
  if (call.type(0).kind != call.type(count - 1).kind) {
    refuse(Newer::InvalidType, {call, " takes two data registers or two masks, not one of each"},
           {"a comparison makes a mask from data, and vf.select data from a mask"});
  }
  if (!call[0]->is(Kind::Mask)) return false;
  Args args(call.args.begin(), call.args.begin() + static_cast<std::ptrdiff_t>(count));
  args.insert(args.end(), rest.begin(), rest.end());
  call.forward(cat({"vf.mask.", call.op.spelling().substr(3)}), std::move(args));
  return true;
}

std::optional<DType> asked_dtype(const Call& call) {
  if (const Value* dtype = call.named("dtype")) return dtype->dtype();
  const Value* target = call.target();
  return target != nullptr && target->is(Kind::Register) ? std::optional(target->dtype()) : std::nullopt;
}

DType reinterpreted_dtype(const Call& call, DType source, bool keeps_width) {
  const DType dtype = asked_dtype(call).value_or(source);
  if (!keeps_width || width(dtype) == width(source)) return dtype;
  if (call.named("dtype") == nullptr) return source;
  refuse(Newer::InvalidType, {call, " cannot give ", dtype, " from ", source, ": the widths differ"},
         {"convert with vf.astype, or view the bytes with vf.bit_cast"});
}

DType required_dtype(const Call& call) {
  if (const Value* dtype = call.named("dtype")) return dtype->dtype();
  reject(Older::Type, Newer::InvalidType, {call, " needs dtype= for its result"}, {"as in dtype=pl.DT_FP32"});
}

void require_result_dtype(const Call& call, DType dtype) {
  const Value* asked = call.named("dtype");
  if (asked == nullptr || asked->dtype() == dtype) return;
  refuse(Newer::InvalidType, {call, " gives ", dtype, " here, not ", asked->dtype()},
         {"dtype= converts nothing: use vf.astype or vf.bit_cast"});
}

void require_same_width(const Call& call, size_t first, size_t second) {
  if (bits(call.dtype(first)) == bits(call.dtype(second))) return;
  refuse(Newer::InvalidType,
         {call, " needs lanes of one width, but '", call.op.params[first].spelling(), "' is ",
          call.dtype(first), " and '", call.op.params[second].spelling(), "' is ", call.dtype(second)});
}

void note_wide_lanes(Call& call, DType dtype) {
  if (bits(dtype) == 64)
    call.note_portability({call, " on 64-bit lanes, for which the device has no instruction"});
}

void note_latest_only(Call& call) { call.note_portability({"only the latest toolchain has ", call}); }

CastLayout checked_layout(const Call& call, int64_t layouts) {
  const auto layout = static_cast<CastLayout>(call.named("layout")->integer);
  if (static_cast<int64_t>(layout) < layouts) return layout;
  refuse(Newer::InvalidArgument, {call, " does not support CastLayout.", layout, " here"},
         {layouts == 1 ? "between dtypes of one width there is only ZERO" : "it takes ZERO and ONE"});
}

Rounding rounding_of(VFRoundMode mode) {
  using enum Rounding;
  constexpr Rounding kRoundings[] = {NearestAway, NearestEven, Down, Up, TowardZero, Odd, Hybrid};
  return kRoundings[static_cast<size_t>(mode)];
}

bool is_merging(const Call& call) {
  const Value* mode = call.named("mode") != nullptr ? call.named("mode") : call.named("merge_mode");
  return mode != nullptr && static_cast<MergeMode>(mode->integer) == MergeMode::MERGING;
}

void require_zeroing(const Call& call) {
  if (!is_merging(call)) return;
  refuse(Newer::InvalidArgument, {call, " does not support MergeMode.MERGING"},
         {"to keep the inactive lanes, compute into another register and use vf.select"});
}

Value* lane_scalar(Call& call, Value* scalar, DType dtype) {
  Value* converted = call.builder.convert(scalar, dtype);
  if (scalar->is_constant()) note_constant(call, *scalar, *converted);
  return converted;
}

Value* destination(Call& call, DType dtype, Kind kind) {
  Value* out = call.register_result(kind, dtype);
  call.yield(call.instr.results);
  return out;
}

std::vector<Value*> emit(Builder& builder, std::string_view instruction, Args args, const Args& outs) {
  return builder.call(required_op(instruction), std::move(args), outs);
}

Value* emit_lanes(Builder& builder, const LaneCall& lanes) {
  Args args = lanes.operands;
  args.resize(3);
  args.insert(args.end(), {lanes.mask, lanes.old, builder.text(std::string(lanes.function)),
                           builder.dtype(lanes.as.value_or(args[0]->dtype())), builder.boolean(lanes.plain)});
  return emit(builder, "vf.lanes", std::move(args), {lanes.out})[0];
}

Value* emit_blend(Builder& builder, Value* on, Value* off, Value* mask, Value* out) {
  return emit(builder, "vf.blend", {on, off, mask, builder.dtype((out != nullptr ? out : on)->dtype())},
              {out})[0];
}

Value* emit_convert(Builder& builder, Value* source, Value* mask, DType to, CastLayout layout,
                    Rounding rounding, std::optional<bool> saturate, Value* out) {
  return emit(
      builder, "vf.convert",
      {source, mask, builder.dtype(to), builder.integer(static_cast<int64_t>(layout)),
       builder.integer(static_cast<int64_t>(rounding)), saturate ? builder.boolean(*saturate) : nullptr},
      {out})[0];
}

}  // namespace pypto::vf
