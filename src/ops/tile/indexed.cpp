// Gathers and scatters, whose indices count from a tile's start whatever its shape.
#include <algorithm>

#include "machine/attention.h"
#include "ops/memory/tile_operands.h"
#include "ops/tile/dtypes.h"

namespace pypto::tiles {
namespace {

enum : uint8_t { kOut, kSource, kIndices, kFourth, kFifth, kCompareMode, kOffset };

int64_t index_at(const TileView& indices, int64_t row, int64_t col) {
  return width(indices.dtype) == 2 ? load<uint16_t>(indices.at(row), col)
                                   : load<int32_t>(indices.at(row), col);
}

std::vector<int64_t> byte_offsets(const TileView& indices, int64_t unit) {
  std::vector<int64_t> offsets;
  offsets.reserve(indices.rows * indices.cols);
  for (int64_t row = 0; row < indices.rows; ++row) {
    for (int64_t col = 0; col < indices.cols; ++col) offsets.push_back(index_at(indices, row, col) * unit);
  }
  return offsets;
}

// The bytes from the lowest that an index names to the highest.
struct Table {
  TileView bytes;
  int64_t first;

  Byte* origin() const { return bytes.data - first; }
  bool leaves(const Type& tile) const { return first < 0 || first + bytes.cols > tile_bytes(tile); }
};

// An index counts `unit` bytes, and names `size` of them.
Table touch_table(Exec& x, Use use, size_t arg, const TileView& indices, int64_t unit, int64_t size) {
  const IndexRange range = tile_reductions().index_range(indices);
  const Span hull{range.lowest * unit, (range.highest - range.lowest) * unit + size};
  Table table{{nullptr, DType::UInt8, 1, hull.bytes, hull.bytes}, hull.offset};
  if (x.listener == nullptr) {
    table.bytes.data = x.touch(x.access(use, arg, hull));
    return table;
  }
  const std::vector<int64_t> offsets = byte_offsets(indices, unit);
  const Span exact{.bytes = size, .rows = std::ssize(offsets), .row_offsets = offsets.data()};
  table.bytes.data = x.touch(x.access(use, arg, exact)) + hull.offset;
  if (table.leaves(x.type(arg))) {
    x.report(Severity::Error, kTileOutOfBounds,
             {x.name_of(kIndices), " holds ", range.lowest < 0 ? range.lowest : range.highest,
              ", which is outside ", x.name_of(arg)},
             {"the device does not check indices: it touches whatever lies there"});
  }
  return table;
}

void require_data_and_indices(Call& call, DTypeSet indices) {
  require_rows(call, kOut);
  require_vec(call, kSource);
  require_rows(call, kIndices);
  call.require_same_dtype(kOut, kSource);
  require_dtype_of(call, kIndices, indices);
}

void bind_gather(Call& call) {
  if (call.has(kFourth) && call.has(kFifth)) return call.forward("gather.matches", call.args);
  if (call.has(kCompareMode)) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {"'cmp_mode' belongs to the form of ", call, " with five operands"},
           {"write pl.gather(out, src, k_value, cdst, tmp, cmp_mode=...)"});
  }
  require_data_and_indices(call, width(call.dtype(kSource)) <= 2 ? kInt16s | kInt32s : kInt32s);
  require_vec(call, call.has(kFourth) ? kFourth : kFifth);
  if (!call[kOffset]->is_constant() || call.constant(kOffset) != 0) {
    call.builder.remark(Severity::Warning, "ignored-argument",
                        {"'offset' has no effect on a gather by indices"}, {"add it to the indices"});
  }
}

void run_gather(Exec& x) {
  const Extent extent = valid_shape(x, kOut);
  if (extent.empty()) return;
  const int64_t size = width(x.dtype(kSource));
  TileView indices = rows_of(x, Use::Reads, kIndices, extent);
  Table table = touch_table(x, Use::Reads, kSource, indices, size, size);
  const TileView out = rows_of(x, Use::Writes, kOut, extent);
  Snapshot snapshots[2];
  snapshots[0].guard(x, kSource, table.bytes, out);
  if (!coincides(indices, out)) snapshots[1].guard(x, kIndices, indices, out);
  tile_shuffles().gather(out, table.origin(), indices);
}

