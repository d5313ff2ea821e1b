#include "ir/constants.h"

#include "numeric/kernels.h"

namespace pypto {

uint64_t encoded(const Value& constant) {
  uint64_t bytes = 0;
  if (is_float(constant.dtype())) {
    const auto single = static_cast<float>(constant.real);
    conversion_kernel(DType::Fp32, constant.dtype())(&bytes, &single, nullptr, nullptr, 1);
  } else {
    conversion_kernel(DType::Int64, constant.dtype())(&bytes, &constant.integer, nullptr, nullptr, 1);
  }
  return bytes;
}

Value* decoded(Builder& builder, uint64_t bytes, DType dtype) {
  if (is_float(dtype)) {
    float single = 0;
    conversion_kernel(dtype, DType::Fp32)(&single, &bytes, nullptr, nullptr, 1);
    return builder.real(single, dtype);
  }
  int64_t integer = 0;
  conversion_kernel(dtype, DType::Int64)(&integer, &bytes, nullptr, nullptr, 1);
  return builder.integer(integer, dtype);
}

}  // namespace pypto
