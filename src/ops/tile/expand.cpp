// Element-wise operations in which one source has a value for each row or for each column.
#include "ops/tile/dtypes.h"
#include "ops/tile/formula.h"

namespace pypto::tiles {
namespace {

enum : uint8_t { kOut, kSource, kVector };
enum Variant : uint8_t { kPlain, kThenExp };

void bind_expand(Call& call) {
  const bool by_row = call.op.flow == Flow::RowExpand;
  require_data(call, kOut);
  require_rows(call, kSource);
  if (by_row) require_vec(call, kVector);
  else require_rows(call, kVector);
  call.require_same_dtype(kOut, kSource);
  call.require_same_dtype(kOut, kVector);
  Formula formula;
  formula.input(call, kSource);
  formula.input(call, kVector, by_row ? row_spread(call.type(kVector)) : Spread::ColumnValue);
  formula.may_swap = by_row;
  formula.inputs[0].swapped = row_spread(call.type(kSource));
  formula.inputs[1].swapped = Spread::Element;
  const Formula::Term result = formula.apply(call.op.lanes, call.dtype(kOut), {0, 1});
  if (call.op.variant == kThenExp) formula.apply(kExp, call.dtype(kOut), {result});
  formula.attach(call);
}

void bind_repeat(Call& call) {
  require_data(call, kOut);
  require_vec(call, kSource);
  call.require_same_dtype(kOut, kSource);
}

void run_repeat(Exec& x) {
  const Extent extent = valid_shape(x, kOut);
  if (extent.empty()) return;
  const bool by_row = x.op().flow == Flow::RowExpand;
  TileView in =
      by_row && x.type(kSource).layout != TensorLayout::ND
          ? column_of(x, Use::Reads, kSource, extent.rows)
          : rows_of(x, Use::Reads, kSource, by_row ? Extent{extent.rows, 1} : Extent{1, extent.cols});
  const TileView out = rows_of(x, Use::Writes, kOut, extent);
  Snapshot snapshot;
  if (in.data != out.data || in.pitch != out.pitch) snapshot.guard(x, kSource, in, out);
  if (by_row) tile_shuffles().fill(out, in.data, width(in.dtype), in.pitch);
  else copy_view(out, {in.data, in.dtype, out.rows, out.cols, 0});
}

struct Form {
  std::string_view name;
  std::string_view summary;
};

struct Expansion {
  Form by_dim;
  Form by_row;
  Form by_column;
  std::string_view lanes;
  DTypeSet dtypes;
  Variant variant = kPlain;
};

constexpr DTypeSet kExpandable = kNumbers - kInt64s;

constexpr Expansion kExpansions[] = {
    {{"expand_add",
      "`out = src + v`. With `dim=0`, `v` is the row's element of the column vector `scalar`; with `dim=1`, "
      "the column's element of its first row."},
     {"row_expand_add", "`out[i, j] = src[i, j] + scalar[i, 0]`."},
     {"col_expand_add", "`out[i, j] = src[i, j] + scalar[0, j]`."},
     "add",
     kExpandable},
    {{"expand_sub", "`out = src - v`, with `v` as in `expand_add`."},
     {"row_expand_sub", "`out[i, j] = src[i, j] - scalar[i, 0]`."},
     {"col_expand_sub", "`out[i, j] = src[i, j] - scalar[0, j]`."},
     "sub",
     kExpandable},
    {{"expand_mul", "`out = src * v`, with `v` as in `expand_add`."},
     {"row_expand_mul", "`out[i, j] = src[i, j] * scalar[i, 0]`."},
     {"col_expand_mul", "`out[i, j] = src[i, j] * scalar[0, j]`."},
     "mul",
     kMultipliable - kInt64s},
    {{"expand_div", "`out = src / v`, with `v` as in `expand_add`."},
     {"row_expand_div", "`out[i, j] = src[i, j] / scalar[i, 0]`."},
     {"col_expand_div", "`out[i, j] = src[i, j] / scalar[0, j]`."},
     kDivide,
     kDivisible - kInt64s},
    {{"expand_max", "`out = max(src, v)`, with `v` as in `expand_add`."},
     {"row_expand_max", "`out[i, j] = max(src[i, j], scalar[i, 0])`."},
     {"col_expand_max", "`out[i, j] = max(src[i, j], scalar[0, j])`."},
     "max",
     kExpandable},
    {{"expand_min", "`out = min(src, v)`, with `v` as in `expand_add`."},
     {"row_expand_min", "`out[i, j] = min(src[i, j], scalar[i, 0])`."},
     {"col_expand_min", "`out[i, j] = min(src[i, j], scalar[0, j])`."},
     "min",
     kExpandable},
    {{"expand_expdif", "`out = exp(src - v)`, with `v` as in `expand_add`. The difference is rounded first."},
     {"row_expand_expdif", "`out[i, j] = exp(src[i, j] - scalar[i, 0])`. The difference is rounded first."},
     {"col_expand_expdif", "`out[i, j] = exp(src[i, j] - scalar[0, j])`. The difference is rounded first."},
     "sub",
     kFp16Fp32,
     kThenExp},
};

constexpr OpDef along(Flow flow, const Expansion& expansion) {
  const Form& form = flow == Flow::RowExpand ? expansion.by_row : expansion.by_column;
  return on_vector_pipe({.name = form.name,
                         .summary = form.summary,
                         .params = {writes("out").typed(), reads("src"), reads("scalar")},
                         .dtypes = expansion.dtypes,
                         .traits = Trait::Unlisted,
                         .flow = flow,
                         .lanes = expansion.lanes,
                         .variant = expansion.variant,
                         .bind = bind_expand,
                         .run = run_formula});
}

constexpr OpDef repeat(std::string_view name, std::string_view summary, Flow flow) {
  return on_vector_pipe({.name = name,
                         .summary = summary,
                         .params = {writes("out").typed(), reads("src")},
                         .dtypes = kNumbers,
                         .traits = Trait::Unlisted,
                         .flow = flow,
                         .bind = bind_repeat,
                         .run = run_repeat});
}

constexpr auto kOps = [] {
  std::array<OpDef, 3 * std::size(kExpansions) + 2> ops;
  auto* next = ops.begin();
  for (const Expansion& expansion : kExpansions) {
    *next++ =
        on_vector_pipe({.name = expansion.by_dim.name,
                        .summary = expansion.by_dim.summary,
                        .params = {writes("out").typed(), reads("src"), reads("scalar"), kDim.defaults(0)},
                        .dtypes = expansion.dtypes,
                        .bind = [](Call& call) { forward_by_dim(call, call.op.name); }});
    *next++ = along(Flow::RowExpand, expansion);
    *next++ = along(Flow::ColumnExpand, expansion);
  }
  *next++ = repeat("row_expand", "`out[i, j] = src[i, 0]`.", Flow::RowExpand);
  *next++ = repeat("col_expand", "`out[i, j] = src[0, j]`.", Flow::ColumnExpand);
  return ops;
}();

const OpFamily kFamily{"tile", "Broadcasting", kOps};

}  // namespace
}  // namespace pypto::tiles
