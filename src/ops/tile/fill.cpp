// Operations that make a tile's contents from a scalar.
#include "ops/memory/layout.h"

namespace pypto::tiles {
namespace {

enum : uint8_t { kOut, kScalar };

void bind_expands(Call& call) {
  const bool in_l1 = call.type(kOut).space == MemorySpace::Mat;
  if (!in_l1) require_vec(call, kOut);
  require_strips(call, kOut);
  call.require_side(in_l1 ? Side::Cube : Side::Vector);
  if (in_l1) call.instr.pipe = PipeType::MTE2;
  convert_scalar(call, kScalar, call.dtype(kOut));
}

void run_expands(Exec& x) {
  if (x.type(kOut).cols() != 1) check_alignment(x, kOut);
  fill_patch(x, kOut, {0, 0, valid_shape(x, kOut)}, x.as<uint64_t>(kScalar));
}

void run_fill_index(Exec& x) {
  const Extent extent = valid_shape(x, kOut);
  if (!extent.empty())
    tile_shuffles().count_up(rows_of(x, Use::Writes, kOut, {1, extent.cols}), x.integer(kScalar));
}

constexpr OpDef kOps[] = {
    {.name = "expands",
     .summary =
         "Fills the valid shape of `out` with a scalar. In a Cube section `out` is a Mat tile, and the pipe "
         "is MTE2.",
     .pipe = PipeType::V,
     .params = {writes("out").typed(), scalar("scalar")},
     .dtypes = kNumbers,
     .flow = Flow::Lanewise,
     .bind = bind_expands,
     .run = run_expands},
    on_vector_pipe({.name = "fill_index",
                    .summary = "`out[0, j] = start + j`, over the valid columns.",
                    .params = {writes("out").typed(), integer("start")},
                    .dtypes = kInt16s | kInt32s,
                    .bind = [](Call& call) { require_rows(call, kOut); },
                    .run = run_fill_index}),
};

const OpFamily kFamily{"tile", "Filling", kOps};

}  // namespace
}  // namespace pypto::tiles
