// The two steps of a radix selection: counting keys, and listing the positions that pass a test.
#include <algorithm>

#include "numeric/cast.h"
#include "numeric/kernels.h"
#include "ops/memory/tile_operands.h"

namespace pypto::tiles {
namespace {

constexpr int64_t kBins = 256;

enum : uint8_t { kOut, kSource, kKeys };

void bind_histogram(Call& call) {
  require_rows(call, kOut);
  require_rows(call, kSource);
  require_vec(call, kKeys);
  require_dtype_of(call, kOut, {DType::UInt32});
  require_dtype_of(call, kKeys, {DType::UInt8});
}

// Counts the top byte, or else the bottom byte of the elements whose other bytes are `prefix`.
template <class T>
void count_row(Byte* out, const TileView& row, std::optional<uint32_t> prefix) {
  // Separate tables keep a run of equal keys from waiting on one counter.
  uint32_t counts[4][kBins] = {};
  if (prefix) {
    for (int64_t i = 0; i < row.cols; ++i) {
      const uint32_t value = load<T>(row.data, i);
      counts[i % 4][value % kBins] += value >> 8 == *prefix ? 1 : 0;
    }
  } else {
    for (int64_t i = 0; i < row.cols; ++i) ++counts[i % 4][load<T>(row.data, i) >> (8 * sizeof(T) - 8)];
  }
  uint32_t total = 0;
  for (int64_t bin = 0; bin < kBins; ++bin) {
    total += counts[0][bin] + counts[1][bin] + counts[2][bin] + counts[3][bin];
    store(out, bin, total);
  }
}

void run_histogram(Exec& x) {
  enum : uint8_t { kIsMsb = 3 };
  const Extent extent = valid_shape(x, kSource);
  if (extent.empty()) return;
  TileView in = rows_of(x, Use::Reads, kSource, extent);
  const bool narrow = in.dtype == DType::UInt16;
  const bool filters = x.value(kIsMsb).integer == 0;
  TileView keys;
  if (filters)
    keys = narrow ? column_of(x, Use::Reads, kKeys, extent.rows) : rows_of(x, Use::Reads, kKeys, {3, 1});
  const TileView out = view(x, Use::Writes, kOut, {extent.rows, kBins}, kBins * 4, DType::UInt32);
  Snapshot snapshots[2];
  snapshots[0].guard(x, kSource, in, out);
  if (filters) snapshots[1].guard(x, kKeys, keys, out);
  for (int64_t row = 0; row < extent.rows; ++row) {
    std::optional<uint32_t> prefix;
    if (filters) prefix = narrow ? *keys.at(row) : *keys.at(0) << 16 | *keys.at(1) << 8 | *keys.at(2);
    (narrow ? count_row<uint16_t> : count_row<uint32_t>)(out.at(row), in.part(row, 0, 1, in.cols), prefix);
  }
}

enum : uint8_t { kCounts = 3, kTmp, kCompareMode, kOffset };
constexpr int64_t kGreaterThan = 4;

// The dtype in which elements meet their row's key.
DType compared_as(DType source) {
  if (source == DType::Fp16) return DType::Fp32;
  return source == DType::UInt32 ? source : DType::Int32;
}

void bind_matches(Call& call) {
  require_rows(call, kOut);
  require_rows(call, kSource);
  for (const size_t arg : {size_t{kKeys}, size_t{kCounts}, size_t{kTmp}}) require_vec(call, arg);
  require_dtype_of(call, kOut, kInt32s);
  require_dtype_of(call, kKeys, kInt16s | kInt32s);
  require_dtype_of(call, kCounts, kInt32s);
  call.instr.lanes = &lane_kernel(call.constant(kCompareMode) == kGreaterThan ? "gt" : "eq",
                                  compared_as(call.dtype(kSource)));
}

void run_matches(Exec& x) {
  constexpr int64_t kChunk = 512;
  const Extent extent = valid_shape(x, kSource);
  if (extent.empty()) return;
  const TileView in = rows_of(x, Use::Reads, kSource, extent);
  const TileView keys = column_of(x, Use::Reads, kKeys, extent.rows);
  const TileView counts = column_of(x, Use::Writes, kCounts, extent.rows);
  const LaneKernel& test = *x.instr().lanes;
  const Cast widen{in.dtype == DType::Int16 ? DType::UInt16 : in.dtype, test.dtype};
  const Cast widen_key{width(keys.dtype) == 2 ? DType::UInt16 : DType::UInt32, test.dtype};
  alignas(64) Byte values[kChunk * 4];
  alignas(64) Byte copies[kChunk * 4];
  Byte passes[kChunk];
  uint32_t hits[kChunk];
  for (int64_t row = 0; row < extent.rows; ++row) {
    cast_array(widen_key, values, keys.at(row), 1);
    tile_shuffles().fill({copies, test.dtype, 1, std::min(kChunk, extent.cols)}, values, 4, 0);
    const auto base = static_cast<uint32_t>(far_add(x.integer(kOffset), row * round_up(extent.cols, 64)));
    int64_t listed = 0;
    for (int64_t col = 0; col < extent.cols; col += kChunk) {
      const int64_t count = std::min(kChunk, extent.cols - col);
      cast_array(widen, values, in.at(row, col), count);
      test(passes, values, copies, nullptr, count);
      int64_t found = 0;
      for (int64_t i = 0; i < count; ++i) {
        hits[found] = base + static_cast<uint32_t>(col + i);
        found += passes[i];
      }
      if (found > 0)
        std::memcpy(x.write(kOut, {row * row_pitch(x.type(kOut)) + 4 * listed, 4 * found}), hits, 4 * found);
      listed += found;
    }
    store(counts.at(row), 0, static_cast<uint32_t>(4 * listed));
  }
}

constexpr OpDef kOps[] = {
    on_vector_pipe(
        {.name = "histogram",
         .summary = "For each row, 256 **cumulative** counts of one byte of its elements: the top one, or "
                    "without `is_msb` the bottom one of those whose other bytes equal `idx`.",
         .params = {writes("dst"), reads("src").typed(), steers("idx"),
                    flag("is_msb").also(Takes::Integer).constant().keyword()},
         .dtypes = {DType::UInt16, DType::UInt32},
         .bind = bind_histogram,
         .run = run_histogram}),
    on_vector_pipe({.name = "gather.matches",
                    .params = {writes("out"), reads("src").typed(), reads("k_value"), writes("cdst"),
                               kWorkspace, integer("cmp_mode").defaults(0), integer("offset")},
                    .dtypes = (kIntegers - kInt64s) | kFp16Fp32,
                    .traits = Trait::Internal,
                    .bind = bind_matches,
                    .run = run_matches}),
};

const OpFamily kFamily{"tile", "Searching", kOps};

}  // namespace
}  // namespace pypto::tiles
