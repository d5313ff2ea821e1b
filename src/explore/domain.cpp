#include "explore/domain.h"

#include <algorithm>
#include <bit>

#include "support/bytes.h"

namespace pypto::explore {
namespace {

constexpr int64_t kMostDrawnEvenly = 64;
constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

}  // namespace

size_t PointHash::operator()(const Point& point) const {
  uint64_t hash = 0;
  for (const int64_t value : point)
    hash = std::rotl((hash + static_cast<uint64_t>(value)) * kGoldenRatio, 32);
  return hash;
}

int64_t Random::small_below(int64_t count) {
  const int64_t magnitude = 1 + below(std::bit_width(static_cast<uint64_t>(count)));
  return below(std::min(count, int64_t{1} << magnitude));
}

int64_t Domain::index_of(int64_t value) const {
  const int64_t index = listed.empty() ? ceil_div(std::max(clamp_far(value), first) - first, step)
                                       : std::ranges::lower_bound(listed, value) - listed.begin();
  return std::min(index, count - 1);
}

int64_t Domain::draw(Random& random) const {
  return at(count <= kMostDrawnEvenly || random.one_in(4) ? random.below(count) : random.small_below(count));
}

Point draw(const Domains& domains, Random& random) {
  Point point;
  point.reserve(domains.size());
  for (const Domain& domain : domains) point.push_back(domain.draw(random));
  return point;
}

}  // namespace pypto::explore
