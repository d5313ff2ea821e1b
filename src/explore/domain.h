// The values that a search may give each of a function's parameters.
#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace pypto::explore {

// A value for each domain.
using Point = std::vector<int64_t>;

struct PointHash {
  size_t operator()(const Point& point) const;
};

// The standard's distributions differ between libraries; its engines do not.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  int64_t below(int64_t count) { return static_cast<int64_t>(engine_() % static_cast<uint64_t>(count)); }
  bool one_in(int64_t count) { return below(count) == 0; }
  // Every magnitude is as likely as the next.
  int64_t small_below(int64_t count);
  template <class Items>
  const auto& among(const Items& items) {
    return items[below(std::ssize(items))];
  }

 private:
  std::mt19937_64 engine_;
};

// In ascending order.
struct Domain {
  int64_t first = 0;
  int64_t step = 1;
  int64_t count = 0;
  std::vector<int64_t> listed;  // in place of the progression
  bool is_numeric = true;       // otherwise the values only number some choices

  int64_t at(int64_t index) const { return listed.empty() ? first + index * step : listed[index]; }
  // Of the first value that is not below this one, or else of the last.
  int64_t index_of(int64_t value) const;
  int64_t snap(int64_t value) const { return at(index_of(value)); }
  int64_t draw(Random& random) const;
};

using Domains = std::vector<Domain>;

Point draw(const Domains& domains, Random& random);

}  // namespace pypto::explore
