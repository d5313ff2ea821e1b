#include "analysis/threads/divergence.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "ir/control.h"
#include "ir/thread_ops.h"
#include "numeric/kernels.h"
#include "support/switches.h"

namespace pypto {
namespace {

constexpr Interval kBlockRanks{0, kMaxBlocks};
constexpr int64_t kMaxStride = int64_t{1} << 40;
// After this many rounds, a range that still grows jumps to the limits of INT32, and then of its dtype.
constexpr int kPatientRounds = 2;

// Facts pass along one link of a chain of variables in each round. This bounds the rounds.
constexpr int kMaxRounds = 24;
// Conditions share their parts, so following all of them could take exponential time.
constexpr int kMaxAssumedParts = 32;

using enum ScalarFunction;

Fact varying(Fact fact) {
  fact.likely = fact.segments();
  fact.form = Form::Varying;
  fact.stride = 0;
  fact.zeros = 0;
  return fact;
}

Segments with_lanes_of(Segments a, Segments b, Wide stride) {
  const int lanes = std::min(a.lanes, b.lanes);
  return lanes == 1 || stride > kMaxStride || stride < -kMaxStride
             ? Segments{}
             : Segments{lanes, static_cast<int64_t>(stride)};
}

// How many consecutive numbers usually have one quotient.
int lanes_between_multiples(int64_t divisor) {
  const int aligned = static_cast<int>(std::min<int64_t>(divisor & -divisor, kWarpSize));
  if (divisor == 0 || divisor >= 8 * kWarpSize) return kWarpSize;
  if (aligned >= Segments::kLeastLanes) return aligned;
  return divisor > kWarpSize ? kWarpSize : 1;
}

// `otherwise` is what holds for any function.
Segments likely_segments(ScalarFunction function, const Fact& left, const Fact& right, Segments otherwise) {
  const Segments a = left.segments();
  const Segments b = right.segments();
  if (function == Convert) return a;
  if (function == Add) return with_lanes_of(a, b, Wide{a.stride} + b.stride);
  if (function == Subtract) return with_lanes_of(a, b, Wide{a.stride} - b.stride);
  if (function == Multiply && right.range.is_point()) return with_lanes_of(a, b, a.stride * right.range.low);
  if (function == Multiply && left.range.is_point()) return with_lanes_of(a, b, b.stride * left.range.low);
  // A clamp leaves most indices as they are.
  if ((function == Minimum || function == Maximum) && (a.stride == 0 || b.stride == 0))
    return with_lanes_of(a, b, a.stride + b.stride);
  const int64_t cut = cut_of(function, right.range);
  if (a.stride != 1 || right.form != Form::Uniform ||
      (cut == 0 && function != FloorDivide && function != Modulo))
    return otherwise;
  return with_lanes_of(a, {lanes_between_multiples(cut), 0}, function == Modulo || function == And ? 1 : 0);
}

Fact with_stride(Fact fact, Wide stride, int zeros) {
  fact.likely = {};
  if (stride > kMaxStride || stride < -kMaxStride) return fact;
  fact.form = stride == 0 ? Form::Uniform : Form::Affine;
  fact.stride = static_cast<int64_t>(stride);
  fact.zeros = std::min(zeros, 64);
  return fact;
}

Fact merged(const Fact& a, const Fact& b) {
  Fact both{a.form,
            a.stride,
            std::min(a.zeros, b.zeros),
            hull(a.range, b.range),
            a.invariant && b.invariant,
            a.from_memory || b.from_memory};
  if (a.form == b.form && a.stride == b.stride && a.form != Form::Varying) return both;
  both = varying(both);
  const int64_t stride = a.segments().stride;
  both.likely =
      stride == b.segments().stride ? with_lanes_of(a.segments(), b.segments(), stride) : Segments{};
  return both;
}

Interval widened(const Interval& old, Interval grown, DType dtype) {
  const Interval step =
      grown.fits(DType::Int32) && bits(dtype) == 64 ? Interval::of(DType::Int32) : Interval::of(dtype);
  if (grown.low < old.low) grown.low = grown.low >= 0 ? 0 : step.low;
  if (grown.high > old.high) grown.high = step.high;
  return grown;
}

bool is_same_in_block(ThreadOp op) { return op == ThreadOp::BlockRank || op == ThreadOp::BlockCount; }

}  // namespace

int64_t cut_of(ScalarFunction function, const Interval& right) {
  if (!right.is_point() || !right.within({0, kMaxStride})) return 0;
  const auto number = static_cast<int64_t>(right.low);
  if (function == ShiftRight) return number < 32 ? int64_t{1} << number : 0;
  if (function == And) return (number & (number + 1)) == 0 ? number + 1 : 0;
  return function == FloorDivide || function == Modulo ? number : 0;
}

DivergenceAnalysis::DivergenceAnalysis(const Function& body, const Structure& structure, Engine engine,
                                       Splits splits)
    : splits(std::move(splits)), body_(body), structure_(structure), engine_(engine) {
  for (const Value* value : structure.values()) {
    if (value->role == Role::Parameter)
      facts_[value] = {.range = Interval::of(value->dtype()), .invariant = true};
    if (structure.occurrences(*value).may_be_unassigned) facts_[value] = {.zeros = 64};
  }
  do {
    if (round_ == kMaxRounds) give_up();
    changed_ = false;
    visit(body.body);
    ++round_;
  } while (changed_);
}

void DivergenceAnalysis::give_up() {
  for (auto& [value, fact] : facts_) {
    if (value->role == Role::Variable)
      fact = {.form = Form::Varying, .range = Interval::of(value->dtype()), .from_memory = true};
  }
}

Fact DivergenceAnalysis::fact(const Value& value) const {
  if (value.role != Role::Constant) return facts_.contains(&value) ? facts_.at(&value) : Fact{};
  const Wide number =
      value.dtype() == DType::UInt64 ? Wide{static_cast<uint64_t>(value.integer)} : Wide{value.integer};
  return {.zeros = std::countr_zero(static_cast<uint64_t>(value.integer)),
          .range = {number, number},
          .invariant = true};
}

Fact DivergenceAnalysis::operand(const Instr& instr, size_t arg) const {
  Fact known = fact(*instr.args[arg]);
  known.range = range_at(instr, arg);
  return known;
}

void DivergenceAnalysis::learn(const Value& value, Fact fact) {
  if (!is_switched_on("ranges") || is_float(value.dtype())) fact.range = Interval::of(value.dtype());
  if (fact.form == Form::Affine && (engine_.reads_first_lane || !is_switched_on("affine")))
    fact = varying(fact);
  const auto [entry, is_new] = facts_.try_emplace(&value, fact);
  Fact next = merged(entry->second, fact);
  if (value.role == Role::Variable && round_ >= kPatientRounds)
    next.range = widened(entry->second.range, next.range, value.dtype());
  changed_ |= is_new || next != entry->second;
  entry->second = next;
}

void DivergenceAnalysis::mark_divergent(const Instr& construct) {
  changed_ |= divergent_.insert(&construct).second;
}

Interval DivergenceAnalysis::range_of(const Value& value) const {
  const auto found = assumed_.find(&value);
  return found != assumed_.end() && !found->second.empty() ? found->second.back() : fact(value).range;
}

void DivergenceAnalysis::assume(const Value& condition, bool outcome) {
  std::vector<std::pair<const Value*, bool>> parts{{&condition, outcome}};
  for (size_t next = 0; next < parts.size() && next < kMaxAssumedParts; ++next) {
    const auto [part, holds] = parts[next];
    const Instr* test = part->producer;
    const ScalarFunction function = test != nullptr ? scalar_function(*test) : Other;
    if (function == Not) {
      parts.emplace_back(test->args[0], !holds);
    } else if (function == (holds ? And : Or)) {
      for (const Value* operand : test->args) parts.emplace_back(operand, holds);
    } else if (is_comparison(function) && is_integer(test->lanes->dtype)) {
      assume_comparison(*test, holds);
    }
  }
}

void DivergenceAnalysis::assume_comparison(const Instr& test, bool outcome) {
  const ScalarFunction comparison = scalar_function(test);
  for (size_t side = 0; side < 2; ++side) {
    const Value* value = test.args[side];
    const Interval part = restricted(range_of(*value), side == 0 ? comparison : mirrored(comparison),
                                     range_of(*test.args[1 - side]), outcome);
    // Each use of a narrower integer converts it anew, so tell its source too.
    while (value->role == Role::Result || value->role == Role::Parameter) {
      const Interval narrower = restricted(range_of(*value), Equal, part, true);
      assumed_[value].push_back(narrower);
      assumptions_.push_back(value);
      const Instr* conversion = value->producer;
      if (conversion == nullptr || scalar_function(*conversion) != Convert) break;
      if (!conversion->args[0]->is_integer() || !range_at(*conversion, 0).fits(value->dtype())) break;
      value = conversion->args[0];
    }
  }
}

void DivergenceAnalysis::retract_assumptions(size_t kept) {
  for (; assumptions_.size() > kept; assumptions_.pop_back()) assumed_[assumptions_.back()].pop_back();
}

void DivergenceAnalysis::visit(const Region& region) {
  const size_t outer = assumptions_.size();
  for (const Instr* instr : region) {
    std::vector<Interval>& ranges = operand_ranges_[instr];
    ranges.clear();
    for (const Value* arg : instr->args)
      ranges.push_back(arg != nullptr && arg->is(Kind::Scalar) ? range_of(*arg) : Interval{});
    if (instr->op == &kIf) {
      visit_if(*instr);
    } else if (!instr->regions.empty()) {
      if (instr->op == &kFor) visit_for(*instr);
      visit(instr->regions[0]);
    } else if (instr->op == &kExit) {
      visit_exit(*instr);
    } else if (is_assignment(*instr)) {
      visit_assign(*instr);
    } else if (is_barrier(thread_op(*instr))) {
      if (engine_.reads_first_lane && !is_together(*instr))
        changed_ |= !std::exchange(has_divergent_barrier_, true);
    } else {
      for (const Value* result : instr->results) learn(*result, infer(*instr));
    }
  }
  retract_assumptions(outer);
}

void DivergenceAnalysis::visit_if(const Instr& branch) {
  if (fact(*branch.args[0]).form != Form::Uniform) mark_divergent(branch);
  const size_t outer = assumptions_.size();
  for (size_t i = 0; i < 2; ++i) {
    assume(*branch.args[0], i == 0);
    visit(branch.regions[i]);
    retract_assumptions(outer);
  }
  for (size_t i = 0; i < 2; ++i) {
    if (!branch.regions[i].empty() && branch.regions[i].back()->op == &kExit) assume(*branch.args[0], i != 0);
  }
}

void DivergenceAnalysis::visit_exit(const Instr& exit) {
  for (const Instr* left = structure_.parent(exit); left != exit.target; left = structure_.parent(*left)) {
    if (diverges(*left)) mark_divergent(*exit.target);
  }
}

void DivergenceAnalysis::visit_for(const Instr& loop) {
  const Fact start = operand(loop, 0);
  const Fact stop = operand(loop, 1);
  const Fact step = operand(loop, 2);
  if (start.form != Form::Uniform || stop.form != Form::Uniform || step.form != Form::Uniform)
    mark_divergent(loop);
  Fact counter = step.form == Form::Uniform ? start : varying(start);
  counter.zeros = std::min(counter.zeros, step.zeros);
  counter.invariant = false;
  counter.range = hull(start.range, stop.range);
  if (step.range.low >= 0) counter.range = {start.range.low, std::max(start.range.low, stop.range.high - 1)};
  if (engine_.reads_first_lane && (diverges(loop) || !is_together(loop))) {
    mark_divergent(loop);
    counter = varying(counter);
  }
  learn(*loop.results[0], counter);
}

bool DivergenceAnalysis::is_together(const Instr& instr) const {
  const Instr* around = structure_.parent(instr);
  while (around != nullptr && !diverges(*around)) around = structure_.parent(*around);
  return around == nullptr && !has_divergent_barrier_;
}

bool DivergenceAnalysis::is_convergent(const Instr& assign) const {
  if (engine_.reads_first_lane) return is_together(assign);
  const Value& variable = *assign.args[0];
  const Structure::Occurrences& occurrences = structure_.occurrences(variable);
  if (const Splits::Range range = splits.around(assign);
      !range.empty() && !structure_.is_local_to(variable, range))
    return false;
  for (const Instr* around = structure_.parent(assign); around != nullptr;
       around = structure_.parent(*around)) {
    if (structure_.is_local_to(variable, *around)) break;
    // Lanes that have left a loop do not miss what only that loop reads.
    const bool unread_outside = is_loop(*around) && !occurrences.may_be_unassigned &&
                                structure_.contains_all(*around, occurrences.reads);
    if (diverges(*around) && !unread_outside) return false;
  }
  return true;
}

bool DivergenceAnalysis::divides_consecutive(const Instr& instr) const {
  return fact(*instr.args[0]).stride == 1 && fact(*instr.args[1]).form == Form::Uniform &&
         instr.lanes->dtype != DType::UInt64;
}

bool DivergenceAnalysis::has_one_quotient(const Instr& instr) const {
  const Instr* leader = splits.leader_of(instr);
  return leader != nullptr && divides_consecutive(*leader) && divides_consecutive(instr);
}

void DivergenceAnalysis::visit_assign(const Instr& assign) {
  if (structure_.is_dead(assign) && !engine_.reads_first_lane) return;
  Fact assigned = operand(assign, 1);
  assigned.invariant = false;
  learn(*assign.args[0], is_convergent(assign) ? assigned : varying(assigned));
}

Fact DivergenceAnalysis::infer(const Instr& instr) const {
  if (instr.op->has(Trait::Copies)) return operand(instr, 0);
  const DType dtype = instr.results[0]->dtype();
  const ThreadOp op = thread_op(instr);
  Fact fact{.range = Interval::of(dtype),
            .invariant = instr.lanes != nullptr && engine_.can_hoist(instr),
            .from_memory = op == ThreadOp::Load || op == ThreadOp::Atomic};
  if (engine_.reads_first_lane && !applies_to_scalars(instr) && !is_same_in_block(op))
    return {.form = Form::Varying, .range = fact.range};
  Segments same{kWarpSize, 0};
  // A load's guard and indices have no bearing on its value.
  for (size_t i = 0; i < (op == ThreadOp::Load ? 2 : instr.args.size()); ++i) {
    if (instr.args[i] == nullptr || !instr.args[i]->is(Kind::Scalar)) continue;
    const Fact source = this->fact(*instr.args[i]);
    if (source.form != Form::Uniform) fact.form = Form::Varying;
    same = source.segments().stride == 0 ? with_lanes_of(same, source.segments(), 0) : Segments{};
    fact.invariant &= source.invariant;
    fact.from_memory |= source.from_memory;
  }
  if (fact.form == Form::Varying)
    fact.likely = op == ThreadOp::Shuffle && this->fact(*instr.args[1]).form == Form::Uniform
                      ? Segments{kWarpSize, 0}
                      : same;
  switch (op) {
    case ThreadOp::ValidExtent: return {.range = fact.range, .invariant = true};
    case ThreadOp::LinearThreadIdx:
      return {Form::Affine, 1, width_bits(), {0, block_shape(body_).threads() - 1}};
    case ThreadOp::BlockRank: return {.range = kBlockRanks, .invariant = true};
    case ThreadOp::BlockCount: return {.range = {1, kBlockRanks.high}, .invariant = true};
    case ThreadOp::Ballot:
    case ThreadOp::Reduce: return {.range = fact.range, .from_memory = fact.from_memory};
    case ThreadOp::Atomic: return {.form = Form::Varying, .range = fact.range, .from_memory = true};
    default:
      return instr.lanes != nullptr && is_integer(dtype) && is_integer(instr.lanes->dtype)
                 ? infer_integer(instr, fact)
                 : fact;
  }
}

Fact DivergenceAnalysis::infer_integer(const Instr& instr, Fact fact) const {
  const ScalarFunction function = scalar_function(instr);
  const Fact a = operand(instr, 0);
  const Fact b = operand(instr, instr.lanes->arity - 1);
  const DType dtype = instr.results[0]->dtype();
  const std::optional<Interval> exact = function == Convert ? a.range : apply(function, a.range, b.range);
  const bool fits = exact && exact->fits(dtype);
  if (fits) fact.range = *exact;
  if (fact.form == Form::Varying) fact.likely = likely_segments(function, a, b, fact.likely);
  if (has_one_quotient(instr) && (fits || bits(dtype) == 64)) {
    fact.invariant = false;
    return with_stride(fact, function == Modulo ? 1 : 0, 0);
  }
  // A base has 64 bits, so it wraps just as a 64-bit value does.
  if (a.form == Form::Varying || b.form == Form::Varying ||
      (!fits && bits(dtype) < 64 && fact.form != Form::Uniform))
    return fact;

  if (function == Convert) return with_stride(fact, a.stride, a.zeros);
  if (function == Add) return with_stride(fact, Wide{a.stride} + b.stride, std::min(a.zeros, b.zeros));
  if (function == Subtract) return with_stride(fact, Wide{a.stride} - b.stride, std::min(a.zeros, b.zeros));
  if (function == Multiply) {
    const Fact& factor = a.form == Form::Uniform ? a : b;
    if (fact.form == Form::Uniform) return with_stride(fact, 0, a.zeros + b.zeros);
    if (factor.form == Form::Uniform && factor.range.is_point())
      return with_stride(fact, (a.stride + b.stride) * factor.range.low, a.zeros + b.zeros);
  }
  // A warp of consecutive numbers that starts on a multiple of its width is not split by a cut at one.
  const int64_t cut = b.form == Form::Uniform ? cut_of(function, b.range) : 0;
  if (cut == 0 || cut % width() != 0 || a.stride != 1 || a.zeros < width_bits()) return fact;
  // A base wraps at 64 bits, which only powers of two divide.
  if (!std::has_single_bit(static_cast<uint64_t>(cut)) && !a.range.within({-kFarAway, kFarAway})) return fact;
  if (function == FloorDivide || function == ShiftRight) return with_stride(fact, 0, 0);
  fact.invariant |= cut == width();
  return with_stride(fact, 1, width_bits());
}

}  // namespace pypto
