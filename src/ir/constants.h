// Scalar constants as the bytes that they are at run time.
#pragma once

#include "ir/builder.h"

namespace pypto {

// The constant in its dtype, in the low bytes. A Python float becomes FP32 first.
uint64_t encoded(const Value& constant);

Value* decoded(Builder& builder, uint64_t bytes, DType dtype);

}  // namespace pypto
