#include "jit/threads/analysis.h"

#include <algorithm>
#include <bit>

#include "ir/control.h"
#include "jit/lanes.h"
#include "jit/translate.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {
namespace {

constexpr int kWarpBits = 5;
constexpr Interval kBlockRanks{0, kMaxBlocks};
constexpr int64_t kMaxStride = int64_t{1} << 40;
// After this many rounds, a range that still grows jumps to the limits of INT32, and then of its dtype.
constexpr int kPatientRounds = 2;

bool is_conversion(const Instr& instr) {
  return instr.lanes != nullptr && instr.lanes->name.starts_with("to_");
}

Fact varying(Fact fact) {
  fact.form = Form::Varying;
  fact.stride = 0;
  fact.zeros = 0;
  return fact;
}

Fact with_stride(Fact fact, Wide stride, int zeros) {
  if (stride > kMaxStride || stride < -kMaxStride) return varying(fact);
  fact.form = stride == 0 ? Form::Uniform : Form::Affine;
  fact.stride = static_cast<int64_t>(stride);
  fact.zeros = std::min(zeros, 64);
  return fact;
}

Fact merged(const Fact& a, const Fact& b) {
  const Fact both{a.form,
                  a.stride,
                  std::min(a.zeros, b.zeros),
                  hull(a.range, b.range),
                  a.invariant && b.invariant,
                  a.from_memory || b.from_memory,
                  a.raw_nans || b.raw_nans};
  return a.form == b.form && a.stride == b.stride ? both : varying(both);
}

Interval widened(const Interval& old, Interval grown, DType dtype) {
  const Interval step =
      grown.fits(DType::Int32) && bits(dtype) == 64 ? Interval::of(DType::Int32) : Interval::of(dtype);
  if (grown.low < old.low) grown.low = grown.low >= 0 ? 0 : step.low;
  if (grown.high > old.high) grown.high = step.high;
  return grown;
}

std::string_view mirrored(std::string_view comparison) {
  constexpr std::string_view kOrder[] = {"lt", "le", "ge", "gt"};
  const auto* found = std::ranges::find(kOrder, comparison);
  return found == std::end(kOrder) ? comparison : kOrder[3 - (found - kOrder)];
}

bool makes_raw_nans(const Instr* instr) {
  const InlineLanes* lanes =
      instr != nullptr && instr->lanes != nullptr ? find_inline_lanes(*instr->lanes) : nullptr;
  return lanes != nullptr && lanes->makes_canonical_nans;
}

}  // namespace

int64_t cut_of(std::string_view lanes, const Interval& right) {
  if (!right.is_point() || !right.within({0, kMaxStride})) return 0;
  auto cut = static_cast<uint64_t>(right.low);
  if (lanes == "shr_wrapping") cut = cut < 32 ? uint64_t{1} << cut : 0;
  else if (lanes == "and") ++cut;
  else if (lanes != "floor_div" && lanes != "mod") return 0;
  return std::has_single_bit(cut) ? static_cast<int64_t>(cut) : 0;
}

Analysis::Analysis(const Function& body, const Outline& outline) : body_(body), outline_(outline) {
  for (const Value* value : outline.values()) {
    if (value->role == Role::Parameter)
      facts_[value] = {.range = Interval::of(value->dtype()), .invariant = true};
    if (outline.mentions(*value).may_be_unassigned) facts_[value] = {.zeros = 64};
  }
  do {
    changed_ = false;
    visit(body.body, {});
    ++round_;
  } while (changed_);
}

Fact Analysis::fact(const Value& value) const {
  if (value.role != Role::Constant) return facts_.contains(&value) ? facts_.at(&value) : Fact{};
  const Wide number =
      value.dtype() == DType::UInt64 ? Wide{static_cast<uint64_t>(value.integer)} : Wide{value.integer};
  return {.zeros = std::countr_zero(static_cast<uint64_t>(value.integer)),
          .range = {number, number},
          .invariant = true};
}

Fact Analysis::operand(const Instr& instr, size_t arg) const {
  Fact known = fact(*instr.args[arg]);
  known.range = range_at(instr, arg);
  return known;
}

