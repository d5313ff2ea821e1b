#include "recording/compare.h"

#include "recording/numbers.h"
#include "recording/threads.h"
#include "recording/wide/wide_run.h"

namespace pypto::recording {
namespace {

// In standard deviations of the kernel's noise. A reference in a narrow dtype has as much again.
constexpr double kReach = 4;
// An overflow whose effect is below so many roundoffs of the largest result does no harm.
constexpr double kHarmless = 2;
constexpr size_t kWorstKept = 3;
constexpr size_t kBinades = 2048;

size_t binade(double value) { return std::bit_cast<uint64_t>(value) >> 52 & (kBinades - 1); }

uint8_t level_of(double difference) {
  if (difference == 0) return 0;
  return static_cast<uint8_t>(
      std::clamp(static_cast<int>(binade(difference)) - 1023 + kExponentBias, 1, kUnexplained - 1));
}

double badness(const Mismatch& mismatch) {
  const double difference = std::fabs(mismatch.actual - mismatch.expected);
  return std::isnan(difference) ? INFINITY : difference;
}

void keep_worst(std::vector<Mismatch>& worst, const Mismatch& mismatch) {
  if (worst.size() == kWorstKept && badness(mismatch) < badness(worst.back())) return;
  worst.push_back(mismatch);
  std::ranges::sort(worst, {}, [](const Mismatch& each) { return std::pair(-badness(each), each.flat); });
  worst.resize(std::min(worst.size(), kWorstKept));
}

struct Tally {
  struct Errors {
    int64_t count = 0;
    double absolute = 0;
    double relative = 0;
  };

  void note_rounding(double error, double size) {
    Errors& errors = by_binade[binade(size)];
    ++errors.count;
    errors.absolute = std::max(errors.absolute, error);
    if (error > errors.relative * size) errors.relative = error / size;
  }

  void add(const Tally& other) {
    sum.unexplained += other.sum.unexplained;
    sum.different += other.sum.different;
    sum.unknown += other.sum.unknown;
    sum.largest_difference = std::max(sum.largest_difference, other.sum.largest_difference);
    sum.remaining = std::max(sum.remaining, other.sum.remaining);
    for (const Mismatch& mismatch : other.sum.worst) keep_worst(sum.worst, mismatch);
    for (size_t i = 0; i < kBinades; ++i) {
      const Errors& its = other.by_binade[i];
      Errors& own = by_binade[i];
      own = {own.count + its.count, std::max(own.absolute, its.absolute),
             std::max(own.relative, its.relative)};
    }
  }

  // The larger half of the results sets the relative tolerance, and the rest the absolute one.
  void fit_tolerance(bool is_relative) {
    int64_t left = 0;
    for (size_t i = 1; i < kBinades; ++i) left += by_binade[i].count;
    left = is_relative ? ceil_div(left, 2) : 0;
    for (size_t i = kBinades; i-- > 0; left -= by_binade[i].count) {
      const Errors& errors = by_binade[i];
      if (left > 0) sum.rtol = std::max(sum.rtol, errors.relative);
      else if (errors.relative > sum.rtol) sum.atol = std::max(sum.atol, errors.absolute);
    }
  }

  Comparison sum;
  std::vector<Errors> by_binade = std::vector<Errors>(kBinades);
};

struct Survey {
  double largest = 0;  // finite magnitude
  bool has_fractions = false;
};

Survey survey_of(const double* values, int64_t count, bool seeks_fractions, int threads) {
  PerThread<Survey> parts;
  in_parts(count, int64_t{1} << 16, threads, [&](Range part) {
    Survey own = parts.get();
    for (const double value : std::span(values + part.first, part.size())) {
      if (std::fabs(value) > own.largest && std::isfinite(value)) own.largest = std::fabs(value);
      own.has_fractions |= seeks_fractions && value != std::rint(value) && std::isfinite(value);
    }
    parts.get() = own;
  });
  Survey all;
  for (const auto& [thread, own] : parts.all)
    all = {std::max(all.largest, own.largest), all.has_fractions || own.has_fractions};
  return all;
}

class Judge {
 public:
  Judge(Replayer& replayer, int launch, const View& array, const Reference& reference, Byte* marks)
      : survey(survey_of(reference.values, array.size(), !is_float(array.dtype), replayer.threads)),
        replayer_(replayer),
        launch_(launch),
        array_(array),
        reference_(reference),
        marks_(marks),
        format_(format_of(array.dtype)),
        reference_format_(reference.is_rounded ? format_of(reference.dtype) : NumberFormat{}),
        reach_(reference.is_rounded ? 2 * kReach : kReach),
        // FP32 flushes what lies below this, also on the way to a result.
        floor_(std::min(0x1p-100, survey.largest * kWideRoundoff)) {}

  // A later pass may explain what an earlier one has not. With no limit on the range, it may do so only where
  // that has made no difference worth the name.
  Comparison pass(const Policy& policy, bool is_first) {
    PerThread<Tally> tallies;
    std::atomic<int64_t> curable = 0;
    losses = run_wide(replayer_, launch_, array_, policy, [&](const WideResults& results) {
      Tally& tally = tallies.get();
      int64_t own = 0;
      for (int64_t i = 0; i < results.count; ++i) own += judge(results, i, policy, is_first, tally) ? 1 : 0;
      curable += own;
    });
    Tally all;
    for (const auto& [thread, own] : tallies.all) all.add(own);
    all.fit_tolerance(is_float(array_.dtype));
    all.sum.out_of_range = curable;
    return all.sum;
  }

