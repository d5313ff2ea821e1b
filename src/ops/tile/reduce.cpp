// Reductions of a tile's rows or columns.
#include "ops/tile/reduce.h"

#include <algorithm>

#include "ops/memory/tile_operands.h"
#include "ops/tile/dtypes.h"
#include "ops/vf/saturation.h"

namespace pypto::tiles {
namespace {

enum : uint8_t { kOut, kSource, kTmp };
enum Fold : uint8_t { kSum, kProduct, kMax, kMin, kArgMax, kArgMin };

constexpr int64_t kChunkBytes = 4 * kKiB;

void bind_reduction(Call& call) {
  require_rows(call, kSource);
  if (call.op.flow == Flow::RowReduce) require_vec(call, kOut);
  else require_rows(call, kOut);
  require_vec(call, kTmp);
  if (call.op.variant >= kArgMax) require_dtype_of(call, kOut, kInt32s);
  else call.require_same_dtype(kOut, kSource);
  call.instr.lanes = &lane_kernel(call.op.lanes, call.dtype(kSource));
}

Extreme extreme_of(const Exec& x) {
  return x.op().variant == kMax || x.op().variant == kArgMax ? Extreme::Largest : Extreme::Smallest;
}

// Each row's product is one chain, so blocks are transposed to multiply many rows at a time.
void multiply_rows(const ControlledLanes& multiply, const TileView& out, const TileView& in) {
  constexpr int64_t kSide = 64;
  constexpr int64_t kPitch = kSide * 4;
  alignas(64) Byte block[kSide * kPitch];
  alignas(64) Byte products[kPitch];
  for (int64_t row = 0; row < in.rows; row += kSide) {
    const int64_t height = std::min(kSide, in.rows - row);
    for (int64_t col = 0; col < in.cols; col += kSide) {
      const int64_t length = std::min(kSide, in.cols - col);
      tile_shuffles().transpose({block, in.dtype, length, height, kPitch}, in.part(row, col, height, length));
      if (col == 0) std::memcpy(products, block, height * width(in.dtype));
      for (int64_t i = col == 0 ? 1 : 0; i < length; ++i)
        multiply(products, products, block + i * kPitch, nullptr, height);
    }
    copy_view(out.part(row, 0, height, 1), {products, in.dtype, height, 1, width(in.dtype)});
  }
}

void reduce_rows(const Exec& x, const TileView& out, const TileView& in) {
  switch (x.op().variant) {
    case kProduct: return multiply_rows(controlled(*x.instr().lanes, *x.control), out, in);
    case kArgMax:
    case kArgMin: return tile_reductions().row_positions(extreme_of(x), out, in);
    case kSum: tile_reductions().row_sums(out, in); break;
    default: tile_reductions().row_extremes(extreme_of(x), out, in);
  }
  for (int64_t row = 0; row < out.rows; ++row) saturate_results(*x.control, out.dtype, out.at(row), 1);
}

// A sum takes the rows after the first in pairs, as the device does.
void reduce_columns(const Exec& x, const TileView& out, const TileView& in) {
  if (x.op().variant >= kArgMax) return tile_reductions().column_positions(extreme_of(x), out, in);
  const ControlledLanes combine = controlled(*x.instr().lanes, *x.control);
  alignas(64) Byte pair[kChunkBytes];
  const int64_t chunk = kChunkBytes / width(in.dtype);
  for (int64_t col = 0; col < in.cols; col += chunk) {
    const int64_t count = std::min(chunk, in.cols - col);
    Byte* total = out.at(0, col);
    std::memmove(total, in.at(0, col), count * width(in.dtype));
    int64_t row = 1;
    for (; x.op().variant == kSum && row + 1 < in.rows; row += 2) {
      combine(pair, in.at(row, col), in.at(row + 1, col), nullptr, count);
      combine(total, total, pair, nullptr, count);
    }
    for (; row < in.rows; ++row) combine(total, total, in.at(row, col), nullptr, count);
  }
}

void run_reduction(Exec& x) {
  const Extent extent = valid_shape(x, kSource);
  if (extent.empty()) return;
  const bool by_row = x.op().flow == Flow::RowReduce;
  TileView in = rows_of(x, Use::Reads, kSource, extent);
  const TileView out =
      by_row && x.type(kOut).layout != TensorLayout::ND
          ? column_of(x, Use::Writes, kOut, extent.rows)
          : rows_of(x, Use::Writes, kOut, by_row ? Extent{extent.rows, 1} : Extent{1, extent.cols});
  // Results that start where the source does only replace what has been read.
  Snapshot snapshot;
  if (in.data == out.data) snapshot.take_if_overwritten(in, out);
  else snapshot.guard(x, kSource, in, out);
  if (by_row) reduce_rows(x, out, in);
  else reduce_columns(x, out, in);
}

constexpr OpDef by_dim(std::string_view name, std::string_view summary, DTypeSet dtypes) {
  return on_vector_pipe({.name = name,
                         .summary = summary,
                         .params = {writes("out"), reads("src").typed(), kWorkspace, kDim.defaults(0)},
                         .dtypes = dtypes,
                         .bind = [](Call& call) { forward_by_dim(call, call.op.name); }});
}

constexpr OpDef along(Flow flow, std::string_view name, std::string_view summary, Fold fold,
                      DTypeSet dtypes) {
  constexpr std::string_view kLanes[] = {"add", "mul", "max", "min", "max", "min"};
  return on_vector_pipe({.name = name,
                         .summary = summary,
                         .params = {writes("out"), reads("src").typed(), kWorkspace},
                         .dtypes = dtypes,
                         .traits = Trait::Unlisted,
                         .flow = flow,
                         .lanes = kLanes[fold],
                         .variant = fold,
                         .bind = bind_reduction,
                         .run = run_reduction});
}

constexpr DTypeSet kRowProducts = kFp16Fp32 | DTypeSet{DType::Int16, DType::Int32};
constexpr DTypeSet kRowExtremes = kIntegers | kFp16Fp32;
constexpr DTypeSet kProducts = kMultipliable - kInt64s;
constexpr DTypeSet kPositions = kNumbers - kInt64s;

constexpr OpDef kOps[] = {
    by_dim(
        "sum",
        "Sums the valid shape of `src`: `dim=0` gives a value for each **row**, `dim=1` one for each column. "
        "Every addition rounds, in the device's order. `tmp` is not touched. Rows take INT16, INT32, 64-bit "
        "integers, FP16 and FP32.",
        kNumbers),
    by_dim("prod", "As `sum`, but multiplies, in index order. Rows take INT16, INT32, FP16 and FP32.",
           kProducts),
    by_dim("argmax",
           "The position of the first largest element of each row (`dim=0`; FP16 and FP32 only) or column, "
           "as INT32 or UINT32.",
           kPositions),
    by_dim("argmin", "As `argmax`, for the smallest.", kPositions),
    along(Flow::RowReduce, "row_sum", "`sum` with `dim=0`.", kSum, kRowProducts | kInt64s),
    along(Flow::RowReduce, "row_prod", "`prod` with `dim=0`.", kProduct, kRowProducts),
    along(Flow::RowReduce, "row_max", "`maximum` with `dim=0`.", kMax, kRowExtremes),
    along(Flow::RowReduce, "row_min", "`minimum` with `dim=0`.", kMin, kRowExtremes),
    along(Flow::RowReduce, "row_argmax", "`argmax` with `dim=0`.", kArgMax, kFp16Fp32),
    along(Flow::RowReduce, "row_argmin", "`argmin` with `dim=0`.", kArgMin, kFp16Fp32),
    along(Flow::ColumnReduce, "col_sum", "`sum` with `dim=1`.", kSum, kNumbers),
    along(Flow::ColumnReduce, "col_prod", "`prod` with `dim=1`.", kProduct, kProducts),
    along(Flow::ColumnReduce, "col_max", "`maximum` with `dim=1`.", kMax, kNumbers),
    along(Flow::ColumnReduce, "col_min", "`minimum` with `dim=1`.", kMin, kNumbers),
    along(Flow::ColumnReduce, "col_argmax", "`argmax` with `dim=1`.", kArgMax, kPositions),
    along(Flow::ColumnReduce, "col_argmin", "`argmin` with `dim=1`.", kArgMin, kPositions),
};

const OpFamily kFamily{"tile", "Reductions", kOps};

}  // namespace

bool finds_positions(const OpDef& reduction) { return reduction.variant >= kArgMax; }

}  // namespace pypto::tiles
