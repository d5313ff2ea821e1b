// Turns lane functions into loops for the ISA being built:
//
//   const bool kProvided = provide(ArithmeticLanes{});
#pragma once

#include <utility>

#include "numeric/isa/halves.h"
#include "numeric/kernels.h"
#include "numeric/lane_function.h"
#include "support/bytes.h"

#if defined(__clang__)
#define PYPTO_INDEPENDENT_ITERATIONS _Pragma("clang loop vectorize(assume_safety)")
#else
#define PYPTO_INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

namespace pypto {
inline namespace PYPTO_ISA {

template <class T>
PYPTO_INLINE Lane<T> load_lane(const void* array, int64_t index) {
  if constexpr (std::same_as<T, bool>) return load<uint8_t>(array, index) != 0;
  else return load<T>(array, index);
}

template <class Function, class T>
PYPTO_INLINE void compute_lane(void* out, const void* a, const void* b, const void* c, int64_t i) {
  auto result = [&]() __attribute__((always_inline)) {
    if constexpr (Function::kArity == 1) {
      return apply_flushing<Function>(kSmallestNormal, load_lane<T>(a, i));
    } else if constexpr (Function::kArity == 2) {
      return apply_flushing<Function>(kSmallestNormal, load_lane<T>(a, i), load_lane<T>(b, i));
    } else {
      return apply_flushing<Function>(kSmallestNormal, load_lane<T>(a, i), load_lane<T>(b, i),
                                      load_lane<T>(c, i));
    }
  }();
  using Result = decltype(result);
  if constexpr (Function::kCanonicalNan && FloatLanes<Result>) result = canonical_nan(result);
  if constexpr (std::same_as<Result, Lane<bool>>) store<uint8_t>(out, i, result.value ? 1 : 0);
  else store(out, i, result.value);
}

template <class Function, class T>
void lane_loop(void* out, const void* a, const void* b, const void* c, int64_t count) {
  PYPTO_INDEPENDENT_ITERATIONS
  for (int64_t i = 0; i < count; ++i) compute_lane<Function, T>(out, a, b, c, i);
}

template <class Function, class T>
void single_lane(void* out, const void* a, const void* b, const void* c, int64_t /*count*/) {
  compute_lane<Function, T>(out, a, b, c, 0);
}

template <class Function, DType D, DType Result>
void half_loop(void* out, const void* a, const void* b, const void* c, int64_t count) {
  static constexpr HalfLoop kPlan{lane_loop<Function, Stored<working_dtype<Function>(D)>>, D, Result,
                                  Function::kArity, Function::kFlushes};
  run_through_floats(kPlan, out, a, b, c, count);
}

template <class Function, DType D>
constexpr LaneKernel make_kernel() {
  if constexpr (!Function::kDTypes.contains(D)) {
    return {};
  } else {
    constexpr DType kResult = Function::kResult.value_or(D);
    LaneKernel kernel{Function::kName, D, kResult, Function::kArity};
    if constexpr (!Function::kRawBits && (kHalves.contains(D) || kHalves.contains(kResult))) {
      kernel.loop = kernel.single = half_loop<Function, D, kResult>;
    } else {
      using T = Stored<working_dtype<Function>(D)>;
      kernel.loop = lane_loop<Function, T>;
      kernel.single = single_lane<Function, T>;
    }
    return kernel;
  }
}

template <class Function, size_t... D>
bool provide_function(std::index_sequence<D...> /*dtypes*/) {
  static constexpr LaneKernel kKernels[] = {make_kernel<Function, static_cast<DType>(D)>()...};
  return provide_lane_kernels(Isa::PYPTO_ISA, kKernels, sizeof...(D));
}

template <class... Functions>
bool provide(LaneList<Functions...> /*functions*/) {
  return (provide_function<Functions>(std::make_index_sequence<kDTypes.size()>{}) && ...);
}

}  // namespace PYPTO_ISA
}  // namespace pypto