  const Survey survey;
  std::vector<LineLosses> losses;

 private:
  bool is_equal(const WideResults& results, int64_t i) const {
    const int64_t flat = results.flat + i;
    if (reference_.integers != nullptr && bits(array_.dtype) == 64)
      return load<int64_t>(results.bytes, i) == reference_.integers[flat];
    const double actual = results.actual[i];
    const double expected = reference_.values[flat];
    return are_same(actual, expected) ||
           (!std::isfinite(actual) && are_same(actual, rounded(array_.dtype, expected)));
  }

  double allowance(double exact, double variance, double expected) const {
    const double slack =
        is_float(array_.dtype) || variance > 0 ? std::fabs(exact) * kWideRoundoff + floor_ : 0;
    return reach_ * std::sqrt(variance) + half_ulp(reference_format_, expected) + slack;
  }

  // Returns whether it is unexplained, but would not be with more range.
  bool judge(const WideResults& results, int64_t i, const Policy& policy, bool is_first, Tally& tally) const {
    const int64_t flat = results.flat + i;
    const double actual = results.actual[i];
    const double exact = results.exact[i];
    const double expected = reference_.values[flat];
    if (is_equal(results, i)) {
      marks_[flat] = 0;
      if (std::isfinite(expected)) tally.note_rounding(0, std::fabs(expected));
      return false;
    }
    const double difference = actual == expected ? 1 : std::fabs(actual - expected);
    const double error = std::fabs(actual - exact);
    const double distance = actual == expected ? 1 : std::fabs(exact - expected);
    const bool is_finite = std::isfinite(difference);
    const bool is_unknown = std::isnan(results.variance[i]);
    const double allowed = is_unknown ? 0 : allowance(exact, results.variance[i], expected);
    // A reference that rounds as the kernel does lies nearer to it than the exact result.
    const bool matches = (distance <= allowed && std::isfinite(distance)) ||
                         (policy.keeps_range && std::isfinite(error) && difference <= error);
    const bool is_harmless =
        policy.keeps_range || difference <= kHarmless * format_.roundoff * survey.largest;
    const bool was_explained = !is_first && (marks_[flat] & kUnexplained) == 0;
    const bool is_explained = was_explained || is_unknown || (matches && is_finite && is_harmless);

    Comparison& sum = tally.sum;
    marks_[flat] = level_of(difference) | (is_explained ? 0 : kUnexplained);
    ++sum.different;
    sum.unknown += is_unknown ? 1 : 0;
    if (is_finite) sum.largest_difference = std::max(sum.largest_difference, difference);
    const double needed = is_explained ? difference : error;
    if (std::isfinite(needed) && std::isfinite(expected) && !is_unknown &&
        (is_explained || policy.keeps_range))
      tally.note_rounding(needed, std::fabs(expected));
    if (is_explained) {
      if (matches && !is_unknown && distance > allowed / 64)
        sum.remaining = std::max(sum.remaining, distance);
      return false;
    }
    ++sum.unexplained;
    keep_worst(sum.worst, {flat, actual, exact, expected, std::isfinite(error) ? allowed + error : allowed});
    return matches;
  }

  Replayer& replayer_;
  int launch_;
  const View& array_;
  const Reference& reference_;
  Byte* marks_;
  NumberFormat format_;
  NumberFormat reference_format_;
  double reach_;
  double floor_;
};

}  // namespace

Comparison compare(Replayer& replayer, int launch, const View& array, const Reference& reference,
                   Byte* marks) {
  Judge judge(replayer, launch, array, reference, marks);
  Policy policy{.keeps_range = true, .quantises = judge.survey.has_fractions};
  Comparison found = judge.pass(policy, true);

  // A reference may leave out a quantisation on the way.
  const auto quantises = [&](int number) {
    return replayer.recording.facts(replayer.recording.launches[number]).quantises;
  };
  if (found.unexplained > 0 && is_float(array.dtype) &&
      std::ranges::any_of(launches_leading_to(replayer.recording, launch), quantises)) {
    const std::vector<Byte> first_marks(marks, marks + array.size());
    const Comparison second = judge.pass({.keeps_range = true, .quantises = true}, true);
    policy.quantises = second.unexplained < found.unexplained;
    if (policy.quantises) found = second;
    else std::ranges::copy(first_marks, marks);
  }

  std::vector<RangeLoss> range_losses;
  for (int line = 0; line < std::ssize(judge.losses); ++line) {
    if (judge.losses[line].out_of_range > 0) range_losses.push_back({line, judge.losses[line].dtype});
  }
  if (found.unexplained > 0 && !range_losses.empty()) {
    const double remaining = found.remaining;
    found = judge.pass({.quantises = policy.quantises}, false);
    found.remaining = remaining;
    if (found.out_of_range > 0) found.range_losses = std::move(range_losses);
  }
  if (reference.is_rounded) found.remaining = 0;
  return found;
}

}  // namespace pypto::recording
