#include "jit/registers/progressions.h"

#include <algorithm>

#include "jit/interval.h"
#include "numeric/kernels.h"

namespace pypto::jit::registers {
namespace {

// Nothing polls for Ctrl-C in the meantime.
constexpr int64_t kMaxFurtherTrips = 65535;

// As the bits of an i64.
Operand lowest(DType dtype) { return i64(static_cast<int64_t>(Interval::of(dtype).low)); }
Operand highest(DType dtype) { return i64(static_cast<int64_t>(Interval::of(dtype).high)); }

bool keeps_low_bits(const Value& mask) {
  return mask.is_constant() && mask.integer > 0 &&
         std::has_single_bit(static_cast<uint64_t>(mask.integer) + 1);
}

}  // namespace

Progressions::Progressions(Values& values, const Instr& loop, const ValueSet& written)
    : values_(values),
      loop_(loop),
      written_(written),
      step_(values.scalar(loop.args[2])),
      further_trips_(i64(kMaxFurtherTrips)) {
  const Operand stop = values.scalar(loop.args[1]);
  keep_within(term(loop.results[0]).first, step_, e_.binary("add", stop, i64(1)),
              e_.binary("sub", stop, i64(1)));
}

const Progressions::Term& Progressions::term(const Value* value) {
  const Term*& known = current_[value];
  if (known == nullptr)
    known = &terms_.emplace_back(Term{value, values_.scalar(value), written_.contains(value)});
  return *known;
}

std::vector<const Progressions::Term*> Progressions::terms_of(const Instr& instr) {
  std::vector<const Term*> terms;
  for (const Value* arg : instr.args) {
    if (arg != nullptr && arg->is(Kind::Scalar)) terms.push_back(&term(arg));
  }
  return terms;
}

void Progressions::record(const Instr& instr, const std::vector<const Term*>& args) {
  for (const Value* value : defined_by(instr)) {
    if (!value->is(Kind::Scalar)) continue;
    const bool varies = instr.lanes == nullptr || std::ranges::any_of(args, &Term::varies);
    current_[value] = instr.op->has(Trait::Copies)
                          ? args.back()
                          : &terms_.emplace_back(Term{value, values_.scalar(value), varies, &instr, args});
  }
}

void Progressions::keep_within(const Operand& first, const Operand& slope, const Operand& low,
                               const Operand& high) {
  if (slope == i64(0)) return;
  const Operand falls = e_.compare("slt", slope, i64(0));
  const Operand room = e_.select(falls, e_.binary("sub", first, low), e_.binary("sub", high, first));
  const Operand pace = e_.select(falls, e_.binary("sub", i64(0), slope), slope);
  const Operand trips = e_.binary("udiv", room, e_.intrinsic("umax", {pace, i64(1)}));
  further_trips_ = e_.select(e_.compare("eq", slope, i64(0)), further_trips_,
                             e_.intrinsic("umin", {further_trips_, trips}));
}

void Progressions::stop_unless(const Operand& condition) {
  further_trips_ = e_.select(condition, further_trips_, i64(0));
}

Operand Progressions::wide(const Term& term) {
  return e_.resize(term.first, Element::I64, !is_unsigned(term.value->dtype()));
}

std::optional<Operand> Progressions::slope(const Term& term) {
  if (!term.varies) return i64(0);
  if (!term.value->is_integer()) return std::nullopt;
  if (term.value == loop_.results[0]) return step_;
  if (const auto found = slopes_.find(&term); found != slopes_.end()) return found->second;
  return slopes_[&term] =
             term.instr == nullptr ? growth(*current_.at(term.value), term) : computed_slope(term);
}

// Of a variable that each trip changes only by adding what does not vary.
std::optional<Operand> Progressions::growth(const Term& end, const Term& start) {
  if (&end == &start) return i64(0);
  if (end.instr == nullptr || end.instr->lanes == nullptr) return std::nullopt;
  const std::string_view function = end.instr->lanes->name;
  if (function != "add" && function != "sub") return std::nullopt;
  const size_t fixed = function == "add" && !end.args[0]->varies ? 0 : 1;
  const std::optional<Operand> before =
      end.args[fixed]->varies ? std::nullopt : growth(*end.args[1 - fixed], start);
  return before ? std::optional(e_.binary(function, *before, wide(*end.args[fixed]))) : std::nullopt;
}

std::optional<Operand> Progressions::computed_slope(const Term& term) {
  if (term.instr->lanes == nullptr) return std::nullopt;
  const std::string_view function = term.instr->lanes->name;
  if (function.starts_with("to_")) return unwrapped_slope(*term.args[0]);
  if (term.args.size() != 2) return std::nullopt;
  if (function == "add" || function == "sub") {
    const std::optional<Operand> left = slope(*term.args[0]);
    const std::optional<Operand> right = slope(*term.args[1]);
    return left && right ? std::optional(e_.binary(function, *left, *right)) : std::nullopt;
  }
  const Term& moving = *term.args[term.args[0]->varies ? 0 : 1];
  const Term& fixed = *term.args[term.args[0]->varies ? 1 : 0];
  if (fixed.varies) return std::nullopt;
  if (function == "min_number" || function == "max_number") return slope_of_limited(moving, fixed, function);
  std::optional<Operand> pace = slope(moving);
  if (!pace) return std::nullopt;
  if (function == "mul") return e_.binary("mul", *pace, wide(fixed));
  if (function == "shl_wrapping" && &moving == term.args[0])
    return e_.binary("shl", *pace, e_.binary("and", wide(fixed), i64(bits(term.value->dtype()) - 1)));
  if (function != "and" || !keeps_low_bits(*fixed.value)) return std::nullopt;
  keep_within(wide(term), *pace, i64(0), wide(fixed));
  return pace;
}

// The slope of a scalar once it is widened, which holds for as long as it stays in the range of its dtype.
std::optional<Operand> Progressions::unwrapped_slope(const Term& term) {
  const std::optional<Operand> wrapping = slope(term);
  if (!wrapping) return std::nullopt;
  const DType dtype = term.value->dtype();
  Operand pace = e_.resize(e_.resize(*wrapping, element_of(dtype), true), Element::I64, true);
  keep_within(wide(term), pace, lowest(dtype), highest(dtype));
  return pace;
}

// For as long as the limit is the result, as it is in `min(64, remaining)` until the tail.
std::optional<Operand> Progressions::slope_of_limited(const Term& moving, const Term& limit,
                                                      std::string_view function) {
  const DType dtype = moving.value->dtype();
  const std::optional<Operand> pace = unwrapped_slope(moving);
  if (!pace) return std::nullopt;
  const Operand low = function == "min_number" ? wide(limit) : lowest(dtype);
  const Operand high = function == "min_number" ? highest(dtype) : wide(limit);
  stop_unless(e_.compare("ule", e_.binary("sub", wide(moving), low), e_.binary("sub", high, low)));
  keep_within(wide(moving), *pace, low, high);
  return i64(0);
}

}  // namespace pypto::jit::registers
