#include "explore/supported.h"

#include <algorithm>
#include <numeric>

#include "support/bytes.h"

namespace pypto::explore {
namespace {

// Divided into a common divisor, they leave the ones that are worth a try.
constexpr std::array<int64_t, 8> kFactors{1, 1, 1, 2, 2, 3, 5, 7};
constexpr int64_t kLargestUsualDivisor = 2 * 3 * 5 * 7 * 1024;

}  // namespace

void Supported::add(const Run& run) {
  for (size_t i = 0; i < axes_.size(); ++i) {
    Axis& axis = axes_[i];
    if (run.outcome == Outcome::Discarded) {
      axis.discarded.push_back(run.point[i]);
    } else {
      axis.accepted.add(run.point[i]);
      axis.divisor = std::gcd(axis.divisor == 0 ? kLargestUsualDivisor : axis.divisor, run.point[i]);
    }
  }
}

double Supported::likelihood(const Point& point) const {
  double likelihood = 1;
  for (size_t i = 0; i < axes_.size(); ++i) {
    const Axis& axis = axes_[i];
    if (axis.divisor == 0 || axis.discarded.empty()) continue;
    const int64_t value = point[i];
    const int64_t shared = std::gcd(value, axis.divisor);
    const auto warns = [&](int64_t other) {
      if (shared < axis.divisor && other % shared == 0 && other % axis.divisor != 0) return true;
      return (value <= other && other < axis.accepted.low) || (value >= other && other > axis.accepted.high);
    };
    likelihood /= 1 + static_cast<double>(std::ranges::count_if(axis.discarded, warns));
  }
  return likelihood;
}

void Supported::round(Point& point, Random& random) const {
  for (size_t i = 0; i < axes_.size(); ++i) {
    const Axis& axis = axes_[i];
    if (axis.discarded.empty() || axis.divisor <= 1) continue;
    const int64_t unit = axis.divisor / std::gcd(axis.divisor, random.among(kFactors));
    point[i] = domains_[i].snap(round_up(point[i], unit));
  }
}

}  // namespace pypto::explore
