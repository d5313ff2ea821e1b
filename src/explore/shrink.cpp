#include "explore/shrink.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/bytes.h"

namespace pypto::explore {
namespace {

constexpr int kMostRuns = 400;
constexpr size_t kMostStrides = 12;
constexpr int64_t kLowestTried = 3;  // values of a domain, and of each class of residues
constexpr int kJointCandidates = 1500;
constexpr int kJointRuns = 24;
constexpr int64_t kMostGoalsAtOnce = 8;

class Shrinker {
 public:
  Shrinker(const Search& search, Point failing, const std::function<Outcome(const Point&)>& run)
      : search_(search), domains_(search.domains()), run_(run), best_(std::move(failing)) {}

  Point result() {
    for (Point before; before != best_ && runs_ < kMostRuns;) {
      before = best_;
      const Model model(domains_, search_.runs());
      for (size_t i = 0; i < best_.size(); ++i) lower(i, strides(model, i));
      if (before == best_ && best_.size() > 1) lower_jointly(model);
      if (before == best_) lower_equal_ones();
    }
    return best_;
  }

 private:
  bool fails(const Point& point) {
    if (runs_ >= kMostRuns || !tried_.insert(point).second) return false;
    ++runs_;
    if (run_(point) != Outcome::Failed) return false;
    best_ = point;
    return true;
  }

  bool fails_at(size_t parameter, int64_t index) {
    Point point = best_;
    point[parameter] = domains_[parameter].at(index);
    return fails(point);
  }

  int64_t index(size_t parameter) const { return domains_[parameter].index_of(best_[parameter]); }

  // In indices of the parameter's domain, the longest first.
  std::vector<int64_t> strides(const Model& model, size_t parameter) const {
    const Domain& domain = domains_[parameter];
    std::set<int64_t, std::greater<>> found{1};
    for (const Partition& partition : model.partitions) {
      if (partition.kind != Partition::Kind::Residue || !domain.listed.empty()) continue;
      const int64_t period = far_mul(model.formulas.evaluate(partition.modulus, best_),
                                     model.formulas.granularity(partition.value, best_));
      const int64_t stride = period / std::gcd(period, domain.step);
      if (stride > 0 && stride <= index(parameter) && found.size() < kMostStrides) found.insert(stride);
    }
    return {found.begin(), found.end()};
  }

  void lower(size_t parameter, const std::vector<int64_t>& strides) {
    const int64_t start = index(parameter);
    std::set<int64_t> lowest{start / 2};
    for (const int64_t stride : strides) {
      for (int64_t i = 0; i < kLowestTried; ++i) lowest.insert(far_add(start % stride, far_mul(i, stride)));
    }
    for (int64_t i = 0; i < std::min<int64_t>(std::ssize(domains_[parameter].listed), kJointRuns); ++i)
      lowest.insert(i);
    for (const int64_t lower : lowest) {
      if (lower >= start || fails_at(parameter, lower)) break;
    }
    for (const int64_t stride : strides) bisect(parameter, stride);
  }

  void bisect(size_t parameter, int64_t stride) {
    if (index(parameter) < stride || !fails_at(parameter, index(parameter) - stride)) return;
    const int64_t rest = index(parameter) % stride;
    for (int64_t low = 0, high = index(parameter) / stride; low < high;) {
      const int64_t middle = std::midpoint(low, high);
      if (fails_at(parameter, rest + middle * stride)) high = middle;
      else low = middle + 1;
    }
  }

  // For failures that need two sizes to be equal, or nearly.
  void lower_equal_ones() {
    for (size_t i = 0; i < best_.size(); ++i) {
      for (size_t j = 0; j < i; ++j) {
        if (std::abs(best_[i] - best_[j]) > 1) continue;
        for (int64_t drop = best_[i] - domains_[i].at(0); drop > 0; drop /= 2) {
          Point point = best_;
          for (const size_t moved : {i, j}) point[moved] = domains_[moved].snap(point[moved] - drop);
          if (volume(point) < volume(best_)) fails(point);
        }
      }
    }
  }

