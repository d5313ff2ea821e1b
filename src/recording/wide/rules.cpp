#include "recording/wide/rules.h"

#include "recording/numbers.h"

namespace pypto::recording {
namespace {

using Role = Meaning::Role;
using Terms = std::span<const WideOperand>;

struct Result {
  Result(Scratch& scratch, int64_t count) : exact(scratch.take(count)), variance(scratch.take(count)) {}
  operator WideOperand() const { return {exact, variance}; }  // NOLINT(google-explicit-constructor)

  double* exact;
  double* variance;
};

// For a function that has no formula here: its noise is what moving each operand a little does.
template <class Function>
Result by_differences(Terms terms, DType dtype, int64_t count, Scratch& scratch, const Function& function) {
  const Result result(scratch, count);
  const NumberFormat format = format_of(dtype);
  for (int64_t i = 0; i < count; ++i) {
    std::array<double, 4> operands{};
    for (size_t k = 0; k < terms.size(); ++k) operands[k] = terms[k].exact[i];
    result.exact[i] = function(operands);
    result.variance[i] = 0;
    for (size_t k = 0; k < terms.size(); ++k) {
      const double variance = terms[k].variance[i];
      if (variance == 0) continue;
      const double step =
          std::max(std::sqrt(variance), is_float(dtype) ? 2 * half_ulp(format, operands[k]) : 1);
      std::array<double, 4> moved = operands;
      moved[k] += step;
      const double slope = (function(moved) - result.exact[i]) / step;
      result.variance[i] += variance * (std::isfinite(slope) ? slope * slope : 0);
    }
  }
  return result;
}

// The kernel's own function, on the bits that the exact operands would have.
Result on_bits(const Stage& stage, Terms terms, int64_t count, Scratch& scratch) {
  const DType dtype = stage.cast ? stage.cast->from : stage.lanes->dtype;
  const size_t arity = stage.cast ? 1 : stage.lanes->arity;
  return by_differences(
      terms.first(arity), dtype, count, scratch, [&](const std::array<double, 4>& operands) {
        std::array<std::array<Byte, 8>, 4> codes{};
        for (size_t k = 0; k < arity; ++k) encode_one(dtype, codes[k].data(), 0, operands[k]);
        if (stage.cast) cast_array(*stage.cast, codes[3].data(), codes[0].data(), 1);
        else stage.lanes->single(codes[3].data(), codes[0].data(), codes[1].data(), codes[2].data(), 1);
        return decode_one(stage.result, codes[3].data(), 0);
      });
}

WideOperand apply(const Stage& stage, Terms operands, int64_t count, bool quantises, Scratch& scratch) {
  if (stage.lanes != nullptr || stage.cast) return on_bits(stage, operands, count, scratch);
  if (stage.meaning == nullptr) return operands[0];
  if (quantises && stage.meaning->role == Role::Integral) return operands[0];
  const Result result(scratch, count);
  stage.meaning->many(result.exact, result.variance, operands.data(), count);
  return result;
}

WideOperand with_rounding(WideOperand wide, DType dtype, int64_t count, Scratch& scratch) {
  const NumberFormat format = format_of(dtype);
  double* variance = scratch.take(count);
  for (int64_t i = 0; i < count; ++i) {
    const double exact = wide.exact[i];
    const bool is_exact = wide.variance[i] == 0 && is_multiple(exact, 2 * half_ulp(format, exact));
    variance[i] = wide.variance[i] + (is_exact ? 0 : rounding_variance(format, exact));
  }
  return {wide.exact, variance};
}

WideOperand evaluate_lanes(const Rule& rule, Terms terms, bool quantises, Scratch& scratch) {
  WideOperand previous = terms[0];
  for (const Stage& stage : rule.stages) {
    if (stage.special != nullptr)
      return by_differences(terms, DType::Fp32, rule.count, scratch, stage.special);
    std::array<WideOperand, 3> operands{};
    for (size_t i = 0; i < operands.size(); ++i)
      operands[i] = stage.terms[i] == Stage::kPrevious ? previous : terms[stage.terms[i]];
    previous = apply(stage, operands, rule.count, quantises, scratch);
    const bool can_round = stage.meaning == nullptr || stage.meaning->can_round();
    if (&stage != &rule.stages.back() && can_round && is_float(stage.result))
      previous = with_rounding(previous, stage.result, rule.count, scratch);
  }
  return previous;
}

struct Folded {
  double exact = 0;
  double variance = 0;
  double squares = 0;
  int64_t count = 0;
  int64_t chosen = 0;  // in its term
};

void fold(Folded& so_far, const Meaning& join, WideOperand term, Range part) {
  for (int64_t i = part.first; i < part.end; ++i) {
    const double value = term.exact[i];
    so_far.squares += value * value;
    if (so_far.count++ == 0) {
      so_far = {value, term.variance[i], so_far.squares, 1, i};
    } else if (join.role == Role::Adds) {
      so_far.exact += value;
      so_far.variance += term.variance[i];
    } else if (join.role == Role::Chooses) {
      const double best = join.one(so_far.exact, value, 0);
      if (!are_same(best, so_far.exact))
        so_far = {best, term.variance[i] + 0 * so_far.variance, 0, so_far.count, i};
      so_far.variance += 0 * term.variance[i];
    } else {
      const Folded before = so_far;
      const WideOperand next{&term.exact[i], &term.variance[i]};
      const std::array<WideOperand, 3> operands{{{&before.exact, &before.variance}, next, next}};
      join.many(&so_far.exact, &so_far.variance, operands.data(), 1);
    }
  }
}

// The order of a sum's terms is not followed, so its noise is that of a balanced tree.
double noise_of_fold(const Folded& folded, const Meaning& join, const NumberFormat& format) {
  const auto count = static_cast<double>(folded.count);
  const double last = rounding_variance(format, folded.exact);
  if (join.role == Role::Multiplies) return count * last;
  return join.can_round() ? last + std::log2(count) * rounding_variance(format, std::sqrt(folded.squares))
                          : 0;
}

WideOperand evaluate_fold(const Rule& rule, Ports ports, Terms terms, Scratch& scratch) {
  const Result result(scratch, rule.count);
  const Meaning& join = *rule.stages[0].meaning;
  const NumberFormat format = format_of(rule.out.dtype);
  const Byte* actual = ports[rule.out.port].bytes.data();
  for (int64_t k = 0; k < rule.count; ++k) {
    Folded folded;
    for (size_t term = 0; term < terms.size(); ++term) fold(folded, join, terms[term], rule.part(term, k));
    if (rule.form == Rule::Form::Position) {
      const bool counts_lanes = !ports[rule.terms[0].port].is_memory();
      folded.exact = static_cast<double>(counts_lanes ? rule.terms[0][folded.chosen]
                                                      : folded.chosen - rule.part(0, k).first);
      folded.variance *= 0;
    } else if (folded.count > 0 && folded.exact != decode_one(rule.out.dtype, actual, rule.out[k])) {
      folded.variance += noise_of_fold(folded, join, format);
    }
    result.exact[k] = folded.exact;
    result.variance[k] = folded.variance;
  }
  return result;
}

// One side of a product, with its scales applied. The right one is transposed.
struct Matrix {
  Matrix(const Rule& rule, Terms terms, bool is_left, Scratch& scratch)
      : lines(is_left ? rule.count / rule.columns : rule.columns),
        exact(scratch.take(lines * rule.depth)),
        squares(scratch.take(lines * rule.depth)),
        variance(scratch.take(lines * rule.depth)),
        norms(scratch.filled(lines, 0)) {
    const WideOperand own = terms[is_left ? Rule::kLeft : Rule::kRight];
    const WideOperand* scales =
        terms.size() > Rule::kLeftScales ? &terms[is_left ? Rule::kLeftScales : Rule::kRightScales] : nullptr;
    for (int64_t line = 0, i = 0; line < lines; ++line) {
      for (int64_t k = 0; k < rule.depth; ++k, ++i) {
        const int64_t at = is_left ? i : k * lines + line;
        const double scale = scales != nullptr ? scales->exact[i] : 1;
        exact[at] = own.exact[i] * scale;
        squares[at] = std::isfinite(exact[at]) ? exact[at] * exact[at] : 0;
        variance[at] = std::isfinite(scale) ? own.variance[i] * scale * scale : 0;
        norms[line] += squares[at];
        is_noisy |= variance[at] != 0;
      }
    }
  }

