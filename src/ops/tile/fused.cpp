// Operations that the device runs as a sequence of plain ones, and so do we.
#include <algorithm>

#include "ops/tile/dtypes.h"
#include "ops/tile/formula.h"

namespace pypto::tiles {
namespace {

enum : uint8_t { kOut, kLeft, kRight, kTargetType, kMode };

void bind_then_relu(Call& call) {
  call.builder.call(call.op.lanes, {call[kLeft], call[kLeft], call[kRight]});
  call.forward("relu", {call[kOut], call[kLeft]});
}

template <bool Rectifies>
void bind_then_cast(Call& call) {
  call.builder.call(call.op.lanes, {call[kLeft], call[kLeft], call[kRight]});
  if (Rectifies) call.builder.call("relu", {call[kLeft], call[kLeft]});
  if (call.dtype(kTargetType) != call.dtype(kOut)) {
    call.builder.remark(Severity::Warning, "ignored-argument",
                        {"'target_type' is ", call.dtype(kTargetType), ", but the result is ",
                         call.dtype(kOut), ", the dtype of 'out'"});
  }
  call.forward("cast", {call[kOut], call[kLeft], call[kMode]});
}

// The variant is the argument that multiplies `lhs`; the remaining one is added.
template <bool Rectifies>
void bind_multiply_add(Call& call) {
  if (is_integer(call.dtype(kOut))) call.note_portability({"newer toolchains refuse integers in ", call});
  Value* addend = call[call.op.variant == kOut ? kRight : kOut];
  call.builder.call("mul", {call[kLeft], call[kLeft], call[call.op.variant]});
  call.builder.call("add", {call[Rectifies ? kLeft : kOut], call[kLeft], addend});
  if (Rectifies) call.builder.call("relu", {call[kOut], call[kLeft]});
  if (call[kLeft] != call[kOut]) call.builder.call("tile.overwritten", {call[kLeft]});
}

void bind_partial(Call& call) {
  Formula formula;
  require_data(call, kOut);
  for (const size_t arg : {kLeft, kRight}) {
    require_operand(call, arg, kOut);
    formula.input(call, arg);
  }
  formula.apply(call.op.lanes, call.dtype(kOut), {0, 1});
  formula.attach(call);
}

Extent common(Extent a, Extent b) {
  return {std::max<int64_t>(std::min(a.rows, b.rows), 0), std::max<int64_t>(std::min(a.cols, b.cols), 0)};
}

// Copies what lies inside `own` but outside `both`.
void copy_margins(Exec& x, size_t arg, Extent own, Extent both) {
  const auto copy = [&](int64_t row, int64_t col, Extent size) {
    if (size.empty()) return;
    const auto part = [&](Use use, size_t operand) {
      const int64_t pitch = row_pitch(x.type(operand));
      const int64_t bytes = width(x.dtype(operand));
      const Span span{far_add(far_mul(row, pitch), far_mul(col, bytes)), far_mul(size.cols, bytes), size.rows,
                      pitch};
      return TileView{x.touch(x.access(use, operand, span)), x.dtype(operand), size.rows, size.cols, pitch};
    };
    const TileView in = part(Use::Reads, arg);
    copy_view(part(Use::Writes, kOut), in);
  };
  copy(0, both.cols, {both.rows, own.cols - both.cols});
  copy(both.rows, 0, {own.rows - both.rows, own.cols});
}

void run_partial(Exec& x) {
  const Extent out = valid_shape(x, kOut);
  if (out.empty()) return;
  const Extent left = common(out, valid_shape(x, kLeft));
  const Extent right = common(out, valid_shape(x, kRight));
  const bool defined =
      left == valid_shape(x, kLeft) && right == valid_shape(x, kRight) && (left == out || right == out);
  if (!defined && x.checking()) {
    x.report(Severity::Error, "undefined-operation",
             {x.op(), " needs one source with exactly the valid shape of ", x.name_of(kOut),
              ", and none beyond it"});
  }
  const Extent both = common(left, right);
  run_formula_over(x, both);
  copy_margins(x, kLeft, left, both);
  copy_margins(x, kRight, right, both);
}

constexpr OpDef then_relu(std::string_view name, std::string_view summary, std::string_view first) {
  return on_vector_pipe({.name = name,
                         .summary = summary,
                         .params = {writes("out").typed(), updates("lhs"), operand("rhs")},
                         .dtypes = kRectifiable,
                         .lanes = first,
                         .bind = bind_then_relu});
}

constexpr OpDef then_cast(std::string_view name, std::string_view summary, std::string_view first,
                          DTypeSet dtypes, void (*bind)(Call&)) {
  return on_vector_pipe({.name = name,
                         .summary = summary,
                         .params = {writes("out"), updates("lhs").typed(), operand("rhs"),
                                    dtype("target_type"), option("mode", RoundMode::CAST_ROUND).keyword()},
                         .dtypes = dtypes,
                         .lanes = first,
                         .bind = bind});
}

constexpr OpDef multiply_add(std::string_view name, std::string_view summary, int factor, DTypeSet dtypes,
                             void (*bind)(Call&)) {
  return on_vector_pipe({.name = name,
                         .summary = summary,
                         .params = {updates("out").typed(), updates("lhs a"), operand("rhs b")},
                         .dtypes = dtypes,
                         .variant = factor,
                         .bind = bind});
}

constexpr OpDef partial(std::string_view name, std::string_view summary, std::string_view lanes,
                        DTypeSet dtypes = kNumbers) {
  return on_vector_pipe({.name = name,
                         .summary = summary,
                         .params = {writes("out").typed(), reads("src0"), reads("src1")},
                         .dtypes = dtypes,
                         .lanes = lanes,
                         .bind = bind_partial,
                         .run = run_partial});
}

constexpr DTypeSet kMultiplyAddable = kDivisible - kInt64s;

constexpr OpDef kOps[] = {
    then_relu("add_relu", "`lhs = lhs + rhs; out = relu(lhs)`. `lhs` is overwritten.", "add"),
    then_relu("sub_relu", "`lhs = lhs - rhs; out = relu(lhs)`. `lhs` is overwritten.", "sub"),
    then_cast("add_relu_cast", "`lhs = relu(lhs + rhs); out = cast(lhs)`. `lhs` is overwritten.", "add",
              kRectifiable, bind_then_cast<true>),
    then_cast("sub_relu_cast", "`lhs = relu(lhs - rhs); out = cast(lhs)`. `lhs` is overwritten.", "sub",
              kRectifiable, bind_then_cast<true>),
    then_cast("mul_cast", "`lhs = lhs * rhs; out = cast(lhs)`. `lhs` is overwritten.", "mul",
              kMultipliable - DTypeSet{DType::UInt16, DType::UInt64}, bind_then_cast<false>),
    multiply_add("mul_add_dst", "`lhs = lhs * rhs; out = lhs + out`, rounded twice. `lhs` is overwritten.",
                 kRight, kMultiplyAddable, bind_multiply_add<false>),
    multiply_add("fused_mul_add", "`lhs = lhs * out; out = lhs + rhs`, rounded twice. `lhs` is overwritten.",
                 kOut, kMultiplyAddable, bind_multiply_add<false>),
    multiply_add("fused_mul_add_relu", "`lhs = lhs * out + rhs; out = relu(lhs)`. `lhs` is overwritten.",
                 kOut, kRectifiable, bind_multiply_add<true>),
    {.name = "tile.overwritten",
     .params = {ignores("tile")},
     .traits = Trait::Internal,
     .run = [](Exec& /*x*/) {}},
    partial("partadd", "Adds where both sources are valid, and copies where only one is.", "add"),
    partial("partmax", "The larger where both sources are valid, and a copy where only one is.", "max"),
    partial("partmin", "The smaller where both sources are valid, and a copy where only one is.", "min"),
    partial("partmul", "Multiplies where both sources are valid, and copies where only one is.", "mul",
            kNumbers - kInt64s),
};

const OpFamily kFamily{"tile", "Fused and partial", kOps};

}  // namespace
}  // namespace pypto::tiles