void run_gather_blocks(Exec& x) {
  const Extent extent = valid_shape(x, kOut);
  if (extent.empty()) return;
  const int64_t per_block = kBlockBytes / width(x.dtype(kOut));
  const int64_t blocks = ceil_div(extent.cols, per_block);
  TileView offsets = rows_of(x, Use::Reads, kIndices, {extent.rows, blocks});
  Table table = touch_table(x, Use::Reads, kSource, offsets, 1, kBlockBytes);
  const TileView out = rows_of(x, Use::Writes, kOut, {extent.rows, blocks * per_block});
  Snapshot snapshots[2];
  snapshots[0].guard(x, kSource, table.bytes, out);
  snapshots[1].guard(x, kIndices, offsets, out);
  int32_t any_bits = 0;
  for (int64_t row = 0; row < extent.rows; ++row) {
    Byte* target = out.at(row);
    const Byte* places = offsets.at(row);
    for (int64_t block = 0; block < blocks; ++block) {
      const auto offset = load<int32_t>(places, block);
      any_bits |= offset;
      std::memcpy(target + block * kBlockBytes, table.origin() + offset, kBlockBytes);
    }
  }
  if (any_bits % kBlockBytes != 0 && x.checking()) {
    x.report(Severity::Error, "misaligned",
             {x.name_of(kIndices), " holds an offset that is no multiple of 32"},
             {"these offsets count bytes, and name whole blocks"});
  }
}

void check_distinct(const Exec& x, const TileView& indices, const TileView& in) {
  const int64_t size = width(in.dtype);
  std::vector<std::pair<int64_t, uint64_t>> stores;  // index and value
  for (const int64_t index : byte_offsets(indices, 1)) {
    const int64_t place = std::ssize(stores);
    uint64_t value = 0;
    std::memcpy(&value, in.at(place / in.cols) + place % in.cols * size, size);
    stores.emplace_back(index, value);
  }
  std::ranges::sort(stores);
  const auto twice = std::ranges::adjacent_find(
      stores, [](const auto& a, const auto& b) { return a.first == b.first && a.second != b.second; });
  if (twice == stores.end() || may_be_garbage(x)) return;
  x.report(Severity::Error, "undefined-operation",
           {x.name_of(kIndices), " holds ", twice->first,
            " more than once; on the device any of those elements may win"},
           {"make the indices distinct; here the last one wins"});
}

void run_scatter(Exec& x) {
  const Extent extent = valid_shape(x, kIndices);
  if (extent.empty()) return;
  const Type& type = x.type(kOut);
  TileView indices = rows_of(x, Use::Reads, kIndices, extent);
  TileView in = rows_of(x, Use::Reads, kSource, extent);
  const TileView whole = rows_of(x, Use::Writes, kOut, {type.rows(), type.cols()});
  const Table table = touch_table(x, Use::Writes, kOut, indices, width(type.dtype), width(type.dtype));
  Snapshot snapshots[2];
  for (const TileView& written : {whole, table.bytes}) {
    snapshots[0].guard(x, kSource, in, written);
    snapshots[1].guard(x, kIndices, indices, written);
  }
  if (x.checking()) check_distinct(x, indices, in);
  std::memset(whole.data, 0, tile_bytes(type));
  tile_shuffles().scatter(table.origin(), in, indices);
}

constexpr OpDef kOps[] = {
    on_vector_pipe({.name = "gather",
                    .summary =
                        "`out[i, j] = src.flat[idx[i, j]]`. With five operands, `(out, src, k_value, cdst, "
                        "tmp)`, it lists in each row of `out` the positions whose element equals the row's "
                        "`k_value` (`cmp_mode=4`: exceeds it), and `cdst` gets each list's length in bytes.",
                    .params = {writes("out"), reads("src").typed(), steers("idx indices_or_k_value k_value"),
                               ignores("cdst tmp_or_cdst").optional(), kWorkspace.optional(),
                               integer("cmp_mode").constant().optional().keyword(),
                               integer("offset").keyword().defaults(0)},
                    .dtypes = kWholeBytes,
                    .flow = Flow::Rearrange,
                    .bind = bind_gather,
                    .run = run_gather}),
    on_vector_pipe(
        {.name = "gatherb",
         .summary = "Block `b` of row `i` of `out` is the 32 bytes at byte `offsets[i, b]` of `src`.",
         .params = {writes("out"), reads("src").typed(), steers("offsets")},
         .dtypes = kWholeBytes - kInt64s,
         .flow = Flow::Rearrange,
         .bind = [](Call& call) { require_data_and_indices(call, kInt32s); },
         .run = run_gather_blocks}),
    on_vector_pipe(
        {.name = "scatter",
         .summary = "**Zeroes all of `out`**, then `out.flat[idx[i, j]] = src[i, j]` over the valid shape of "
                    "`idx`, which has 16 bits for data of up to 16, and 32 otherwise.",
         .params = {writes("out"), reads("src").typed(), steers("idx")},
         .dtypes = kWholeBytes,
         .flow = Flow::Rearrange,
         .bind =
             [](Call& call) {
               require_data_and_indices(call, width(call.dtype(kSource)) <= 2 ? kInt16s : kInt32s);
               require_rows(call, kSource);
             },
         .run = run_scatter}),
};

const OpFamily kFamily{"tile", "Gather and scatter", kOps};

}  // namespace
}  // namespace pypto::tiles
