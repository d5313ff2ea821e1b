#include "analysis/interval.h"

#include <algorithm>

namespace pypto {
namespace {

using enum ScalarFunction;

std::optional<Interval> product(const Interval& a, const Interval& b) {
  std::array<Wide, 4> corners{};
  for (size_t i = 0; i < corners.size(); ++i) {
    const Wide x = i < 2 ? a.low : a.high;
    const Wide y = i % 2 == 0 ? b.low : b.high;
    if (x >> 63 > 0 && y >> 63 != 0) return std::nullopt;
    if (y >> 63 > 0 && x >> 63 != 0) return std::nullopt;
    corners[i] = x * y;
  }
  return Interval{std::ranges::min(corners), std::ranges::max(corners)};
}

Wide floor_quotient(Wide a, Wide positive) { return a / positive - (a % positive < 0 ? 1 : 0); }

Interval quotient(const Interval& a, const Interval& positive) {
  return {floor_quotient(a.low, a.low < 0 ? positive.low : positive.high),
          floor_quotient(a.high, a.high < 0 ? positive.high : positive.low)};
}

Wide ones_covering(Wide value) {
  Wide ones = 0;
  while (ones < value) ones = 2 * ones + 1;
  return ones;
}

}  // namespace

Interval Interval::of(DType dtype) {
  if (dtype == DType::Bool) return {0, 1};
  const Wide count = Wide{1} << bits(dtype);
  return is_unsigned(dtype) ? Interval{0, count - 1} : Interval{-count / 2, count / 2 - 1};
}

Interval hull(const Interval& a, const Interval& b) {
  return {std::min(a.low, b.low), std::max(a.high, b.high)};
}

std::optional<Interval> apply(ScalarFunction function, const Interval& a, const Interval& b) {
  if (function == Add) return Interval{a.low + b.low, a.high + b.high};
  if (function == Subtract) return Interval{a.low - b.high, a.high - b.low};
  if (function == Negate) return Interval{-a.high, -a.low};
  if (function == Multiply) return product(a, b);
  if (function == Minimum) return Interval{std::min(a.low, b.low), std::min(a.high, b.high)};
  if (function == Maximum) return Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
  if (function == FloorDivide && b.low > 0) return quotient(a, b);
  if (function == FloorDivide && b.low == 0) return hull(a, {});
  if (function == Modulo && b.low >= 0)
    return Interval{0, std::min(a.low >= 0 ? a.high : b.high, std::max<Wide>(b.high - 1, 0))};
  if (function == And && (a.low >= 0 || b.low >= 0))
    return Interval{0, a.low < 0 ? b.high : (b.low < 0 ? a.high : std::min(a.high, b.high))};
  if ((function == Or || function == Xor) && a.low >= 0 && b.low >= 0)
    return Interval{0, ones_covering(std::max(a.high, b.high))};
  // Counts below 32 mean the same at either width.
  if (b.within({0, 31})) {
    const Interval powers{Wide{1} << b.low, Wide{1} << b.high};
    if (function == ShiftLeft) return product(a, powers);
    if (function == ShiftRight) return quotient(a, powers);
  }
  return function == ShiftRight ? std::optional(hull(a, {})) : std::nullopt;
}

ScalarFunction mirrored(ScalarFunction comparison) {
  constexpr ScalarFunction kOrder[] = {Less, LessEqual, GreaterEqual, Greater};
  const auto* found = std::ranges::find(kOrder, comparison);
  return found == std::end(kOrder) ? comparison : kOrder[3 - (found - kOrder)];
}

Interval restricted(const Interval& a, ScalarFunction comparison, const Interval& b, bool outcome) {
  const auto holds = [&](ScalarFunction when_true, ScalarFunction when_false) {
    return comparison == (outcome ? when_true : when_false);
  };
  Interval part = a;
  if (holds(Less, GreaterEqual)) part.high = std::min(a.high, b.high - 1);
  if (holds(Greater, LessEqual)) part.low = std::max(a.low, b.low + 1);
  if (holds(LessEqual, Greater) || holds(Equal, NotEqual)) part.high = std::min(a.high, b.high);
  if (holds(GreaterEqual, Less) || holds(Equal, NotEqual)) part.low = std::max(a.low, b.low);
  return part.low <= part.high ? part : a;
}

}  // namespace pypto