  double volume(const Point& point) const {
    double product = 1;
    for (size_t i = 0; i < point.size(); ++i)
      product *= static_cast<double>(point[i] - domains_[i].at(0)) + 1;
    return product;
  }

  // For each partition, how much it speaks for a failure that a point is in the same class as the best.
  std::vector<double> suspicions(const Model& model, const Classes& failing) const {
    std::vector<double> passes(model.partitions.size(), 1);
    std::vector<double> shares(passes.size(), 1);
    double all_passes = 1;
    for (const Run& run : search_.runs()) {
      const Classes classes = model.classify(run.point);
      all_passes += run.outcome == Outcome::Failed ? 0 : 1;
      for (size_t i = 0; i < passes.size(); ++i) {
        if (run.outcome != Outcome::Failed) passes[i] += classes[i] == failing[i] ? 1 : 0;
        else if (classes[i] != failing[i]) shares[i] /= 2;
      }
    }
    for (size_t i = 0; i < shares.size(); ++i) {
      const Partition& partition = model.partitions[i];
      shares[i] *= partition.kind == Partition::Kind::Parameter
                       ? 0
                       : std::sqrt(partition.weight) * std::log(all_passes / passes[i]);
    }
    return shares;
  }

  // For failures that rest on a product, or on each core's share: no one parameter can go down alone.
  void lower_jointly(const Model& model) {
    const Classes failing = model.classify(best_);
    const std::vector<double> suspicion = suspicions(model, failing);
    // The smallest point for each degree of likeness, the likest first.
    std::map<double, Point, std::greater<>> candidates;
    for (int turn = 0; turn < kJointCandidates && !suspicion.empty(); ++turn) {
      const Point point = lookalike(model, failing, suspicion);
      if (volume(point) >= volume(best_) || tried_.contains(point)) continue;
      const Classes classes = model.classify(point);
      double likeness = 0;
      for (size_t i = 0; i < suspicion.size(); ++i) likeness += classes[i] == failing[i] ? suspicion[i] : 0;
      Point& smallest = candidates.try_emplace(likeness, point).first->second;
      if (volume(point) < volume(smallest)) smallest = point;
    }
    int runs = 0;
    double ceiling = volume(best_);
    for (const auto& [likeness, point] : candidates) {
      if (volume(point) >= ceiling && runs >= kJointRuns / 3) continue;
      ceiling = std::min(ceiling, volume(point));
      if (++runs > kJointRuns || fails(point)) return;
    }
  }

  Point lookalike(const Model& model, const Classes& failing, const std::vector<double>& suspicion) {
    Point point = best_;
    for (size_t i = 0; i < point.size(); ++i) {
      if (!random_.one_in(3)) point[i] = domains_[i].at(random_.small_below(index(i) + 1));
    }
    for (int64_t goals = 1 + random_.below(kMostGoalsAtOnce); goals > 0; --goals) {
      const auto any = [&] { return random_.below(std::ssize(suspicion)); };
      const int64_t goal =
          std::max({any(), any(), any()}, [&](int64_t i, int64_t j) { return suspicion[i] < suspicion[j]; });
      const Partition& partition = model.partitions[goal];
      if (random_.one_in(3))
        model.formulas.solve(partition.value, model.formulas.evaluate(partition.value, best_), point, 1,
                             random_);
      else partition.aim(model.formulas, failing[goal], point, random_);
    }
    return point;
  }

  const Search& search_;
  const Domains& domains_;
  const std::function<Outcome(const Point&)>& run_;
  Point best_;
  std::set<Point> tried_;
  int runs_ = 0;
  Random random_{0};
};

}  // namespace

Point shrink(const Search& search, Point failing, const std::function<Outcome(const Point&)>& run) {
  return Shrinker(search, std::move(failing), run).result();
}

}  // namespace pypto::explore
