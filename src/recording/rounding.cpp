#include "recording/rounding.h"

#include "recording/numbers.h"
#include "recording/threads.h"
#include "recording/wide/wide_run.h"

namespace pypto::recording {
namespace {

// A kind of loss is named if it makes this much of its line's error.
constexpr double kWorthNaming = 0.01;

void add(Error& error, const Error& other) {
  error = {error.changed + other.changed, error.not_finite + other.not_finite, error.squares + other.squares,
           std::max(error.largest, other.largest)};
}

Error error_between(const double* values, const double* exact, int64_t count) {
  Error error;
  for (int64_t i = 0; i < count; ++i) {
    const double distance = std::fabs(values[i] - exact[i]);
    if (are_same(values[i], exact[i]) ||
        (std::isfinite(distance) && distance <= kWideRoundoff * std::fabs(exact[i])))
      continue;
    add(error, std::isfinite(distance) ? Error{1, 0, distance * distance, distance} : Error{1, 1});
  }
  return error;
}

class Ranking {
 public:
  Ranking(Replayer& replayer, int launch, const View& array)
      : replayer_(replayer), launch_(launch), array_(array), exact_(array.size()) {
    // The integers of an output are what was asked for. Those on the way to a float stand in for one.
    if (is_float(array.dtype) && quantises(replayer.recording, launch))
      quantising_ = integral_lines(replayer.recording, launch);
  }

  std::vector<LineLosses> survey(Error& total) {
    return measure({.quantising = quantising_, .surveys = true}, total, [&](const WideResults& results) {
      std::copy_n(results.exact, results.count, &exact_[results.flat]);
      return results.actual;
    });
  }

  // With those losses of one line, and those of all the others.
  Error effect(int line, uint8_t own, uint8_t others = 0) {
    Policy policy{.quantising = quantising_,
                  .rounds_anew = others != 0,
                  .kept = std::vector<uint8_t>(replayer_.recording.lines.size(), others)};
    policy.kept[line] = own;
    Error error;
    measure(policy, error, [](const WideResults& results) { return results.exact; });
    return error;
  }

 private:
  template <class Values>
  std::vector<LineLosses> measure(const Policy& policy, Error& error, const Values& values_of) {
    // In the order of the elements, so that the sums repeat.
    PerThread<std::map<int64_t, Error>> parts;
    std::vector<LineLosses> losses =
        run_wide(replayer_, launch_, array_, policy, [&](const WideResults& results) {
          const double* values = values_of(results);
          add(parts.get()[results.flat >> 16], error_between(values, &exact_[results.flat], results.count));
        });
    std::map<int64_t, Error> all;
    for (auto& [thread, own] : parts.all) all.merge(own);
    for (const auto& [part, own] : all) add(error, own);
    return losses;
  }

  Replayer& replayer_;
  int launch_;
  const View& array_;
  std::vector<double> exact_;
  std::set<int> quantising_;
};

void drop_harmless_losses(Ranking& ranking, RoundingLine& line) {
  for (const Loss loss : {Loss::Overflowed, Loss::Saturated, Loss::Flushed}) {
    int64_t& count = line.losses.counts[static_cast<size_t>(loss)];
    if (count == 0) continue;
    const Error own = ranking.effect(line.line, bit_of(loss));
    if (own.not_finite == 0 && (own.is_none() || own.squares < kWorthNaming * line.effect.squares)) count = 0;
  }
}

// Where a line makes results that are not finite, nothing else counts.
void share_out(std::vector<RoundingLine>& lines) {
  Error all;
  for (const RoundingLine& line : lines) add(all, line.effect);
  for (RoundingLine& line : lines) {
    line.share = all.not_finite > 0
                     ? static_cast<double>(line.effect.not_finite) / static_cast<double>(all.not_finite)
                     : line.effect.squares / std::max(all.squares, std::numeric_limits<double>::min());
  }
  std::ranges::stable_sort(lines, std::greater(), [](const RoundingLine& line) {
    return std::pair(line.share, line.effect.squares);
  });
}

}  // namespace

RoundingReport rank_rounding(Replayer& replayer, int launch, const View& array) {
  Ranking ranking(replayer, launch, array);
  RoundingReport report;
  const std::vector<LineLosses> losses = ranking.survey(report.total);
  for (int number = 0; number < std::ssize(losses); ++number) {
    if (losses[number].counts == LineLosses().counts) continue;
    RoundingLine line{number, ranking.effect(number, kEveryLoss), 0, losses[number]};
    if (line.effect.is_none()) continue;
    drop_harmless_losses(ranking, line);
    report.lines.push_back(line);
  }
  share_out(report.lines);
  if (report.lines.size() > 1) report.without_worst = ranking.effect(report.lines[0].line, 0, kEveryLoss);
  return report;
}

}  // namespace pypto::recording
