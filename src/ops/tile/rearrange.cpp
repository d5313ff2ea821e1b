// Rearrangements by a fixed pattern.
#include "ops/memory/tile_operands.h"
#include "ops/tile/dtypes.h"

namespace pypto::tiles {
namespace {

enum : uint8_t { kOut, kSource, kPattern };

struct Pattern {
  int64_t first;
  int64_t step;
};
constexpr Pattern kPatterns[] = {{0, 2}, {1, 2}, {0, 4}, {1, 4}, {2, 4}, {3, 4}, {0, 1}};

void bind_gathermask(Call& call) {
  require_rows(call, kOut);
  require_rows(call, kSource);
  if (bits(call.dtype(kOut)) != bits(call.dtype(kSource))) {
    reject(
        Older::Build, Newer::InvalidType,
        {call, " copies bits, so ", call.dtype(kOut), " and ", call.dtype(kSource), " must be equally wide"});
  }
  if (call.constant(kPattern) < 1 || call.constant(kPattern) > std::ssize(kPatterns)) {
    reject(Older::Build, Newer::InvalidVal, {"'pattern_mode' must be in 1..7, not ", call.constant(kPattern)},
           {"1 and 2 keep every second column, 3 to 6 every fourth, and 7 all"});
  }
}

void run_gathermask(Exec& x) {
  const Extent extent = valid_shape(x, kSource);
  const auto [first, step] = kPatterns[x.integer(kPattern) - 1];
  if (extent.empty() || extent.cols <= first) return;
  TileView in = rows_of(x, Use::Reads, kSource, extent);
  const int64_t kept = ceil_div(extent.cols - first, step);
  check_alignment(x, kOut);
  const TileView out = view(x, Use::Writes, kOut, {extent.rows, kept}, kept * width(in.dtype), in.dtype);
  // Packing towards the source's own start only replaces what has been read.
  Snapshot snapshot;
  if (in.data == out.data) snapshot.take_if_overwritten(in, out);
  else snapshot.guard(x, kSource, in, out);
  if (step == 1) copy_view(out, in);
  else tile_shuffles().thin_out(out, in.part(0, first, in.rows, in.cols - first), step);
}

void bind_transpose(Call& call) {
  require_data(call, kOut);
  require_data(call, kSource);
  call.require_same_dtype(kOut, kSource);
}

void run_transpose(Exec& x) {
  const Extent extent = valid_shape(x, kSource);
  if (extent.empty()) return;
  TileView in = rows_of(x, Use::Reads, kSource, extent);
  const TileView out = rows_of(x, Use::Writes, kOut, {extent.cols, extent.rows});
  Snapshot snapshot;
  snapshot.guard(x, kSource, in, out);
  tile_shuffles().transpose(out, in);
}

constexpr OpDef kOps[] = {
    on_vector_pipe(
        {.name = "gathermask",
         .summary =
             "Keeps the columns `0::2`, `1::2`, `0::4`, `1::4`, `2::4`, `3::4` or all (`pattern_mode` 1 "
             "to 7), packed at the start of `out`. It copies bits, which is how sort records are split.",
         .params = {writes("out"), reads("src").typed(), integer("pattern_mode").constant().keyword()},
         .dtypes = kWholeBytes,
         .flow = Flow::Rearrange,
         .bind = bind_gathermask,
         .run = run_gathermask}),
    on_vector_pipe(
        {.name = "transpose",
         .summary = "`out[j, i] = src[i, j]`, over the valid shape of `src`. The two keywords are ignored.",
         .params = {writes("out"), reads("src").typed(), integer("axis1").optional().keyword(),
                    integer("axis2").optional().keyword()},
         .dtypes = kWholeBytes - kInt64s,
         .flow = Flow::Rearrange,
         .bind = bind_transpose,
         .run = run_transpose}),
};

const OpFamily kFamily{"tile", "Rearranging", kOps};

}  // namespace
}  // namespace pypto::tiles
