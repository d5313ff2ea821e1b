// The precompiled form of every lane function: a loop over arrays, for the active ISA.
#pragma once

#include <string_view>

#include "numeric/dtype.h"
#include "numeric/isa.h"

namespace pypto {

// out[i] = f(a[i], b[i], c[i]) for i < count. Operands beyond the arity are ignored. `out` may be
// exactly an operand that is at least as wide. A bool is a byte that is 0 or 1.
using LaneLoop = void (*)(void* out, const void* a, const void* b, const void* c, int64_t count);

struct LaneKernel {
  std::string_view name;
  DType dtype;  // of the operands
  DType result;
  int arity;
  LaneLoop loop;
  LaneLoop single;  // the same for a count of 1, without the vector loop's set-up

  void operator()(void* out, const void* a, const void* b, const void* c, int64_t count) const {
    loop(out, a, b, c, count);
  }
};

const LaneKernel* find_lane_kernel(std::string_view name, DType dtype);
const LaneKernel& lane_kernel(std::string_view name, DType dtype);  // must exist

// The conversion of scalar code, as in C, between any two scalar dtypes. Floats saturate on their
// way to an integer, and NaN gives 0. Its name is kConversionNames[to].
const LaneKernel& conversion_kernel(DType from, DType to);
inline constexpr std::array<std::string_view, 12> kConversionNames{
    "to_bool",   "to_int8",   "to_int16",  "to_int32", "to_int64", "to_uint8",
    "to_uint16", "to_uint32", "to_uint64", "to_fp16",  "to_bf16",  "to_fp32"};

// For the files under numeric/isa. Entries without a loop are skipped.
bool provide_lane_kernels(Isa isa, const LaneKernel* kernels, size_t count);

}  // namespace pypto