void Analysis::learn(const Value& value, Fact fact) {
  if (!Target::enables("ranges") || is_float(value.dtype())) fact.range = Interval::of(value.dtype());
  if (fact.form == Form::Affine && !Target::enables("affine")) fact = varying(fact);
  const auto [entry, is_new] = facts_.try_emplace(&value, fact);
  Fact next = merged(entry->second, fact);
  if (value.role == Role::Variable && round_ >= kPatientRounds)
    next.range = widened(entry->second.range, next.range, value.dtype());
  changed_ |= is_new || next != entry->second;
  entry->second = next;
}

void Analysis::mark_divergent(const Instr& construct) { changed_ |= divergent_.insert(&construct).second; }

Interval Analysis::range_of(const Value& value, const Known& known) const {
  if (const auto found = known.find(&value); found != known.end()) return found->second;
  return fact(value).range;
}

void Analysis::assume(const Value& condition, bool outcome, Known& known) const {
  const Instr* test = condition.producer;
  if (test == nullptr || test->lanes == nullptr) return;
  const std::string_view name = test->lanes->name;
  if (name == "logical_not") return assume(*test->args[0], !outcome, known);
  if (name == (outcome ? "and" : "or")) {
    for (const Value* part : test->args) assume(*part, outcome, known);
  }
  if (test->lanes->arity != 2 || !is_integer(test->lanes->dtype)) return;
  for (size_t side = 0; side < 2; ++side) {
    const Value* value = test->args[side];
    const Interval part = restricted(range_of(*value, known), side == 0 ? name : mirrored(name),
                                     range_of(*test->args[1 - side], known), outcome);
    // Each use of a narrower integer converts it anew, so tell its source too.
    while (value->role == Role::Result || value->role == Role::Parameter) {
      known[value] = restricted(range_of(*value, known), "eq", part, true);
      const Instr* conversion = value->producer;
      if (conversion == nullptr || !is_conversion(*conversion)) break;
      if (!conversion->args[0]->is_integer() || !range_at(*conversion, 0).fits(value->dtype())) break;
      value = conversion->args[0];
    }
  }
}

void Analysis::visit(const Region& region, Known known) {
  for (const Instr* instr : region) {
    std::vector<Interval>& ranges = operand_ranges_[instr];
    ranges.clear();
    for (const Value* arg : instr->args)
      ranges.push_back(arg != nullptr && arg->is(Kind::Scalar) ? range_of(*arg, known) : Interval{});
    if (instr->op == &kIf) {
      if (fact(*instr->args[0]).form != Form::Uniform) mark_divergent(*instr);
      std::array<Known, 2> branches{known, known};
      for (size_t i = 0; i < 2; ++i) {
        assume(*instr->args[0], i == 0, branches[i]);
        visit(instr->regions[i], branches[i]);
      }
      for (size_t i = 0; i < 2; ++i) {
        if (!instr->regions[i].empty() && instr->regions[i].back()->op == &kExit) known = branches[1 - i];
      }
    } else if (!instr->regions.empty()) {
      if (instr->op == &kFor) visit_for(*instr);
      visit(instr->regions[0], known);
    } else if (instr->op == &kExit) {
      visit_exit(*instr);
    } else if (is_assignment(*instr)) {
      visit_assign(*instr);
    } else {
      for (const Value* result : instr->results) learn(*result, infer(*instr));
    }
  }
}

void Analysis::visit_exit(const Instr& exit) {
  for (const Instr* left = outline_.parent(exit); left != exit.target; left = outline_.parent(*left)) {
    if (diverges(*left)) mark_divergent(*exit.target);
  }
}

void Analysis::visit_for(const Instr& loop) {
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
  learn(*loop.results[0], counter);
}

bool Analysis::is_convergent(const Instr& assign) const {
  const Value& variable = *assign.args[0];
  const Outline::Mentions& mentions = outline_.mentions(variable);
  for (const Instr* around = outline_.parent(assign); around != nullptr; around = outline_.parent(*around)) {
    if (outline_.is_local_to(variable, *around)) break;
    // Lanes that have left a loop do not miss what only that loop reads.
    const bool unread_outside =
        is_loop(*around) && !mentions.may_be_unassigned && outline_.contains_all(*around, mentions.reads);
    if (diverges(*around) && !unread_outside) return false;
  }
  return true;
}

