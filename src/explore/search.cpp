#include "explore/search.h"

#include <algorithm>
#include <cmath>

#include "support/bytes.h"

namespace pypto::explore {
namespace {

constexpr int kCandidates = 24;
constexpr int kBlindAttempts = 32;
// Every waiting candidate must be judged again before a worse one can be chosen.
constexpr size_t kMostWaiting = 64;
constexpr size_t kLeastRunsPerDraw = 2;
constexpr size_t kMostRunsPerDraw = 8;
constexpr int64_t kMostGoals = 4;
// Until then points are drawn blindly, which gives the fits varied numbers.
constexpr size_t kBlindRuns = 6;
// The model is made again when a site has been seen this often, since more can then be fitted to it.
constexpr std::array<size_t, 4> kTellingVisits{1, 3, 6, 12};
constexpr int64_t kFirstIndices = 512;
constexpr double kCheapBytes = 1024 * kKiB;
constexpr double kMostBytes = 256 * 1024 * kKiB;
constexpr size_t kRunsBeforeApproaches = 24;
constexpr size_t kRunsPerApproach = 4;
constexpr int kApproachesPerSite = 12;
constexpr int64_t kMostEnumerated = 65536;

double magnitude(int64_t value) { return std::max(1.0, std::abs(static_cast<double>(value))); }

// The one parameter in which they differ.
std::optional<size_t> only_difference(const Point& a, const Point& b) {
  const auto first = std::ranges::mismatch(a, b);
  if (first.in1 == a.end() || !std::equal(first.in1 + 1, a.end(), first.in2 + 1)) return std::nullopt;
  return first.in1 - a.begin();
}

struct Gap {
  const Point* point;
  int64_t size;
};

// Between the operands of a comparison, in each run that came to it; the narrowest first.
std::vector<Gap> gaps_at(uint64_t site, const std::vector<Run>& runs) {
  std::vector<Gap> gaps;
  for (const Run& run : runs) {
    if (const auto found = run.seen.sites.find(site); found != run.seen.sites.end())
      gaps.push_back({&run.point, found->second.closest});
  }
  std::ranges::stable_sort(gaps, {}, [](const Gap& gap) { return std::abs(gap.size); });
  return gaps;
}

}  // namespace

void Search::tell(Run run) {
  tried_.insert(run.point);
  for (const auto& [site, operands] : run.seen.sites) {
    if (std::ranges::count(kTellingVisits, ++visits_[site]) > 0) next_lesson_ = 0;
  }
  if (run.outcome != Outcome::Discarded) {
    accepted_.push_back(runs_.size());
    footprints_.push_back(magnitude(run.seen.bytes));
    for (const int64_t value : run.point) footprints_.push_back(1 / magnitude(value));
  }
  supported_.add(run);
  if (novelty_) novelty_->add(run, model_->classify(run.point));
  runs_.push_back(std::move(run));
}

void Search::learn() {
  next_lesson_ = 2 * runs_.size() + 2;
  model_.emplace(domains_, runs_);
  novelty_.emplace(*model_, runs_);
  waiting_.clear();
}

std::optional<Point> Search::next() {
  for (int attempt = 0; runs_.size() < kBlindRuns && attempt < kBlindAttempts; ++attempt) {
    Point point;
    const int64_t indices =
        runs_.empty() ? kFirstIndices / 16 : std::max<int64_t>(kFirstIndices >> (attempt / 4), 1);
    for (const Domain& domain : domains_)
      point.push_back(domain.at(random_.below(std::min(domain.count, indices))));
    if (!tried_.contains(point) && likely_bytes(point) < kCheapBytes * (attempt + 1)) return point;
  }
  if (!model_ || runs_.size() >= next_lesson_) learn();
  std::optional<Point> point;
  if (runs_.size() >= kRunsBeforeApproaches && runs_.size() % kRunsPerApproach == 0)
    point = approach_equality();
  if (!point && !model_->partitions.empty()) point = most_novel();
  return point ? point : first_untried();
}

// Memory is taken to grow with each parameter, and with its square beyond what has been seen.
double Search::likely_bytes(const Point& point) const {
  double least = HUGE_VAL;
  for (size_t row = 0; row < footprints_.size(); row += 1 + point.size()) {
    double bytes = footprints_[row];
    for (size_t i = 0; i < point.size(); ++i) {
      if (domains_[i].is_numeric) bytes *= std::max(1.0, magnitude(point[i]) * footprints_[row + 1 + i]);
    }
    least = std::min(least, bytes);
  }
  if (accepted_.empty()) least = kCheapBytes / 2;
  for (size_t i = 0; i < point.size(); ++i) {
    const Domain& domain = domains_[i];
    const int64_t known =
        std::max(supported_.highest(i), domain.at(std::min(domain.count, kFirstIndices) - 1));
    least *= std::max(1.0, magnitude(point[i]) / magnitude(known));
  }
  return least;
}

bool Search::is_allowed(const Point& point) const {
  return !tried_.contains(point) && likely_bytes(point) <= kMostBytes;
}

Point Search::candidate() {
  Point point = draw(domains_, random_);
  if (!accepted_.empty() && random_.one_in(2)) {
    const Point& known = runs_[random_.among(accepted_)].point;
    const size_t changed = random_.below(std::ssize(point) + 1);
    for (size_t i = 0; i < point.size(); ++i) point[i] = i == changed ? point[i] : known[i];
  }
  for (int64_t goals = 1 + random_.below(kMostGoals); goals > 0; --goals) {
    const Novelty::Goal goal = novelty_->draw(random_);
    if (!model_->partitions[goal.partition].aim(model_->formulas, goal.wanted, point, random_))
      novelty_->missed(goal);
  }
  supported_.round(point, random_);
  return point;
}

double Search::promise(const Candidate& candidate) const {
  const double chance = novelty_->acceptance(candidate.classes) * supported_.likelihood(candidate.point);
  return novelty_->of(candidate.classes) * chance * chance;
}

void Search::draw_candidates() {
  // Partitions make a candidate dearer, and parameters make a good one rarer.
  const size_t interval = model_->partitions.size() / (2 * domains_.size() * domains_.size());
  next_draw_ = runs_.size() + std::clamp(interval, kLeastRunsPerDraw, kMostRunsPerDraw);
  std::array<Point, kCandidates> drawn;
  std::vector<const Point*> untried;
  for (Point& point : drawn) {
    point = candidate();
    if (!tried_.contains(point)) untried.push_back(&point);
  }
  const std::vector<Classes> classes = model_->classify(untried);
  for (size_t i = 0; i < untried.size(); ++i) {
    Candidate fresh{*untried[i], classes[i], runs_.size()};
    const double score = promise(fresh);
    waiting_.emplace(score, std::move(fresh));
  }
  while (waiting_.size() > kMostWaiting) waiting_.erase(std::prev(waiting_.end()));
}

// Drawing costs more than small runs do, so candidates wait for later turns. A run seldom raises a score, so
// only those at the top are judged again.
std::optional<Point> Search::most_novel() {
  if (waiting_.empty() || runs_.size() >= next_draw_) draw_candidates();
  while (!waiting_.empty()) {
    auto top = waiting_.extract(waiting_.begin());
    Candidate& best = top.mapped();
    if (tried_.contains(best.point)) continue;
    if (best.judged_at < runs_.size()) {
      best.judged_at = runs_.size();
      top.key() = promise(best) / best.cost.value_or(1);
    } else if (!best.cost) {
      const double bytes = likely_bytes(best.point);
      if (bytes > kMostBytes) continue;
      top.key() /= best.cost.emplace(std::sqrt(1 + bytes / kCheapBytes));
    } else {
      return std::move(best.point);
    }
    waiting_.insert(std::move(top));
  }
  return std::nullopt;
}

// The secant method, for a comparison that has no formula and whose operands were never equal.
std::optional<Point> Search::approach_equality() {
  std::vector<uint64_t> sites = model_->unexplained;
  std::ranges::stable_sort(sites, {}, [&](uint64_t site) { return approaches_[site]; });
  for (const uint64_t site : sites) {
    if (approaches_[site] >= kApproachesPerSite) break;
    const std::vector<Gap> gaps = gaps_at(site, runs_);
    const Gap& best = gaps.front();
    approaches_[site] += best.size == 0 ? kApproachesPerSite : 1;
    if (best.size == 0 || best.size == gaps.back().size) continue;
    for (const Gap& other : gaps) {
      const std::optional<size_t> i = only_difference(*best.point, *other.point);
      if (!i || other.size == best.size) continue;
      Point point = *best.point;
      const double slope = (static_cast<double>(other.size) - static_cast<double>(best.size)) /
                           static_cast<double>((*other.point)[*i] - point[*i]);
      const auto far = static_cast<double>(kFarAway);
      point[*i] = domains_[*i].snap(
          point[*i] - std::llround(std::clamp(static_cast<double>(best.size) / slope, -far, far)));
      if (is_allowed(point)) return point;
    }
    Point point = *best.point;
    const size_t i = random_.below(std::ssize(point));
    point[i] = domains_[i].snap(point[i] + (random_.one_in(2) ? 1 : -1) * (domains_[i].step + point[i] / 8));
    if (is_allowed(point)) return point;
  }
  return std::nullopt;
}

std::optional<Point> Search::first_untried() const {
  for (int64_t number = 0; number < kMostEnumerated; ++number) {
    Point point;
    int64_t rest = number;
    for (const Domain& domain : domains_) {
      point.push_back(domain.at(rest % domain.count));
      rest /= domain.count;
    }
    if (rest > 0) break;
    // Small domains are run whole, whatever they take.
    if (is_allowed(point) ||
        (!tried_.contains(point) &&
         std::ranges::all_of(domains_, [](const Domain& domain) { return domain.count <= kMostClasses; })))
      return point;
  }
  return std::nullopt;
}

}  // namespace pypto::explore
