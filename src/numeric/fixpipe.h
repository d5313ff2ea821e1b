// What happens to values as they leave the accumulator: ReLU, a scale and a conversion.
#pragma once

#include "numeric/dtype.h"
#include "numeric/isa.h"
#include "numeric/product.h"

namespace pypto {

// The quantisation word of a column has an FP32 multiplier in bits 31..13, a signed offset in bits
// 45..37, and this bit, which makes 8-bit results signed.
constexpr uint64_t kSignedOutputBit = uint64_t{1} << 46;

struct Fixpipe {
  DType from;  // FP32 or INT32
  DType to;
  bool relu = false;
  bool is_scaled = false;

  bool only_copies() const { return from == to && !relu && !is_scaled; }
};

// Converts `lines` lines of a strip, with a word for each of its 16 columns if it is scaled.
void convert_strip(const Fixpipe& fixpipe, Byte* out, const Byte* sums, int64_t lines, const uint64_t* words);

// What that is made of. Each array has an entry for each column.
struct FixpipeKernels {
  void (*relu_floats)(Byte* out, const Byte* in, int64_t lines);
  void (*relu_integers)(Byte* out, const Byte* in, int64_t lines);
  // A finite product saturates at `limit`.
  void (*scale)(Byte* out, const Byte* in, int64_t lines, const float* multipliers, float limit);
  // To the 256 integers from `lowest` on.
  void (*quantise)(Byte* out, const Byte* in, int64_t lines, const int32_t* offsets, const int32_t* lowest);
};

}  // namespace pypto