void Analysis::visit_assign(const Instr& assign) {
  if (outline_.is_dead(assign)) return;
  Fact assigned = operand(assign, 1);
  assigned.invariant = false;
  // NaNs may stay raw only where no other path brings one whose bits must be kept.
  assigned.raw_nans =
      is_float(assign.args[0]->dtype()) &&
      std::ranges::all_of(outline_.mentions(*assign.args[0]).writes, [](const Instr* write) {
        const Value& value = *write->args[1];
        return makes_raw_nans(value.producer) || (value.is_constant() && value.real == value.real);
      });
  learn(*assign.args[0], is_convergent(assign) ? assigned : varying(assigned));
}

Fact Analysis::infer(const Instr& instr) const {
  if (instr.op->name == "copy") return operand(instr, 0);
  const DType dtype = instr.results[0]->dtype();
  if (instr.op->name == "valid_extent") return {.range = Interval::of(dtype), .invariant = true};
  const ThreadOp op = thread_op(instr);
  Fact fact{.range = Interval::of(dtype),
            .invariant = instr.lanes != nullptr && find_inline_lanes(*instr.lanes) != nullptr,
            .from_memory = op == ThreadOp::Load || op == ThreadOp::Atomic,
            .raw_nans = makes_raw_nans(&instr)};
  // A load's guard and indices have no bearing on its value.
  for (size_t i = 0; i < (op == ThreadOp::Load ? 2 : instr.args.size()); ++i) {
    if (instr.args[i] == nullptr || !instr.args[i]->is(Kind::Scalar)) continue;
    const Fact source = this->fact(*instr.args[i]);
    if (source.form != Form::Uniform) fact.form = Form::Varying;
    fact.invariant &= source.invariant;
    fact.from_memory |= source.from_memory;
  }
  switch (op) {
    case ThreadOp::LinearThreadIdx:
      return {Form::Affine, 1, kWarpBits, {0, block_shape(body_).threads() - 1}};
    case ThreadOp::BlockRank: return {.range = kBlockRanks, .invariant = true};
    case ThreadOp::BlockCount: return {.range = {1, kBlockRanks.high}, .invariant = true};
    case ThreadOp::Ballot:
    case ThreadOp::Reduce: return {.range = fact.range, .from_memory = fact.from_memory};
    case ThreadOp::Atomic: return varying(fact);
    default:
      return instr.lanes != nullptr && is_integer(dtype) && is_integer(instr.lanes->dtype)
                 ? infer_integer(instr, fact)
                 : fact;
  }
}

Fact Analysis::infer_integer(const Instr& instr, Fact fact) const {
  const std::string_view name = instr.lanes->name;
  const Fact a = operand(instr, 0);
  const Fact b = operand(instr, instr.lanes->arity - 1);
  const DType dtype = instr.results[0]->dtype();
  const std::optional<Interval> exact = is_conversion(instr) ? a.range : apply(name, a.range, b.range);
  const bool fits = exact && exact->fits(dtype);
  if (fits) fact.range = *exact;
  // A base has 64 bits, so it wraps just as a 64-bit value does.
  if (a.form == Form::Varying || b.form == Form::Varying ||
      (!fits && bits(dtype) < 64 && fact.form != Form::Uniform))
    return fact;

  if (is_conversion(instr)) return with_stride(fact, a.stride, a.zeros);
  if (name == "add") return with_stride(fact, Wide{a.stride} + b.stride, std::min(a.zeros, b.zeros));
  if (name == "sub") return with_stride(fact, Wide{a.stride} - b.stride, std::min(a.zeros, b.zeros));
  if (name == "mul") {
    const Fact& factor = a.form == Form::Uniform ? a : b;
    if (fact.form == Form::Uniform) return with_stride(fact, 0, a.zeros + b.zeros);
    if (factor.form == Form::Uniform && factor.range.is_point())
      return with_stride(fact, (a.stride + b.stride) * factor.range.low, a.zeros + b.zeros);
  }
  // A warp of consecutive numbers that starts on a multiple of 32 is not split by a cut at one.
  const int64_t cut = b.form == Form::Uniform ? cut_of(name, b.range) : 0;
  if (cut < kWarpSize || a.stride != 1 || a.zeros < kWarpBits) return fact;
  if (name == "floor_div" || name == "shr_wrapping") return with_stride(fact, 0, 0);
  fact.invariant |= cut == kWarpSize;
  return with_stride(fact, 1, kWarpBits);
}

}  // namespace pypto::jit
