#include "recording/numbers.h"
#include "recording/wide/propagation.h"

namespace pypto::recording {
namespace {

// The fixpipe drops so many low bits of a multiplier.
constexpr int kDroppedBits = 13;

constexpr double kLargestWhole = 0x1p53;  // up to which a double holds every integer

const double* gathered(const double* values, const Term& term, int64_t length, Scratch& scratch) {
  if (term.list.empty() && term.step == 1) return values + term.first;
  if (term.list.empty() && term.step == 0) return scratch.filled(length, values[term.first]);
  double* out = scratch.take(length);
  if (term.list.empty()) {
    for (int64_t i = 0, at = term.first; i < length; ++i, at += term.step) out[i] = values[at];
  } else {
    for (int64_t i = 0; i < length; ++i) out[i] = values[term.list[i]];
  }
  return out;
}

// `exact` is what the instruction would give on the operands that it had.
Loss loss_of(double exact, double actual, const NumberFormat& format) {
  if (exact == actual || !std::isfinite(exact)) return Loss::None;
  if (!std::isfinite(actual)) return Loss::Overflowed;
  const double margin = format.roundoff > 0 ? half_ulp(format, exact) : 0.5;
  if (exact > format.largest + margin || exact < format.lowest - margin)
    return actual == format.largest || actual == format.lowest ? Loss::Saturated : Loss::Overflowed;
  const bool is_tiny = std::fabs(exact) < format.smallest_normal && std::fabs(exact) > margin;
  return is_tiny && actual == 0 ? Loss::Flushed : Loss::Rounded;
}

bool is_on_integers(const Rule& rule) {
  return !is_float(rule.out.dtype) && std::ranges::none_of(rule.terms, [](const Term& term) {
    return term.port >= 0 && is_float(term.dtype);
  });
}

// A warp computes all its lanes, but those of threads that are elsewhere count for nothing.
bool is_idle(const Effect& effect, int64_t lane) {
  return effect.facts.shape == Shape::Scalars && effect.x.lanes > 1 && ((effect.x.active >> lane) & 1U) == 0;
}

bool can_round(const Rule& rule) {
  if (is_on_integers(rule) &&
      std::ranges::none_of(rule.terms, [](const Term& term) { return term.field != Term::Field::Whole; }))
    return false;
  if (rule.stages.empty()) return rule.form == Rule::Form::Product || rule.out.dtype != rule.terms[0].dtype;
  return std::ranges::any_of(rule.stages, [](const Stage& stage) {
    if (stage.meaning == nullptr) return stage.lanes == nullptr && !stage.cast;
    return stage.meaning->can_round() || stage.meaning->role == Meaning::Role::Integral;
  });
}

}  // namespace

void LineLosses::add(const LineLosses& other) {
  for (size_t i = 0; i < kLossCount; ++i) counts[i] += other.counts[i];
  if (other.counts != decltype(counts){} || other.out_of_range > 0) dtype = other.dtype;
  out_of_range += other.out_of_range;
  strays |= other.strays;
  rounded_twice += other.rounded_twice;
  if (other.rounded_twice == 0) return;
  second_line = other.second_line;
  second_dtype = other.second_dtype;
}

Propagation::Series Propagation::load_port(int32_t port, DType dtype) {
  const Port& own = effect_->ports[port];
  const int64_t count = own.size / bits(dtype);
  double* actual = scratch_.take(count);
  decode(dtype, own.bytes.data(), count, actual);
  double* distances = scratch_.take(count);
  double* variances = scratch_.take(count);
  if (places_[port].shadow == nullptr && own.dtype == dtype) {
    const Note note = note_of_constant(own);
    if (note.is_blank()) return {actual, {actual, scratch_.zeros(count)}, true};
    std::fill_n(distances, count, note.distance);
    std::fill_n(variances, count, note.variance);
  } else if (const auto [shadow, start] = source(port);
             !shadow->read(start, Element::of(dtype), own.bytes.data(), count, distances, variances)) {
    return {actual, {actual, scratch_.zeros(count)}, true};
  }
  double* exact = scratch_.take(count);
  wide_kernels().add_distances(exact, actual, distances, count);
  return {actual, {exact, variances}, false};
}

// The exact multiplier has all of its bits, although the host may have dropped them as well.
Propagation::Series Propagation::load_field(const Term& term) {
  const Port& own = effect_->ports[term.port];
  const int64_t count = own.size / term.bits;
  const bool is_word = term.bits == 64;
  double* actual = scratch_.take(count);
  double* exact = scratch_.take(count);
  double* variances = scratch_.filled(count, 0);
  const Series whole = is_word ? Series{} : load_port(term.port, DType::Fp32);
  for (int64_t i = 0; i < count; ++i) {
    exact[i] = actual[i] = read_element(term, own, i);
    if (term.field != Term::Field::Multiplier) continue;
    if (!is_word) exact[i] = whole.wide.exact[i];
    const bool is_power_of_two = std::bit_cast<uint64_t>(actual[i]) << 12 == 0;
    if (!is_power_of_two)
      variances[i] = rounding_variance(format_of(DType::Fp32), actual[i] * (4 << kDroppedBits));
  }
  return {actual, {exact, variances}, false};
}

Propagation::Series Propagation::load(const Term& term, int64_t length) {
  if (term.port == Term::kLiteral) {
    const double* values = scratch_.filled(length, term.literal);
    return {values, {values, scratch_.zeros(length)}, true};
  }
  const Series all = term.field == Term::Field::Whole ? load_port(term.port, term.dtype) : load_field(term);
  const double* exact = gathered(all.wide.exact, term, length, scratch_);
  if (all.is_blank) return {exact, {exact, scratch_.zeros(length)}, true};
  const bool needs_actual = policy_->surveys || !policy_->kept.empty() || !is_float(term.dtype);
  return {needs_actual ? gathered(all.actual, term, length, scratch_) : nullptr,
          {exact, gathered(all.wide.variance, term, length, scratch_)},
          false};
}

const double* Propagation::actual_results(const Rule& rule) {
  const Port& out = effect_->ports[rule.out.port];
  if (rule.out.bits != bits(rule.out.dtype) || out.kind() == Kind::Mask) {
    double* truths = scratch_.take(rule.count);
    for (int64_t i = 0; i < rule.count; ++i) truths[i] = read_element(rule.out, out, rule.out[i]);
    return truths;
  }
  const bool is_dense = rule.out.list.empty() && rule.out.step == 1;
  const int64_t count = is_dense ? rule.out.first + rule.count : out.size / rule.out.bits;
  double* values = scratch_.take(count);
  decode(rule.out.dtype, out.bytes.data(), count, values);
  return gathered(values, rule.out, rule.count, scratch_);
}

void Propagation::apply_opaque(const Rule& rule) {
  if (rule.form == Rule::Form::Ranking || policy_->surveys) return;
  for (size_t i = 0; i < rule.terms.size(); ++i) {
    const Term& term = rule.terms[i];
    if (places_[term.port].shadow == nullptr || is_blank(term.port)) continue;
    const auto [shadow, start] = source(term.port);
    for (int64_t k = 0; k < rule.count; ++k) {
      const Range part = rule.part(i, k);
      for (int64_t at = part.first; at < part.end; ++at) {
        if (shadow->is_changed({start + term.bits_of(at).first, start + term.bits_of(at).end}))
          mark_unknown(rule.out.port, rule.out.bits_of(k));
      }
    }
  }
}

// Counts what the instruction loses on the operands that it had, and adds that back as the policy says.
WideOperand Propagation::keep_losses(const Rule& rule, std::span<const Series> terms, WideOperand wide,
                                     const double* actual) {
  for (size_t i = 0; i < terms.size(); ++i)
    operands_[i] = {terms[i].actual, scratch_.zeros(series_length(rule, i))};
  const double* local =
      evaluate(rule, effect_->ports, operands_, policy_->quantising.contains(effect_->facts.line), scratch_)
          .exact;
  const NumberFormat format = format_of(rule.out.dtype);
  const uint8_t kept = policy_->losses_kept(effect_->facts.line);
  const bool rounds_anew =
      policy_->rounds_anew && kept != 0 && rule.form == Rule::Form::Lanes && is_float(rule.out.dtype);
  LineLosses& own = losses[effect_->facts.line];
  double* exact = scratch_.take(rule.count);
  for (int64_t i = 0; i < rule.count; ++i) {
    const Loss loss = loss_of(local[i], actual[i], format);
    exact[i] = wide.exact[i];
    if (rounds_anew && rounded(rule.out.dtype, local[i]) == actual[i]) {
      exact[i] = rounded(rule.out.dtype, exact[i]);
      continue;
    }
    if (loss == Loss::None || is_idle(*effect_, i)) continue;
    ++own.counts[static_cast<size_t>(loss)];
    own.dtype = rule.out.dtype;
    if ((kept & bit_of(loss)) != 0)
      exact[i] = loss == Loss::Rounded ? exact[i] + (actual[i] - local[i]) : actual[i];
  }
  return {exact, wide.variance};
}

// In a survey, a variance is one more than the line of the conversion that last rounded the number.
void Propagation::mark_conversions(const Rule& rule, const Series& input, const double* exact,
                                   const double* actual, double* marks) {
  const bool converts = effect_->facts.converts && rule.form == Rule::Form::Lanes;
  const bool passes_on = rule.form == Rule::Form::Lanes && !can_round(rule);
  for (int64_t i = 0; i < rule.count; ++i) {
    const double mark = converts || passes_on ? input.wide.variance[i] : 0;
    const bool is_marked = mark >= 1 && mark <= static_cast<double>(losses.size()) && mark == std::rint(mark);
    const bool is_kept = (converts || passes_on) && actual[i] == input.actual[i];
    marks[i] = is_kept ? mark : (converts && is_float(rule.out.dtype) ? effect_->facts.line + 1 : 0);
    if (!converts || is_kept || is_idle(*effect_, i) || !is_marked ||
        actual[i] == rounded(rule.out.dtype, exact[i]))
      continue;
    if (actual[i] != rounded(rule.out.dtype, input.actual[i])) continue;
    LineLosses& first = losses[static_cast<size_t>(mark) - 1];
    ++first.rounded_twice;
    first.second_line = effect_->facts.line;
    first.second_dtype = rule.out.dtype;
  }
}

void Propagation::settle_range(const Rule& rule, const double* exact, const double* actual, double* distances,
                               double* variances) {
  const NumberFormat format = format_of(rule.out.dtype);
  const double half_range = format.largest / 2 - format.lowest / 2;
  const bool wraps = is_on_integers(rule) && !effect_->facts.converts;
  for (int64_t i = 0; i < rule.count; ++i) {
    const bool has_wrapped = is_integer(rule.out.dtype) && std::fabs(distances[i]) > half_range;
    const bool is_outside = exact[i] > format.largest || exact[i] < format.lowest || has_wrapped;
    if (distances[i] == 0 || (!is_outside && std::isfinite(actual[i]))) continue;
    // Rounding alone may put the exact number just beyond the kernel's.
    const double margin = format.roundoff > 0 ? half_ulp(format, actual[i]) : 0.5;
    if (std::isfinite(actual[i]) && std::fabs(distances[i]) <= margin) continue;
    if (!wraps && !is_idle(*effect_, i)) {
      ++losses[effect_->facts.line].out_of_range;
      losses[effect_->facts.line].dtype = rule.out.dtype;
    }
    if (!policy_->keeps_range && !wraps) continue;
    // Or it may keep the kernel's number just inside.
    const bool is_clamped = !wraps && !has_wrapped && std::isfinite(actual[i]) &&
                            (exact[i] > 0) == (actual[i] > 0) && std::fabs(actual[i]) > format.largest / 2;
    distances[i] = is_clamped ? std::clamp(exact[i], format.lowest, format.largest) - actual[i] : 0;
    if (!is_clamped || !(std::fabs(exact[i] - actual[i]) <= 4 * std::sqrt(variances[i]))) variances[i] *= 0;
  }
}

void Propagation::store(const Rule& rule, const double* distances, const double* variances, bool is_alone) {
  const Port& out = effect_->ports[rule.out.port];
  const bool is_truth = rule.out.bits != bits(rule.out.dtype) || out.kind() == Kind::Mask;
  const Element element = is_truth ? Element::bit() : Element::of(rule.out.dtype);
  const auto [shadow, base] = places_[rule.out.port];
  if (is_truth || (!is_alone && !rule.out.list.empty() && is_staged_[rule.out.port] != 0)) {
    for (int64_t i = 0; i < rule.count; ++i) {
      const Note note{distances[i], variances[i]};
      const Range bits = rule.out.bits_of(i);
      for (int64_t at = bits.first; !note.is_blank() && at < bits.end; at += element.size())
        staged(rule.out.port).put(at, element, note, pool);
    }
    if (is_alone) commit();
    return;
  }
  const int64_t count = out.size >> element.shift;
  if (rule.out.list.empty() && !is_alone)
    return staged(rule.out.port)
        .write(rule.out.first << element.shift, element, distances, variances, rule.count, pool);
  if (!rule.out.is_dense() || rule.count != count) {
    double* all_distances = scratch_.filled(count, 0);
    double* all_variances = scratch_.filled(count, 0);
    for (int64_t i = 0; i < rule.count; ++i) {
      all_distances[rule.out[i]] = distances[i];
      all_variances[rule.out[i]] = variances[i];
    }
    distances = all_distances;
    variances = all_variances;
  }
  if (!is_alone) return staged(rule.out.port).write(0, element, distances, variances, count, pool);
  out.for_each_range([&, shadow = shadow, base = base](Range range, int64_t offset) {
    shadow->write(range.first - base, element, distances + (offset >> element.shift),
                  variances + (offset >> element.shift), range.size() >> element.shift, pool);
  });
}

void Propagation::apply(const Rule& rule, bool is_alone) {
  if (rule.is_opaque) return apply_opaque(rule);
  if (effect_->facts.joins_bits && merges(rule)) return is_alone ? commit() : void();
  const auto leave_blank = [&] {
    if (is_alone) commit();
  };
  const bool rounds = can_round(rule);
  const auto has_no_notes = [&](const Term& term) {
    return term.port == Term::kLiteral || is_blank(term.port);
  };
  if (rule.count == 0 || places_[rule.out.port].shadow == nullptr ||
      (!rounds && std::ranges::all_of(rule.terms, has_no_notes)))
    return leave_blank();
  series_.clear();
  operands_.clear();
  for (size_t i = 0; i < rule.terms.size(); ++i)
    operands_.push_back(series_.emplace_back(load(rule.terms[i], series_length(rule, i))).wide);
  WideOperand wide =
      evaluate(rule, effect_->ports, operands_, policy_->quantising.contains(effect_->facts.line), scratch_);
  const double* actual = actual_results(rule);
  if (rounds && (policy_->surveys || policy_->losses_kept(effect_->facts.line) != 0))
    wide = keep_losses(rule, series_, wide, actual);

  double* distances = scratch_.take(rule.count);
  double* variances = scratch_.take(rule.count);
  NumberFormat format = format_of(rule.out.dtype);
  if (!rounds) format.roundoff = 0;
  const int outcome = wide_kernels().take_distances(distances, variances, wide, actual, format, rule.count);
  if ((outcome & WideKernels::kDiffers) == 0) return leave_blank();
  if ((outcome & WideKernels::kLeavesRange) != 0 || is_integer(rule.out.dtype))
    settle_range(rule, wide.exact, actual, distances, variances);
  // A double cannot repeat what 64-bit integers do, but an exact operand leaves their result exact.
  for (int64_t i = 0; rule.form == Rule::Form::Lanes && is_on_integers(rule) && !rounds && i < rule.count;
       ++i) {
    const auto is_exact = [&](const Series& term) { return term.wide.exact[i] == term.actual[i]; };
    if (std::fabs(actual[i]) > kLargestWhole || std::ranges::all_of(series_, is_exact)) distances[i] = 0;
  }
  if (policy_->surveys) mark_conversions(rule, series_[0], wide.exact, actual, variances);
  store(rule, distances, variances, is_alone);
}

}  // namespace pypto::recording