  int64_t lines;
  double* exact;
  double* squares;
  double* variance;
  double* norms;  // squared
  bool is_noisy = false;
};

// Each of the `depth` partial sums is taken to be as large as the addend, the result and the terms make
// likely.
WideOperand evaluate_product(const Rule& rule, Ports ports, Terms terms, Scratch& scratch) {
  const Matrix left(rule, terms, true, scratch);
  const Matrix right(rule, terms, false, scratch);
  const WideOperand addend = terms[Rule::kAddend];
  const Result result(scratch, rule.count);
  std::copy_n(addend.exact, rule.count, result.exact);
  std::copy_n(addend.variance, rule.count, result.variance);
  const auto multiply = [&](double* sums, const double* a, const double* b) {
    wide_kernels().multiply(sums, a, b, left.lines, rule.depth, right.lines);
  };
  multiply(result.exact, left.exact, right.exact);
  if (left.is_noisy) multiply(result.variance, left.variance, right.squares);
  if (right.is_noisy) multiply(result.variance, left.squares, right.variance);
  if (rule.out.dtype != DType::Fp32) return result;
  const double roundoff = format_of(DType::Fp32).roundoff;
  const auto depth = static_cast<double>(rule.depth);
  const Byte* actual = ports[rule.out.port].bytes.data();
  for (int64_t row = 0, k = 0; row < left.lines; ++row) {
    for (int64_t col = 0; col < right.lines; ++col, ++k) {
      const double sum = result.exact[k];
      if (!std::isfinite(sum) || sum == load<float>(actual, rule.out[k])) continue;
      const double size =
          sum * sum + addend.exact[k] * addend.exact[k] + left.norms[row] * right.norms[col] / depth;
      result.variance[k] += roundoff * roundoff * kRoundingVariance * size * depth / 2;
    }
  }
  return result;
}

}  // namespace

double* Scratch::filled(int64_t count, double value) {
  double* array = take(count);
  std::fill_n(array, count, value);
  return array;
}

const double* Scratch::zeros(int64_t count) {
  if (zeros_.empty() || std::ssize(zeros_.back()) < count) zeros_.emplace_back(2 * count);
  return zeros_.back().data();
}

int64_t series_length(const Rule& rule, size_t term) { return rule.part(term, rule.count - 1).end; }

WideOperand evaluate(const Rule& rule, Ports ports, Terms terms, bool quantises, Scratch& scratch) {
  if (rule.form == Rule::Form::Lanes) return evaluate_lanes(rule, terms, quantises, scratch);
  if (rule.form == Rule::Form::Product) return evaluate_product(rule, ports, terms, scratch);
  return evaluate_fold(rule, ports, terms, scratch);
}

}  // namespace pypto::recording
