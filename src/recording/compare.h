// Tells rounding from a bug, element by element.
//
// The kernel's result differs from its exact result by rounding alone. So a difference from the reference is
// explained if the exact result matches the reference, up to the noise that a reference may have of its own.
#pragma once

#include "recording/replay.h"

namespace pypto::recording {

struct Reference {
  const double* values;     // in row-major order
  const int64_t* integers;  // the same, if a double may not hold them; else null
  DType dtype;              // that it was computed in, if `is_rounded`
  bool is_rounded;
};

// For each element, a byte: this bit, and the binary exponent of its difference. 0 means that it has none.
constexpr uint8_t kUnexplained = 0x80;
constexpr int kExponentBias = 96;

struct Mismatch {
  int64_t flat;
  double actual;
  double exact;
  double expected;
  double allowed;  // the difference that rounding would explain
};

// A line whose results leave the range of their dtype.
struct RangeLoss {
  int line;
  DType dtype;
};

struct Comparison {
  int64_t unexplained = 0;
  int64_t different = 0;
  int64_t unknown = 0;            // differ, and depend on a decision that rounding has changed
  double largest_difference = 0;  // of those that are finite
  // The tolerance that rounding alone needs.
  double rtol = 0;
  double atol = 0;
  // The largest of the explained differences that the kernel would have without any rounding, if that stands
  // out.
  double remaining = 0;
  std::vector<Mismatch> worst;
  int64_t out_of_range = 0;  // of the unexplained: those that more range would cure
  std::vector<RangeLoss> range_losses;
};

Comparison compare(Replayer& replayer, int launch, const View& array, const Reference& reference,
                   Byte* marks);

}  // namespace pypto::recording
