// The conversions of scalar code; see `conversion_kernel`.
#pragma once

#include "numeric/kernels.h"
#include "numeric/lane_function.h"

namespace pypto::lanes {
inline namespace PYPTO_ISA {

// Truncates and saturates; NaN gives 0.
template <class To, class V>
PYPTO_INLINE auto saturated_integer(V x) {
  using Limits = std::numeric_limits<To>;
  constexpr auto kLowest = static_cast<float>(Limits::min());
  constexpr float kPastHighest = 2.0F * static_cast<float>(To{1} << (Limits::digits - 1));
  const auto inside = convert<To>(select((x >= kLowest) & (x < kPastHighest), x, 0.0F));
  return select(x >= kPastHighest, Limits::max(), select(x < kLowest, Limits::min(), inside));
}

// A double that rounds to any narrower float as the integer `x` itself would.
template <class V>
PYPTO_INLINE auto double_with_sticky_bit(V x) {
  if constexpr (sizeof(ElementOf<V>) < 8) {
    return convert<double>(x);
  } else {
    const V sticky = select((x & 0x7FF) != 0, (x & ~V(0x7FF)) | 0x800, x);
    return convert<double>(select(fabs(convert<double>(x)) < 0x1p53, x, sticky));
  }
}

template <DType To>
struct ConvertTo : Unary<Exact> {
  static constexpr std::string_view kName = kConversionNames[static_cast<size_t>(To)];
  static constexpr DTypeSet kDTypes = kScalars;
  static constexpr std::optional<DType> kResult = To;

  template <class V>
  PYPTO_INLINE static auto apply(V x) {
    if constexpr (To == DType::Bool) return x != V(0);
    else if constexpr (FloatLanes<V> && is_float(To)) return x;
    else if constexpr (FloatLanes<V>) return saturated_integer<Stored<To>>(x);
    else if constexpr (To == DType::Bf16) return float_rounded_to_odd(double_with_sticky_bit(x));
    // Every integer that FP16 can hold, and more, is a float.
    else if constexpr (To == DType::Fp16) return convert<float>(x);
    else return convert<Stored<To>>(x);
  }
};

using ConversionLanes = LaneList<ConvertTo<DType::Bool>, ConvertTo<DType::Int8>, ConvertTo<DType::Int16>,
                                 ConvertTo<DType::Int32>, ConvertTo<DType::Int64>, ConvertTo<DType::UInt8>,
                                 ConvertTo<DType::UInt16>, ConvertTo<DType::UInt32>, ConvertTo<DType::UInt64>,
                                 ConvertTo<DType::Fp16>, ConvertTo<DType::Bf16>, ConvertTo<DType::Fp32>>;

}  // namespace PYPTO_ISA
}  // namespace pypto::lanes
