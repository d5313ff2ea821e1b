#include "jit/threads/compute.h"

#include <algorithm>

#include "jit/lanes.h"
#include "jit/steering.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

Operand apply_lanes(std::string_view name, DType dtype, const std::vector<Operand>& operands) {
  return find_inline_lanes(lane_kernel(name, dtype))->emit(dtype, operands);
}

// The dtype to compute a 64-bit lane function in: 32 bits where that gives the same.
DType working_dtype(const Warp& warp, const Instr& instr) {
  const LaneKernel& kernel = *instr.lanes;
  if (!is_integer(kernel.dtype) || bits(kernel.dtype) < 32) return kernel.dtype;
  Interval operands = warp.analysis.range_at(instr, 0);
  for (int i = 1; i < kernel.arity; ++i) operands = hull(operands, warp.analysis.range_at(instr, i));
  const bool divides = kernel.name == "floor_div" || kernel.name == "mod";
  if (divides && operands.within({0, Interval::of(DType::Int32).high})) return DType::UInt32;
  if (bits(kernel.dtype) == 32 || warp.form(*instr.results[0]) != Form::Varying) return kernel.dtype;
  if (kernel.result == DType::Bool || kernel.name.starts_with("to_"))
    return operands.fits(DType::Int32) ? DType::Int32 : kernel.dtype;
  if (!warp.analysis.fact(*instr.results[0]).range.fits(DType::Int32)) return kernel.dtype;
  constexpr std::string_view kModular[] = {"add", "sub", "mul", "neg", "and", "or", "xor"};
  const bool shifts = kernel.name.ends_with("_wrapping") && warp.analysis.range_at(instr, 1).within({0, 31});
  const bool needs_whole_operands = divides || shifts || kernel.name.ends_with("_number");
  const bool is_safe =
      std::ranges::count(kModular, kernel.name) > 0 || (needs_whole_operands && operands.fits(DType::Int32));
  return is_safe ? DType::Int32 : kernel.dtype;
}

// An affine result, or a uniform one of affine operands, comes from the bases.
void emit_on_bases(Warp& warp, const Instr& instr) {
  const std::string_view name = instr.lanes->name;
  const Value& result = *instr.results[0];
  if (name.starts_with("to_")) return warp.set(result, warp.base(*instr.args[0]));
  // A lane's own number, which is known before the warp is.
  if (cut_of(name, warp.analysis.range_at(instr, 1)) == kWarpSize && warp.form(result) == Form::Affine)
    return warp.set(result, i64(0));
  const DType dtype = instr.lanes->dtype == DType::UInt64 ? DType::UInt64 : DType::Int64;
  warp.set(result, apply_lanes(name, dtype, {warp.base(*instr.args[0]), warp.base(*instr.args[1])}));
}

void emit_lanes(Warp& warp, const Instr& instr) {
  const LaneKernel& kernel = *instr.lanes;
  const Value& result = *instr.results[0];
  const std::span operands = std::span(instr.args).first(kernel.arity);
  const bool has_affine =
      std::ranges::any_of(operands, [&](const Value* arg) { return warp.form(*arg) == Form::Affine; });
  if (has_affine && warp.form(result) != Form::Varying) return emit_on_bases(warp, instr);

  const DType dtype = working_dtype(warp, instr);
  const bool ignores_payloads = kernel.result == DType::Bool ||
                                find_inline_lanes(kernel)->makes_canonical_nans ||
                                (kernel.name.starts_with("to_") && !is_float(kernel.result));
  std::vector<Operand> values;
  for (const Value* arg : operands)
    values.push_back(is_float(dtype) && !ignores_payloads ? warp.get_exact(*arg)
                                                          : warp.get(*arg, element_of(dtype)));
  // Not for a conversion: that would hide from LLVM that a shuffle's sources are constants.
  if (dtype == DType::Bool && kernel.result == DType::Bool)
    std::ranges::transform(values, values.begin(), unpacked_flags);
  warp.set(result, apply_lanes(kernel.name, dtype, values));
}

