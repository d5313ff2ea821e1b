#include "jit/threads/compute.h"

#include <algorithm>

#include "jit/casts.h"
#include "jit/lanes.h"
#include "jit/steering.h"
#include "jit/threads/collectives.h"
#include "jit/threads/division.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

using enum ScalarFunction;

constexpr size_t kFirstChoice = 2;
constexpr size_t kMaxInlineChoices = 32;

// The same lane function, in another dtype.
Operand apply_as(const LaneKernel& kernel, DType dtype, const std::vector<Operand>& operands) {
  return find_inline_lanes(lane_kernel(kernel.name, dtype))->emit(dtype, operands);
}

bool divides(ScalarFunction function) { return function == FloorDivide || function == Modulo; }

// The dtype to compute a 64-bit lane function in: 32 bits where that gives the same.
DType working_dtype(const Warp& warp, const Instr& instr) {
  const LaneKernel& kernel = *instr.lanes;
  if (!is_integer(kernel.dtype) || bits(kernel.dtype) < 32) return kernel.dtype;
  Interval operands = warp.analysis.range_at(instr, 0);
  for (int i = 1; i < kernel.arity; ++i) operands = hull(operands, warp.analysis.range_at(instr, i));
  const ScalarFunction function = scalar_function(kernel);
  if (divides(function) && operands.within({0, Interval::of(DType::Int32).high})) return DType::UInt32;
  if (bits(kernel.dtype) == 32 || warp.form(*instr.results[0]) != Form::Varying) return kernel.dtype;
  if (kernel.result == DType::Bool || function == Convert)
    return operands.fits(DType::Int32) ? DType::Int32 : kernel.dtype;
  if (!warp.analysis.fact(*instr.results[0]).range.fits(DType::Int32)) return kernel.dtype;
  constexpr ScalarFunction kModular[] = {Add, Subtract, Multiply, Negate, And, Or, Xor};
  const bool shifts =
      (function == ShiftLeft || function == ShiftRight) && warp.analysis.range_at(instr, 1).within({0, 31});
  const bool needs_whole_operands = divides(function) || shifts || function == Minimum || function == Maximum;
  const bool is_safe =
      std::ranges::count(kModular, function) > 0 || (needs_whole_operands && operands.fits(DType::Int32));
  return is_safe ? DType::Int32 : kernel.dtype;
}

// An affine result, or a uniform one of affine operands, comes from the bases.
void emit_on_bases(Warp& warp, const Instr& instr) {
  const ScalarFunction function = scalar_function(instr);
  const Value& result = *instr.results[0];
  if (function == Convert) return warp.set(result, warp.base(*instr.args[0]));
  // A lane's own number, which is known before the warp is.
  if (cut_of(function, warp.analysis.range_at(instr, 1)) == warp.width && warp.form(result) == Form::Affine)
    return warp.set(result, i64(0));
  // A base that is divided is aligned, and so has the sign of its lanes.
  const bool is_unsigned =
      instr.lanes->dtype == DType::UInt64 || (divides(function) && warp.analysis.range_at(instr, 0).low >= 0);
  const DType dtype = is_unsigned ? DType::UInt64 : DType::Int64;
  warp.set(result, apply_as(*instr.lanes, dtype, {warp.base(*instr.args[0]), warp.base(*instr.args[1])}));
}

// The cast that a conversion amounts to, where that keeps the rules for rare values behind a test.
std::optional<Cast> as_cast(Warp& warp, const Instr& instr) {
  const Value& source = *instr.args[0];
  const DType to = instr.results[0]->dtype();
  if (scalar_function(instr) != Convert || source.dtype() != DType::Fp32 ||
      warp.form(source) != Form::Varying)
    return std::nullopt;
  if (kHalves.contains(to) && warp.has_raw_nans(source))
    return Cast{DType::Fp32, to, Rounding::NearestEven, Overflow::Plain};
  if (is_integer(to) && bits(to) <= 32 && to != DType::UInt32)
    return Cast{DType::Fp32, to, Rounding::TowardZero, Overflow::Saturate};
  return std::nullopt;
}

void emit_lanes(Warp& warp, const Instr& instr) {
  const LaneKernel& kernel = *instr.lanes;
  const Value& result = *instr.results[0];
  const std::span operands = std::span(instr.args).first(kernel.arity);
  const bool has_affine =
      std::ranges::any_of(operands, [&](const Value* arg) { return warp.form(*arg) == Form::Affine; });
  if (has_affine && warp.form(result) != Form::Varying)
    return warp.analysis.has_one_quotient(instr) ? emit_split_division(warp, instr)
                                                 : emit_on_bases(warp, instr);

  if (const std::optional<Cast> cast = as_cast(warp, instr))
    return warp.set(result, cast_lanes(warp.get_loose(*instr.args[0]), *cast));

  const DType dtype = working_dtype(warp, instr);
  if (divides(scalar_function(kernel)) && is_integer(dtype) && warp.form(result) == Form::Varying)
    return emit_division(warp, instr, dtype);
  const bool ignores_payloads = kernel.result == DType::Bool ||
                                find_inline_lanes(kernel)->makes_canonical_nans ||
                                (scalar_function(kernel) == Convert && !is_float(kernel.result));
  std::vector<Operand> values;
  for (const Value* arg : operands) {
    if (!is_float(dtype)) values.push_back(warp.get(*arg, element_of(dtype)));
    else values.push_back(ignores_payloads ? warp.get_loose(*arg) : warp.get_exact(*arg));
  }
  // Not for a conversion: that would hide from LLVM that a shuffle's sources are constants.
  if (dtype == DType::Bool && kernel.result == DType::Bool)
    std::ranges::transform(values, values.begin(), unpacked_flags);
  warp.set(result, apply_as(kernel, dtype, values));
}

