// Element-wise operations on Vec tiles.
#include "numeric/kernels.h"
#include "ops/prelude.h"

namespace pypto {
namespace {

void bind_binary(Call& call) {
  for (size_t i = 0; i < 3; ++i) {
    call.require_space(i, MemorySpace::Vec, Older::Build);
    call.require_same_dtype(0, i);
  }
  call.instr.lanes = &lane_kernel(call.op.lanes, call.dtype(0));
}

void run_binary(Exec& x) {
  const Tile& region = x.tile(0);
  const int64_t size = width(x.dtype(0));
  const auto span = [&](size_t arg) {
    return Span{0, far_mul(region.cols, size), region.rows, x.type(arg).cols() * size};
  };
  const Byte* lhs = x.read(1, span(1));
  const Byte* rhs = x.read(2, span(2));
  Byte* out = x.write(0, span(0));
  for (int64_t row = 0; row < region.rows; ++row) {
    (*x.instr().lanes)(out + row * span(0).pitch, lhs + row * span(1).pitch, rhs + row * span(2).pitch,
                       nullptr, region.cols);
  }
}

constexpr OpDef binary(std::string_view name, std::string_view summary, DTypeSet dtypes) {
  return {.name = name,
          .summary = summary,
          .domain = Domain::Vector,
          .pipe = PipeType::V,
          .params = {writes("out").typed(), reads("lhs"), reads("rhs")},
          .dtypes = dtypes,
          .flow = Flow::Lanewise,
          .lanes = name,
          .bind = bind_binary,
          .run = run_binary};
}

constexpr OpDef kOps[] = {
    binary("add", "`out = lhs + rhs`.", kNumbers),
    binary("sub", "`out = lhs - rhs`.", kNumbers),
};

const OpFamily kFamily{"tile", "Element-wise", kOps};

}  // namespace
}  // namespace pypto
