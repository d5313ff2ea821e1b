#include "explore/fitting.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "support/bytes.h"

namespace pypto::explore {
namespace {

constexpr size_t kMostBases = 16;
constexpr size_t kMostGuesses = 160;
// Runs that a fit of each kind needs, to be more than chance.
constexpr size_t kRunsForLine = 3;
constexpr size_t kRunsForPlane = 6;
constexpr size_t kRunsForSawtooth = 6;
constexpr int64_t kLeastPeriod = 3;

int64_t cross(int64_t a, int64_t b, int64_t c, int64_t d) { return far_add(far_mul(a, b), -far_mul(c, d)); }

// How far a basis has moved from the series' first run to another.
int64_t rise(const Series& series, std::span<const int64_t> basis, size_t at) {
  return basis[series.runs[at]] - basis[series.runs[0]];
}

int64_t rise(const Series& series, size_t at) { return series.values[at] - series.values[0]; }

template <class Holds>
bool in_all_runs(const Series& series, const Holds& holds) {
  for (size_t at = 1; at < series.runs.size(); ++at) {
    if (!holds(at)) return false;
  }
  return true;
}

// Whether it goes evenly in every run.
bool divide(const Series& series, std::span<const int64_t> basis, Series& quotients) {
  for (size_t at = 0; at < series.runs.size(); ++at) {
    const int64_t divisor = basis[series.runs[at]];
    if (divisor <= 0 || series.values[at] % divisor != 0) return false;
    quotients.values[at] = series.values[at] / divisor;
  }
  return true;
}

}  // namespace

void Fitter::offer(Formula formula, bool is_guess) {
  const auto has = [&](const std::vector<Basis>& list) {
    return std::ranges::count(list, formula, &Basis::formula) > 0;
  };
  is_guess |= bases_.size() == kMostBases;
  if (formulas_.is_constant(formula) || has(bases_)) return;
  if (is_guess && (guesses_.size() == kMostGuesses || has(guesses_))) return;
  (is_guess ? guesses_ : bases_).push_back({formula, runs_.column(formula)});
}

std::optional<Formula> Fitter::fit(const Series& series) {
  Progress& progress = progress_[series];
  if (!progress.formula) progress = {fit_anew(series, progress), bases_.size(), guesses_.size()};
  return progress.formula;
}

std::optional<Formula> Fitter::fit_anew(const Series& series, const Progress& tried) {
  const bool varies = !in_all_runs(series, [&](size_t at) { return rise(series, at) == 0; });
  if (!varies && series.runs.size() >= kRunsForLine) return formulas_.constant(series.values[0]);
  const std::span fresh = std::span(bases_).subspan(tried.bases);
  if (const auto line = fit_any_line(series, tried)) return line;
  if (!varies) return formulas_.constant(series.values[0]);
  for (const Basis& basis : fresh) {
    for (const Basis* other = bases_.data(); other < &basis; ++other) {
      if (const auto plane = fit_plane(series, basis, *other)) return plane;
    }
    for (const int64_t slope : {1, -1}) {
      if (const auto sawtooth = fit_sawtooth(series, basis, slope)) return sawtooth;
    }
  }
  return tried.guesses < guesses_.size() || !fresh.empty() ? fit_product(series) : std::nullopt;
}

// Such as a count of tiles in two dimensions, or of elements in padded rows.
std::optional<Formula> Fitter::fit_product(const Series& series) {
  if (series.runs.size() < kRunsForPlane) return std::nullopt;
  Series rest = series;
  for (const auto* list : {&bases_, &guesses_}) {
    for (const Basis& factor : *list) {
      if (!divide(series, factor.values, rest)) continue;
      if (const auto line = fit_any_line(rest, {})) return formulas_.product(factor.formula, *line);
    }
  }
  return std::nullopt;
}

std::optional<Formula> Fitter::fit_any_line(const Series& series, const Progress& tried) {
  for (const std::span list :
       {std::span(bases_).subspan(tried.bases), std::span(guesses_).subspan(tried.guesses)}) {
    for (const Basis& basis : list) {
      if (const auto line = fit_line(series, basis)) return line;
    }
  }
  return std::nullopt;
}

std::optional<Formula> Fitter::fit_line(const Series& series, const Basis& basis) {
  int64_t slope = 0;
  const bool is_straight = in_all_runs(series, [&](size_t at) {
    const int64_t run = rise(series, basis.values, at);
    if (slope == 0 && run != 0) slope = rise(series, at) / run;
    return far_mul(slope, run) == rise(series, at);
  });
  if (!is_straight) return std::nullopt;
  const int64_t first = basis.values[series.runs[0]];
  if (series.runs.size() < kRunsForLine) {
    const bool is_same = slope >= 0 && slope <= 1 && first == series.values[0] && first > 1;
    return is_same ? std::optional(basis.formula) : std::nullopt;
  }
  return formulas_.affine(basis.formula, slope, far_add(series.values[0], -far_mul(slope, first)));
}

std::optional<Formula> Fitter::fit_plane(const Series& series, const Basis& first, const Basis& second) {
  if (series.runs.size() < kRunsForPlane) return std::nullopt;
  const auto x = [&](size_t at) { return rise(series, first.values, at); };
  const auto y = [&](size_t at) { return rise(series, second.values, at); };
  size_t p = 1;
  while (p + 1 < series.runs.size() && x(p) == 0) ++p;
  size_t q = 1;
  while (q + 1 < series.runs.size() && cross(x(p), y(q), x(q), y(p)) == 0) ++q;
  const int64_t determinant = cross(x(p), y(q), x(q), y(p));
  if (determinant == 0) return std::nullopt;
  const int64_t a = cross(rise(series, p), y(q), rise(series, q), y(p)) / determinant;
  const int64_t b = cross(x(p), rise(series, q), x(q), rise(series, p)) / determinant;
  if (!in_all_runs(series, [&](size_t at) { return cross(a, x(at), -b, y(at)) == rise(series, at); }))
    return std::nullopt;
  const Formula sum =
      formulas_.sum(formulas_.affine(first.formula, a, 0), formulas_.affine(second.formula, b, 0));
  return formulas_.affine(sum, 1,
                          series.values[0] - formulas_.evaluate(sum, *runs_.points()[series.runs[0]]));
}

// A tail, or the padding after it.
std::optional<Formula> Fitter::fit_sawtooth(const Series& series, const Basis& basis, int64_t slope) {
  if (series.runs.size() < kRunsForSawtooth) return std::nullopt;
  const auto range = std::ranges::minmax(series.values);
  int64_t period = 0;
  const bool repeats = in_all_runs(series, [&](size_t at) {
    period =
        std::gcd(period, clamp_far(rise(series, at)) - slope * clamp_far(rise(series, basis.values, at)));
    return period == 0 || (period >= kLeastPeriod && period > range.max - range.min);
  });
  if (!repeats || period == 0) return std::nullopt;
  // The runs may not have shown the ends of its range yet.
  int64_t start = range.min;
  for (const int64_t usual : {-period, 1 - period, int64_t{0}, int64_t{1}}) {
    if (usual <= range.min && range.max < usual + period) start = usual;
  }
  const int64_t shift =
      floor_remainder(series.values[0] - slope * basis.values[series.runs[0]] - start, period);
  periodicities.push_back({basis.formula, period});
  const Formula shifted = formulas_.affine(basis.formula, slope, shift);
  return formulas_.affine(formulas_.remainder(shifted, formulas_.constant(period)), 1, start);
}

}  // namespace pypto::explore
