// Arithmetic in FP64, which stands for what a kernel would compute if nothing rounded. Each number carries
// the variance of the noise that rounding has put on it so far. A NaN there says that the number is not
// known.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "numeric/isa.h"

namespace pypto {

struct WideOperand {
  const double* exact;
  const double* variance;
};

// The mathematical function behind some lane functions.
struct Meaning {
  enum class Role : uint8_t {
    Computes,
    Adds,        // its last operand to the rest
    Multiplies,  // its two operands
    Chooses,     // one of its two operands
    Keeps,       // its operand's magnitude, or gives 0
    Compares,    // gives 0 or 1
    Integral,    // rounds to a whole number
  };

  bool can_round() const { return role <= Role::Multiplies; }

  std::string_view names;  // of the lane functions, blank-separated
  Role role;
  bool is_for_integers;  // as well
  double (*one)(double a, double b, double c);
  // Of three operands, none of which is the result.
  void (*many)(double* exact, double* variance, const WideOperand* operands, int64_t count);
};

struct NumberFormat {
  double roundoff;  // the largest relative error of rounding to nearest; 0 for integers
  double smallest_normal;
  double lowest;
  double largest;
};

// A number is kept as its distance from the kernel's own, or as itself where that is not finite.
struct WideKernels {
  enum Outcome : uint8_t { kDiffers = 1, kLeavesRange = 2 };

  const Meaning* meanings;
  size_t meaning_count;
  void (*widen)(double* out, const void* floats, int64_t count);
  void (*add_distances)(double* exact, const double* actual, const double* distances, int64_t count);
  // Also adds the noise of one rounding where the numbers differ. Returns `Outcome`s.
  int (*take_distances)(double* distances, double* variance, WideOperand wide, const double* actual,
                        const NumberFormat& format, int64_t count);
  // sums += left x right, all in row-major order.
  void (*multiply)(double* sums, const double* left, const double* right, int64_t rows, int64_t depth,
                   int64_t cols);
};

inline const WideKernels& wide_kernels() { return PerIsa<WideKernels>::active(); }

// Rounding to nearest leaves noise with this variance, as a multiple of (roundoff * value)^2.
constexpr double kRoundingVariance = 1.0 / 6;

}  // namespace pypto
