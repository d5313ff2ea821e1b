#include "numeric/special.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace pypto::special {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

// The C library takes a step for each order, so a wild one would never end.
constexpr double kHighestOrder = 1 << 16;

// Whether J underflows a float, and Y overflows one, by a wide margin.
bool is_far_below_order(double order, double x) { return order > 2 * std::fabs(x) + 300; }

// Newton's method, from a start on the side where it cannot overshoot.
template <class Correction>
double refine(double x, const Correction& correction) {
  for (int round = 0; round < 50; ++round) {
    const double step = correction(x);
    x -= step;
    if (std::fabs(step) <= 1e-13 * std::fabs(x)) break;
  }
  return x;
}

}  // namespace

double sin_pi(double x) {
  const double whole = std::rint(x);
  if (x == whole && std::isfinite(x)) return std::copysign(0.0, x);
  return std::sin(pi * (x - whole)) * (std::fmod(whole, 2.0) == 0 ? 1 : -1);
}

double cos_pi(double x) { return sin_pi(0.5 - std::fabs(std::remainder(x, 2.0))) + 0.0; }

double tan_pi(double x) {
  const double rest = x - std::rint(x);
  if (rest == 0) return std::copysign(0.0, x);
  return std::fabs(rest) == 0.5 ? std::copysign(kInfinite, rest) : std::tan(pi * rest);
}

double erf_inverse(double y) {
  if (!(std::fabs(y) <= 0.5)) return std::copysign(erfc_inverse(1 - std::fabs(y)), y);
  if (y == 0) return y;
  return refine(0.0, [&](double x) { return (std::erf(x) - y) * std::exp(x * x) / (2 * inv_sqrtpi); });
}

double erfc_inverse(double y) {
  if (!(y > 0 && y < 2)) return y == 0 ? kInfinite : (y == 2 ? -kInfinite : kNotANumber);
  if (y > 1.5) return -erfc_inverse(2 - y);
  if (y >= 0.5) return erf_inverse(1 - y);
  // On the logarithm, which is nearly a parabola.
  return refine(std::sqrt(-std::log(y)),
                [&](double x) { return std::log(y / std::erfc(x)) * scaled_erfc(x) / (2 * inv_sqrtpi); });
}

double scaled_erfc(double x) {
  if (!(x > 20)) return std::exp(x * x) * std::erfc(x);
  const double t = 1 / (2 * x * x);
  return inv_sqrtpi / x * (1 - t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t))));
}

double log_gamma(double x) {
  if (std::isinf(x) || (x <= 0 && x == std::rint(x))) return kInfinite;
  if (x < -100) return std::log(pi / std::fabs(sin_pi(x))) - log_gamma(1 - x);
  if (!(x > 100)) return std::log(std::fabs(std::tgamma(x)));
  return (x - 0.5) * std::log(x) - x + 0.5 * std::log(2 * pi) + (1 - 1 / (30 * x * x)) / (12 * x);
}

double bessel_j(double order, double x) {
  if (is_far_below_order(order, x)) return 0;
  return order < 0 || order > kHighestOrder ? kNotANumber : ::jn(static_cast<int>(order), x);
}

double bessel_y(double order, double x) {
  if (x >= 0 && is_far_below_order(order, x)) return -kInfinite;
  return order < 0 || order > kHighestOrder ? kNotANumber : ::yn(static_cast<int>(order), x);
}

double bessel_i(int order, double x) {
  if (std::fabs(x) > 100) return order == 0 ? kInfinite : std::copysign(kInfinite, x);  // as a float
  double term = order == 0 ? 1 : x / 2;
  double sum = term;
  for (int k = 1; std::fabs(term) > 1e-17 * std::fabs(sum); ++k) {
    term *= x * x / (4.0 * k * (k + order));
    sum += term;
  }
  return std::isnan(x) ? x : sum;
}

}  // namespace pypto::special