void emit_move(Warp& warp, const Value& to, const Value& from, bool all_lanes) {
  if (warp.form(to) == Form::Affine) return warp.set(to, warp.base(from));
  const Operand value = warp.analysis.fact(to).raw_nans ? warp.get(from) : warp.get_exact(from);
  if (all_lanes || warp.is_full || warp.form(to) == Form::Uniform) warp.set(to, value);
  else warp.set_active_lanes(to, value);
}

// LLVM turns this chain into one shuffle where the sources are constants, as they usually are.
void emit_shuffle(Warp& warp, const Instr& instr) {
  Emitter& e = warp.e;
  const Operand own = warp.get_exact(*instr.args[0]);
  if (!own.is_vector()) return warp.set(*instr.results[0], own);
  const Operand source = e.binary("and", warp.get(*instr.args[1]), i32(kWarpSize - 1));
  Operand moved = source.is_vector() ? own : e.extract(own, source);
  for (int lane = 0; source.is_vector() && lane < kWarpSize; ++lane)
    moved = e.insert(moved, e.extract(own, e.extract(source, i32(lane))), i32(lane));
  const Operand is_active = e.cast("trunc", e.binary("lshr", warp.mask(), source), Element::I1);
  warp.set(*instr.results[0], warp.is_full ? moved : e.select(is_active, moved, own));
}

void emit_reduce(Warp& warp, const Instr& instr) {
  Emitter& e = warp.e;
  const LaneKernel& join = **static_cast<const LaneKernel* const*>(instr.plan.get());
  Operand values = e.broadcast(warp.get_exact(*instr.args[0]), kWarpSize);
  Operand present = warp.mask_lanes();
  for (int lanes = kWarpSize / 2; lanes >= 1; lanes /= 2) {
    const auto half = [&](const Operand& vector, int first) {
      return e.shuffle(vector, sequence(lanes, first, 2));
    };
    Operand joined = apply_lanes(join.name, join.dtype, {half(values, 0), half(values, 1)});
    if (is_float(join.dtype) && (!warp.is_full || lanes == 1)) joined = canonical(joined, join.dtype);
    values = e.select(half(present, 0), e.select(half(present, 1), joined, half(values, 0)), half(values, 1));
    present = e.binary("or", half(present, 0), half(present, 1));
  }
  warp.set(*instr.results[0], e.extract(values, i32(0)));
}

}  // namespace

bool is_plain_computation(const Instr& instr) {
  if (instr.lanes != nullptr) return find_inline_lanes(*instr.lanes) != nullptr;
  return instr.op->has(Trait::OnlyObserved) || instr.op->has(Trait::Copies) ||
         thread_op(instr) == ThreadOp::Bitcast;
}

void emit_computation(Warp& warp, const Instr& instr) {
  Emitter& e = warp.e;
  if (instr.op->has(Trait::OnlyObserved)) return;
  if (is_assignment(instr)) {
    if (!warp.outline.is_dead(instr))
      emit_move(warp, *instr.args[0], *instr.args[1], warp.analysis.is_convergent(instr));
    return;
  }
  if (instr.op->name == "copy") return emit_move(warp, *instr.results[0], *instr.args[0], true);
  if (instr.lanes != nullptr && is_plain_computation(instr)) return emit_lanes(warp, instr);
  switch (thread_op(instr)) {
    case ThreadOp::LinearThreadIdx: {
      const Operand first = e.cast("zext", e.binary("mul", warp.index(), i32(kWarpSize)), Element::I64);
      const Value& result = *instr.results[0];
      return warp.set(result,
                      warp.form(result) == Form::Affine
                          ? first
                          : e.binary("add", first, constant_vector(Element::I64, sequence(kWarpSize))));
    }
    case ThreadOp::Bitcast:
      return warp.set(*instr.results[0], e.cast("bitcast", warp.get_exact(*instr.args[0]),
                                                element_of(instr.results[0]->dtype())));
    case ThreadOp::Ballot:
      return warp.set(*instr.results[0],
                      e.binary("and", warp.mask(), warp.bits_of(warp.get(*instr.args[0]))));
    case ThreadOp::Shuffle: return emit_shuffle(warp, instr);
    case ThreadOp::Reduce: return emit_reduce(warp, instr);
    case ThreadOp::GroupSync:
    case ThreadOp::FenceBlock: return;  // a block runs on one thread
    default: return warp.call_back(instr);
  }
}

}  // namespace pypto::jit
