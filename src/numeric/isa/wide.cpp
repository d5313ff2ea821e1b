#include "numeric/wide.h"

#include <cmath>
#include <limits>

#include "support/bytes.h"

namespace pypto::wide {
namespace {

using enum Meaning::Role;

// Variances stay finite, so that only the mark of an unknown number makes one a NaN.
constexpr double kLargestSquare = 1e100;
constexpr double kLargestVariance = 1e200;

inline double squared(double x) { return x * x < kLargestSquare ? x * x : kLargestSquare; }
inline bool is_finite(double x) { return __builtin_fabs(x) <= std::numeric_limits<double>::max(); }

struct Lane {
  double a, b, c;
  double va, vb, vc;
  double r;
};

template <class Function>
double by_differences(const Lane& x) {
  const auto part = [&](double variance, double da, double db, double dc) {
    if (!(variance > 0)) return variance;
    const double step = __builtin_sqrt(variance);
    const double change = Function{}(x.a + da * step, x.b + db * step, x.c + dc * step) - x.r;
    return is_finite(change) ? squared(change) : 0;
  };
  return part(x.va, 1, 0, 0) + part(x.vb, 0, 1, 0) + part(x.vc, 0, 0, 1);
}

// Near a boundary, the neighbouring whole number is within three standard deviations.
template <class Function>
double by_boundaries(const Lane& x) {
  const double reach = 4 * __builtin_sqrt(x.va);
  const bool is_near = Function{}(x.a - reach, 0, 0) != Function{}(x.a + reach, 0, 0);
  return is_near ? x.va + 1.0 / 9 : 0 * x.va;
}

template <class Function, class Noise>
void apply(double* __restrict exact, double* __restrict variance, const WideOperand* operands,
           int64_t count) {
  const WideOperand a = operands[0];
  const WideOperand b = operands[1];
  const WideOperand c = operands[2];
  for (int64_t i = 0; i < count; ++i) exact[i] = Function{}(a.exact[i], b.exact[i], c.exact[i]);
  for (int64_t i = 0; i < count; ++i) {
    variance[i] = Noise{}(Function{}, Lane{a.exact[i], b.exact[i], c.exact[i], a.variance[i], b.variance[i],
                                           c.variance[i], exact[i]});
  }
}

template <class Function, class Noise>
constexpr Meaning meaning(std::string_view names, Meaning::Role role, bool is_for_integers, Function /*f*/,
                          Noise /*noise*/) {
  return {names, role, is_for_integers, [](double a, double b, double c) { return Function{}(a, b, c); },
          apply<Function, Noise>};
}

#define PYPTO_MEANS(names, role, is_for_integers, formula, noise)                                       \
  meaning(                                                                                              \
      names, role, is_for_integers,                                                                     \
      [](double a, [[maybe_unused]] double b, [[maybe_unused]] double c) -> double { return formula; }, \
      []<class F>(F, const Lane& x) -> double { return noise; })
#define PYPTO_RARE(names, formula) PYPTO_MEANS(names, Computes, false, formula, by_differences<F>(x))
#define PYPTO_CHOICE(names, formula) \
  PYPTO_MEANS(names, Chooses, true, formula, (x.r == x.a ? x.va : x.vb) + 0 * (x.va + x.vb))
#define PYPTO_TEST(names, formula) PYPTO_MEANS(names, Compares, true, (formula) ? 1 : 0, 0 * (x.va + x.vb))
#define PYPTO_WHOLE(names, formula) PYPTO_MEANS(names, Integral, false, formula, by_boundaries<F>(x))

constexpr Meaning kMeanings[] = {
    PYPTO_MEANS("add add_saturating", Adds, true, a + b, x.va + x.vb),
    PYPTO_MEANS("sub sub_saturating", Computes, true, a - b, x.va + x.vb),
    PYPTO_MEANS("mul mul_saturating", Multiplies, true, (a * b), x.va* squared(x.b) + x.vb * squared(x.a)),
    PYPTO_MEANS("fma", Adds, true, (a * b) + c, x.va* squared(x.b) + x.vb * squared(x.a) + x.vc),
    PYPTO_MEANS("divide divide_flushed", Computes, false, a / b,
                (x.va + x.vb * squared(x.r)) * squared(1 / x.b)),
    PYPTO_MEANS("abs_sub", Computes, true, __builtin_fabs(a - b), x.va + x.vb),
    PYPTO_MEANS("leaky_relu", Computes, false, a < 0 ? a * b : a,
                x.a < 0 ? x.va * squared(x.b) + x.vb * squared(x.a) : x.va),
    PYPTO_MEANS("sqrt sqrt_flushed", Computes, false, __builtin_sqrt(a), x.va* squared(0.5 / x.r)),
    PYPTO_MEANS("exp exp_flushed simt.exp", Computes, false, std::exp(a), x.va* squared(x.r)),
    PYPTO_MEANS("log log_flushed simt.log", Computes, false, std::log(a), x.va* squared(1 / x.a)),
    PYPTO_MEANS("neg", Keeps, true, -a, x.va),
    PYPTO_MEANS("abs", Keeps, true, __builtin_fabs(a), x.va),
    PYPTO_MEANS("relu", Keeps, true, a <= 0 ? 0 : a, x.va),
    PYPTO_MEANS("saturate", Keeps, false, a, x.va),
    PYPTO_MEANS("simt.copysign", Keeps, false, __builtin_copysign(a, b), x.va + 0 * x.vb),
    PYPTO_CHOICE("max", a > b || a != a ? a : b),
    PYPTO_CHOICE("min", a < b || a != a ? a : b),
    PYPTO_CHOICE("max_number", a > b || b != b ? a : b),
    PYPTO_CHOICE("min_number", a < b || b != b ? a : b),
    PYPTO_RARE("remainder", is_finite(b) ? a - b * __builtin_floor(a / b) : a),
    PYPTO_RARE("simt.rsqrt", 1 / __builtin_sqrt(a)),
    PYPTO_RARE("simt.exp2", std::exp2(a)),
    PYPTO_RARE("simt.exp10", std::pow(10.0, a)),
    PYPTO_RARE("simt.expm1", std::expm1(a)),
    PYPTO_RARE("simt.log2", std::log2(a)),
    PYPTO_RARE("simt.log10", std::log10(a)),
    PYPTO_RARE("simt.log1p", std::log1p(a)),
    PYPTO_RARE("simt.sin", std::sin(a)),
    PYPTO_RARE("simt.cos", std::cos(a)),
    PYPTO_RARE("simt.tanh", std::tanh(a)),
    PYPTO_RARE("simt.erf", std::erf(a)),
    PYPTO_RARE("simt.pow", std::pow(a, b)),
    PYPTO_TEST("eq", a == b),
    PYPTO_TEST("ne", a != b),
    PYPTO_TEST("lt", a < b),
    PYPTO_TEST("le", a <= b),
    PYPTO_TEST("gt", a > b),
    PYPTO_TEST("ge", a >= b),
    PYPTO_TEST("to_bool", a != 0),
    PYPTO_WHOLE("integral_even", __builtin_rint(a)),
    PYPTO_WHOLE("integral_away", __builtin_round(a)),
    PYPTO_WHOLE("integral_down", __builtin_floor(a)),
    PYPTO_WHOLE("integral_up", __builtin_ceil(a)),
    PYPTO_WHOLE("integral_toward_zero", __builtin_trunc(a)),
};

#undef PYPTO_MEANS
#undef PYPTO_RARE
#undef PYPTO_CHOICE
#undef PYPTO_TEST
#undef PYPTO_WHOLE

void widen(double* __restrict out, const void* __restrict floats, int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = load<float>(floats, i);
}

void add_distances(double* __restrict exact, const double* actual, const double* distances, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const double sum = actual[i] + distances[i];
    exact[i] = is_finite(actual[i]) | (distances[i] == 0) ? sum : distances[i];
  }
}

int take_distances(double* __restrict distances, double* __restrict variance, WideOperand wide,
                   const double* actual, const NumberFormat& format, int64_t count) {
  const auto [roundoff, smallest, lowest, largest] = format;
  const double scale = roundoff * roundoff * kRoundingVariance;
  int64_t differs = 0;
  int64_t leaves = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double exact = wide.exact[i];
    const double distance = exact - actual[i];
    const double noise =
        wide.variance[i] + (distance != 0 ? scale * (exact * exact + smallest * smallest) : 0);
    distances[i] = distance;
    variance[i] = noise > kLargestVariance ? kLargestVariance : noise;
    differs |= (distance != 0) | (noise != 0) ? -1 : 0;
    leaves |= (exact >= lowest) & (exact <= largest) & is_finite(distance) ? 0 : -1;
  }
  for (int64_t i = 0; leaves != 0 && i < count; ++i) {
    const double exact = wide.exact[i];
    if (!is_finite(exact)) variance[i] = 0 * wide.variance[i];
    if (is_finite(actual[i])) continue;
    const bool is_same = exact == actual[i] || (exact != exact && actual[i] != actual[i]);
    distances[i] = is_same ? 0 : (exact == 0 ? std::numeric_limits<double>::min() : exact);
  }
  return (differs != 0 ? WideKernels::kDiffers : 0) | (leaves != 0 ? WideKernels::kLeavesRange : 0);
}

void multiply(double* __restrict sums, const double* left, const double* right, int64_t rows, int64_t depth,
              int64_t cols) {
  for (int64_t row = 0; row < rows; ++row, sums += cols, left += depth) {
    int64_t k = 0;
    for (; k + 4 <= depth; k += 4) {
      const double* line = right + k * cols;
      for (int64_t j = 0; j < cols; ++j) {
        sums[j] += (left[k] * line[j] + left[k + 1] * line[cols + j]) +
                   (left[k + 2] * line[2 * cols + j] + left[k + 3] * line[3 * cols + j]);
      }
    }
    for (; k < depth; ++k) {
      for (int64_t j = 0; j < cols; ++j) sums[j] += left[k] * right[k * cols + j];
    }
  }
}

constexpr WideKernels kKernels{
    kMeanings, sizeof(kMeanings) / sizeof(Meaning), widen, add_distances, take_distances, multiply};
const bool kProvided = PerIsa<WideKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto::wide
