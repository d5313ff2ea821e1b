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

  void note_difference(double difference) {
    ++sum.different;
    if (std::isfinite(difference)) sum.largest_difference = std::max(sum.largest_difference, difference);
  }

  void note_rounding(double error, double size) {
    if (!std::isfinite(error + size)) return;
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

// Variances add up as if all errors were independent, which overstates the noise of a method that cancels its
// own, such as a compensated sum. Returns the factor that the errors of these elements bear out, generously
// if they are few.
double calibration(const WideResults& results) {
  double sum = 0;
  double count = 0;
  for (int64_t i = 0; i < results.count; ++i) {
    const double error = results.actual[i] - results.exact[i];
    if (!(results.variance[i] > 0) || !std::isfinite(error)) continue;
    sum += error * error / results.variance[i];
    count += 1;
  }
  return count > 0 ? std::min(1.0, sum / count * (4 + 100 / (count * count))) : 1;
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
    keeps_range_ = policy.keeps_range;
    is_first_ = is_first;
    PerThread<Tally> tallies;
    std::atomic<int64_t> curable = 0;
    losses = run_wide(replayer_, launch_, array_, policy, [&](const WideResults& results) {
      Tally& tally = tallies.get();
      int64_t own = 0;
      const double factor = is_float(array_.dtype) ? calibration(results) : 1;
      for (int64_t i = 0; i < results.count; ++i) own += judge(results, i, factor, tally) ? 1 : 0;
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

  double allowance(double exact, double variance, double factor, double expected) const {
    if (factor < 1) variance = std::clamp(rounding_variance(format_, exact), variance * factor, variance);
    const double slack = is_float(array_.dtype) || survey.has_fractions || variance > 0
                             ? std::fabs(exact) * kWideRoundoff + floor_
                             : 0;
    return reach_ * std::sqrt(variance) + half_ulp(reference_format_, expected) + slack;
  }

  // Returns whether it is unexplained, but would not be with more range.
  bool judge(const WideResults& results, int64_t i, double factor, Tally& tally) const {
    Mismatch own{results.flat + i, results.actual[i], results.exact[i], reference_.values[results.flat + i]};
    Byte& mark = marks_[own.flat];
    if (is_equal(results, i)) {
      mark = 0;
      tally.note_rounding(0, std::fabs(own.expected));
      return false;
    }
    // Two integers that differ may be the same double.
    const double least = own.actual == own.expected ? 1 : 0;
    const double difference = std::fabs(own.actual - own.expected) + least;
    const double distance = std::fabs(own.exact - own.expected) + least;
    const double error = std::fabs(own.actual - own.exact);
    const bool was_explained = !is_first_ && (mark & kUnexplained) == 0;
    mark = level_of(difference);
    tally.note_difference(difference);
    if (std::isnan(results.variance[i])) {
      ++tally.sum.unknown;
      return false;
    }
    own.allowed = allowance(own.exact, results.variance[i], factor, own.expected);
    // A reference that rounds as the kernel does lies nearer to it than the exact result. An integer may be
    // an index, for which nearness says nothing.
    const bool is_nearer =
        is_float(array_.dtype) && keeps_range_ && std::isfinite(error) && difference <= error;
    const bool matches = (distance <= own.allowed && std::isfinite(distance)) || is_nearer;
    const bool is_harmless = keeps_range_ ? std::isfinite(difference) : difference <= harmless_;
    if (was_explained || (matches && is_harmless)) {
      tally.note_rounding(difference, std::fabs(own.expected));
      if (distance > noticeable_) tally.sum.remaining = std::max(tally.sum.remaining, distance);
      return false;
    }
    mark |= kUnexplained;
    ++tally.sum.unexplained;
    if (keeps_range_) tally.note_rounding(error, std::fabs(own.exact));
    own.allowed += keeps_range_ && std::isfinite(error) ? error : 0;
    if (own.allowed <= floor_) own.allowed = 0;
    keep_worst(tally.sum.worst, own);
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
  double harmless_ = kHarmless * format_.roundoff * survey.largest;
  double noticeable_ = 16 * format_of(DType::Fp32).roundoff * survey.largest;
  bool keeps_range_ = true;
  bool is_first_ = true;
};

// A reference may leave out the quantisations on the way, or one of them.
std::vector<std::set<int>> omissions(Recording& recording, int launch) {
  const std::set<int> lines = integral_lines(recording, launch);
  std::vector<std::set<int>> found{lines};
  for (const int line : lines) {
    if (lines.size() > 1) found.push_back({line});
  }
  return found;
}

}  // namespace

Comparison compare(Replayer& replayer, int launch, const View& array, const Reference& reference,
                   Byte* marks) {
  Judge judge(replayer, launch, array, reference, marks);
  Policy policy{.keeps_range = true};
  if (judge.survey.has_fractions) policy.quantising = integral_lines(replayer.recording, launch);
  Comparison found = judge.pass(policy, true);

  const auto try_instead = [&](const Policy& other, bool may_excuse) {
    const std::vector<Byte> earlier_marks(marks, marks + array.size());
    const std::vector<LineLosses> earlier_losses = judge.losses;
    Comparison second = judge.pass(other, true);
    const int64_t excused = may_excuse ? 0 : std::max<int64_t>(second.unknown - found.unknown, 0);
    if (second.unexplained + excused < found.unexplained) {
      found = std::move(second);
      policy = other;
    } else {
      std::ranges::copy(earlier_marks, marks);
      judge.losses = earlier_losses;
    }
  };
  if (judge.survey.has_fractions || (is_float(array.dtype) && quantises(replayer.recording, launch))) {
    for (const std::set<int>& lines : omissions(replayer.recording, launch)) {
      if (found.unexplained > 0 && lines != policy.quantising)
        try_instead({.keeps_range = true, .quantising = lines}, false);
    }
  }
  // One that is no finer than the output makes decisions of its own where they are close.
  if (found.unexplained > 0 && reference.is_rounded &&
      std::ranges::any_of(judge.losses, &LineLosses::strays) &&
      format_of(reference.dtype).roundoff >= format_of(array.dtype).roundoff)
    try_instead({.keeps_range = true, .quantising = policy.quantising, .takes_exact_path = false}, true);

  std::vector<RangeLoss> range_losses;
  for (int line = 0; line < std::ssize(judge.losses); ++line) {
    if (judge.losses[line].out_of_range > 0) range_losses.push_back({line, judge.losses[line].dtype});
  }
  if (found.unexplained > 0 && !range_losses.empty()) {
    const double remaining = found.remaining;
    policy.keeps_range = false;
    found = judge.pass(policy, false);
    found.remaining = remaining;
    if (found.out_of_range > 0) found.range_losses = std::move(range_losses);
  }
  if (reference.is_rounded) found.remaining = 0;
  return found;
}

}  // namespace pypto::recording
