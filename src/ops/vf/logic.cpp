// Bitwise operations, shifts, comparisons and selection on registers.
#include "numeric/lane_function.h"
#include "ops/vf/lowering.h"

namespace pypto::vf {
namespace {

void bind_bitwise(Call& call) {
  const size_t arity = call.op.params[1].accepts(Takes::Register) ? 2 : 1;
  if (forwarded_to_masks(call, arity, {call.named("preg")})) return;
  call.require_same_dtype(0, arity - 1);
  const DType dtype = call.dtype(0);
  require_zeroing(call);
  require_result_dtype(call, dtype);
  note_wide_lanes(call, dtype);
  emit_lanes(call.builder, {.function = call.op.lanes,
                            .operands = {call[0], arity == 2 ? call[1] : nullptr},
                            .mask = call.named("preg"),
                            .out = destination(call, dtype),
                            .as = unsigned_of_width(width(dtype))});
}

// The device takes 16 bits of a scalar count. The result must also fit a lane of 8.
Value* scalar_count(Call& call) {
  Builder& builder = call.builder;
  if (call[1]->is_constant() && static_cast<int16_t>(call.constant(1)) < 0) {
    builder.remark(Severity::Error, "undefined-operation",
                   {"a shift by ", call.constant(1), " is undefined on the device"},
                   {"shift the other way; here every bit is shifted out"});
  }
  Value* count = builder.call("scalar.and", {call[1], builder.integer(0xFFFF)});
  return builder.convert(builder.call("scalar.min", {count, builder.integer(64)}), call.dtype(0));
}

void bind_shift(Call& call) {
  const DType dtype = call.dtype(0);
  if (call[1]->is(Kind::Register)) {
    call.require_dtype(call.dtype(1), kIntegers);
    require_same_width(call, 0, 1);
    if (is_unsigned(call.dtype(1)))
      call.note_portability({"unsigned counts in ", call}, {"use a signed dtype"});
  }
  require_zeroing(call);
  require_result_dtype(call, dtype);
  note_wide_lanes(call, dtype);
  Value* count = call[1]->is(Kind::Register) ? call[1] : scalar_count(call);
  emit_lanes(call.builder, {call.op.lanes, {call[0], count}, call[2], nullptr, destination(call, dtype)});
}

void bind_compare(Call& call) {
  const bool with_scalar = call[1]->is(Kind::Scalar);
  const Value* view = with_scalar ? nullptr : call.named("cmp_dtype");
  const DType dtype = view != nullptr ? view->dtype() : call.dtype(0);
  call.require_dtype(dtype, kNumbers);
  if (with_scalar) call[1] = lane_scalar(call, call[1], dtype);
  else if (view == nullptr) require_same_width(call, 0, 1);
  note_wide_lanes(call, dtype);
  emit_lanes(call.builder, {call.op.lanes,
                            {call[0], call[1]},
                            call[2],
                            nullptr,
                            destination(call, call.dtype(0), Kind::Mask),
                            dtype});
}

void bind_select(Call& call) {
  if (forwarded_to_masks(call, 2, {call[2]})) return;
  require_same_width(call, 0, 1);
  emit_blend(call.builder, call[0], call[1], call[2],
             destination(call, reinterpreted_dtype(call, call.dtype(0), true)));
}

constexpr OpDef with_lanes(OpDef op, std::string_view lanes) {
  op.lanes = lanes;
  return op;
}

constexpr OpDef bitwise(std::string_view name, std::string_view summary, std::string_view lanes) {
  return with_lanes(
      operation(name, summary, {either("src0").typed(), either("src1"), kPreg, kMode, kResultType},
                kWholeBytes, Flow::Lanewise, bind_bitwise),
      lanes);
}

constexpr OpDef shift(std::string_view name, std::string_view summary) {
  return with_lanes(
      operation(name, summary,
                {reg("src").typed(), reg("shift").also(Takes::Integer), kPreg, kMode, kResultType}, kIntegers,
                Flow::Lanewise, bind_shift),
      name.substr(3));
}

constexpr OpDef compare(std::string_view name, std::string_view summary) {
  return with_lanes(operation(name, summary,
                              {reg("src0 a").typed(), reg("src1 b").also(Takes::Scalar), kPreg,
                               dtype("cmp_dtype").optional(), kResultType},
                              kWholeBytes, Flow::Lanewise, bind_compare),
                    name.substr(3));
}

constexpr OpDef kOps[] = {
    bitwise("vf.and_", "`src0 & src1`, on the bits of two registers or two masks.", "and"),
    bitwise("vf.or_", "`src0 | src1`, on the bits of two registers or two masks.", "or"),
    bitwise("vf.xor", "`src0 ^ src1`, on the bits of two registers or two masks.", "xor"),
    with_lanes(operation("vf.not_", "`~src`, on the bits of a register or a mask.",
                         {either("src").typed(), kPreg, kMode, kResultType}, kIntegers | kBool | kFp16Fp32,
                         Flow::Lanewise, bind_bitwise),
               "not"),
    shift("vf.shift_left",
          "`src << shift`, by a scalar or lane by lane. A count of the width or more gives 0."),
    shift("vf.shift_right", "`src >> shift`, by a scalar or lane by lane; arithmetic for signed dtypes."),
    compare("vf.eq",
            "The mask of the active lanes where `src0 == src1`; `src1` may be a scalar. "
            "`cmp_dtype` views both registers in another dtype, which BOOL and the 8-bit floats need."),
    compare("vf.ne",
            "The mask of the active lanes where `src0 != src1`, which is true of a NaN. The operands are as "
            "in `vf.eq`."),
    compare("vf.lt", "The mask of the active lanes where `src0 < src1`. The operands are as in `vf.eq`."),
    compare("vf.le", "The mask of the active lanes where `src0 <= src1`. The operands are as in `vf.eq`."),
    compare("vf.gt", "The mask of the active lanes where `src0 > src1`. The operands are as in `vf.eq`."),
    compare("vf.ge", "The mask of the active lanes where `src0 >= src1`. The operands are as in `vf.eq`."),
    operation("vf.select",
              "`src0` in the active lanes and `src1` in the others, of two registers or two masks.",
              {either("src0 src_true").typed(), either("src1 src_false"), kPreg, kMode, kResultType},
              kScalars, Flow::Rearrange, bind_select),
};

const OpFamily kFamily{"vf", "Logic, comparison and selection", kOps};

}  // namespace
}  // namespace pypto::vf