// No lane has anything in the variable yet. Giving all of them a value leaves no garbage in the inactive
// ones, which could keep a polling warp's state from ever repeating.
bool is_first_write(const Warp& warp, const Instr& assign) {
  const Value& variable = *assign.args[0];
  const Structure::Occurrences& occurrences = warp.structure.occurrences(variable);
  if (occurrences.writes.front() != &assign || occurrences.may_be_unassigned ||
      !warp.analysis.splits.around(assign).empty())
    return false;
  const Instr* loop = warp.structure.parent(assign);
  while (loop != nullptr && !is_loop(*loop)) loop = warp.structure.parent(*loop);
  return loop == nullptr || warp.structure.is_local_to(variable, *loop);
}

const Cast& cast_of(const Instr& instr) { return *static_cast<const Cast*>(instr.plan.get()); }

void emit_directed_cast(Warp& warp, const Instr& instr) {
  Cast cast = cast_of(instr);
  Operand value = warp.get(*instr.args[0]);
  if (cast.from == DType::UInt32) value = warp.e.resize(value, element_of(cast.from = DType::Int64), false);
  const Operand result = cast_lanes(value, cast);
  warp.set(*instr.results[0], is_float(cast.from) ? canonical(result, cast.to) : result);
}

// Of a tuple at a run-time index.
void emit_pick(Warp& warp, const Instr& instr) {
  Emitter& e = warp.e;
  const std::span choices = std::span(instr.args).subspan(kFirstChoice);
  const Interval range = warp.analysis.range_at(instr, 0);
  const Element width = warp.width_for(range);
  const Operand index = warp.get(*instr.args[0], width);
  Operand chosen = warp.get_exact(*choices[0]);
  for (int64_t i = 1; i < std::ssize(choices); ++i)
    chosen = e.select(e.compare("eq", index, constant({width}, i)), warp.get_exact(*choices[i]), chosen);
  warp.set(*instr.results[0], chosen);
  if (range.within({0, std::ssize(choices) - 1})) return;
  const Label done = e.label();
  const Operand outside = warp.bits_of(e.compare("uge", index, constant({width}, choices.size())));
  e.jump_if(e.compare("eq", e.binary("and", outside, warp.mask()), i32(0)), done, Emitter::Odds::Likely);
  warp.call_back(instr);
  e.place(done);
}

}  // namespace

bool is_plain_computation(const Instr& instr) {
  if (instr.lanes != nullptr) return find_inline_lanes(*instr.lanes) != nullptr;
  return instr.op->has(Trait::OnlyObserved) || instr.op->has(Trait::Copies) ||
         thread_op(instr) == ThreadOp::Bitcast ||
         (thread_op(instr) == ThreadOp::Round && cast_of(instr).from != DType::UInt64);
}

void emit_computation(Warp& warp, const Instr& instr) {
  Emitter& e = warp.e;
  if (instr.op->has(Trait::OnlyObserved)) return;
  if (is_assignment(instr)) {
    if (!warp.structure.is_dead(instr))
      warp.assign(*instr.args[0], *instr.args[1],
                  !warp.analysis.is_convergent(instr) && !is_first_write(warp, instr));
    return;
  }
  if (instr.op->has(Trait::Copies)) return warp.assign(*instr.results[0], *instr.args[0], false);
  if (instr.lanes != nullptr && is_plain_computation(instr)) return emit_lanes(warp, instr);
  switch (thread_op(instr)) {
    case ThreadOp::LinearThreadIdx: {
      const Operand first = e.cast("zext", e.binary("mul", warp.index(), i32(warp.width)), Element::I64);
      const Value& result = *instr.results[0];
      return warp.set(result,
                      warp.form(result) == Form::Affine
                          ? first
                          : e.binary("add", first, constant_vector(Element::I64, sequence(warp.width))));
    }
    case ThreadOp::BlockRank:
      return warp.set(*instr.results[0],
                      warp.context_member(Element::I32, offsetof(ThreadContext, block_rank)));
    case ThreadOp::BlockCount:
      return warp.set(*instr.results[0],
                      warp.context_member(Element::I32, offsetof(ThreadContext, block_count)));
    case ThreadOp::ValidExtent: {
      const size_t member =
          offsetof(Window, valid_shape) + (instr.args[1]->integer == 0 ? 0 : sizeof(uint32_t));
      return warp.set(*instr.results[0], warp.window_member(*instr.args[0], Element::I32, member));
    }
    case ThreadOp::Round:
      return is_plain_computation(instr) ? emit_directed_cast(warp, instr) : warp.call_back(instr);
    case ThreadOp::Pick:
      return instr.args.size() <= kFirstChoice + kMaxInlineChoices ? emit_pick(warp, instr)
                                                                   : warp.call_back(instr);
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
