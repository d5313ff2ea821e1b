// The dtypes and lane functions that several families of Tile operations name.
#pragma once

#include "numeric/dtype.h"

namespace pypto::tiles {

constexpr DTypeSet kMultipliable = kNumbers - kInt8s;
constexpr DTypeSet kDivisible = kMultipliable - DTypeSet{DType::Bf16};
constexpr DTypeSet kRectifiable = kFp16Fp32 | DTypeSet{DType::Int32};
// What can be moved element by element.
constexpr DTypeSet kWholeBytes = kNumbers | kFloat8s;

// The device writes the bits of a comparison in whole groups of this many.
constexpr int64_t compared_together(DType dtype) { return width(dtype) == 1 ? 256 : 128; }

constexpr std::string_view kDivide = "div";
constexpr std::string_view kExp = "exp_flushed";

}  // namespace pypto::tiles
