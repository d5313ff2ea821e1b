#include "numeric/fixpipe.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "numeric/cast.h"

namespace pypto {
namespace {

constexpr int64_t kLinesAtOnce = 64;

struct Columns {
  Columns(const Fixpipe& fixpipe, const uint64_t* words) {
    for (int64_t col = 0; fixpipe.is_scaled && col < kBoxLines; ++col) {
      multipliers[col] = std::bit_cast<float>(static_cast<uint32_t>(words[col]) & 0xFFFFE000U);
      offsets[col] = static_cast<int32_t>(static_cast<int64_t>(words[col] << 18) >> 55);
      lowest[col] = fixpipe.to == DType::Int8 && (words[col] & kSignedOutputBit) != 0 ? -128 : 0;
    }
  }

  float multipliers[kBoxLines];
  int32_t offsets[kBoxLines];
  int32_t lowest[kBoxLines];
};

float saturation_limit(DType dtype) {
  switch (dtype) {
    case DType::Fp16: return 65504;
    case DType::Fp8E4M3: return 448;
    case DType::Hf8: return 32768;
    default: return std::numeric_limits<float>::max();
  }
}

}  // namespace

void convert_strip(const Fixpipe& fixpipe, Byte* out, const Byte* sums, int64_t lines,
                   const uint64_t* words) {
  const FixpipeKernels& kernels = PerIsa<FixpipeKernels>::active();
  const Columns columns(fixpipe, words);
  const bool is_integer = fixpipe.from == DType::Int32;
  alignas(64) Byte stages[2][kLinesAtOnce * kAccLineBytes];
  for (int64_t line = 0; line < lines; line += kLinesAtOnce) {
    const int64_t count = std::min(kLinesAtOnce, lines - line);
    const Byte* values = sums + line * kAccLineBytes;
    Byte* results = out + line * kBoxLines * width(fixpipe.to);
    if (fixpipe.relu) {
      (is_integer ? kernels.relu_integers : kernels.relu_floats)(stages[0], values, count);
      values = stages[0];
    }
    if (is_integer && fixpipe.to != DType::Int32) {
      cast_array({DType::Int32, DType::Fp32}, stages[0], values, count * kBoxLines);
      values = stages[0];
    }
    if (fixpipe.is_scaled) {
      kernels.scale(stages[1], values, count, columns.multipliers, saturation_limit(fixpipe.to));
      values = stages[1];
    }
    if (width(fixpipe.to) == 4) {
      std::memcpy(results, values, count * kAccLineBytes);
    } else if (kInt8s.contains(fixpipe.to)) {
      kernels.quantise(results, values, count, columns.offsets, columns.lowest);
    } else {
      const Rounding rounding = fixpipe.to == DType::Hf8 ? Rounding::NearestAway : Rounding::NearestEven;
      cast_array({DType::Fp32, fixpipe.to, rounding}, results, values, count * kBoxLines);
    }
  }
}

}  // namespace pypto
