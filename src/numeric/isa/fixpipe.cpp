#include "numeric/fixpipe.h"

#include "numeric/lane_function.h"

namespace pypto {
namespace {

template <class T>
PYPTO_INLINE Lane<T> clamp(Lane<T> x, Lane<T> low, Lane<T> high) {
  return select(x < low, low, select(x > high, high, x));
}

template <class T>
void relu(Byte* out, const Byte* in, int64_t lines) {
  for (int64_t i = 0; i < lines * kBoxLines; ++i) {
    const Lane<T> x = load<T>(in, i);
    store(out, i, select(x <= T{0}, Lane<T>(0), x).value);
  }
}

void scale(Byte* __restrict out, const Byte* __restrict in, int64_t lines,
           const float* __restrict multipliers, float limit) {
  for (int64_t first = 0; first < lines * kBoxLines; first += kBoxLines) {
#pragma GCC unroll 1
    for (int64_t col = 0; col < kBoxLines; ++col) {
      const Lane<float> x = load<float>(in, first + col) * multipliers[col];
      store(out, first + col, select(fabs(x) < kInfinity, clamp<float>(x, -limit, limit), x).value);
    }
  }
}

void quantise(Byte* __restrict out, const Byte* __restrict in, int64_t lines,
              const int32_t* __restrict offsets, const int32_t* __restrict lowest) {
  for (int64_t first = 0; first < lines * kBoxLines; first += kBoxLines) {
#pragma GCC unroll 1
    for (int64_t col = 0; col < kBoxLines; ++col) {
      const Lane<float> x = load<float>(in, first + col);
      const auto nine_bits = convert<int32_t>(rint(select(x == x, clamp<float>(x, -256.0F, 255.0F), 0.0F)));
      out[first + col] =
          convert<Byte>(clamp<int32_t>(nine_bits + offsets[col], lowest[col], lowest[col] + 255)).value;
    }
  }
}

constexpr FixpipeKernels kKernels{relu<float>, relu<int32_t>, scale, quantise};
const bool kProvided = PerIsa<FixpipeKernels>::provide(Isa::PYPTO_ISA, &kKernels);

}  // namespace
}  // namespace pypto
