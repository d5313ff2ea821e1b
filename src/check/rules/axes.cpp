#include "check/rules/axes.h"

#include "numeric/blocks.h"
#include "ops/memory/tile_type.h"
#include "ops/memory/transfer.h"

namespace pypto::check {
namespace {

using transfer::kOffsets;
using transfer::kOrder;
using transfer::kTensor;
using transfer::kTile;

// The loads of a convolution fill in what the tensor lacks, so they are left out.
bool is_transfer(const Exec& x, const Access& access) {
  return access.arg == kTensor && x.has(kOrder) && x.value(kOrder).is(Kind::Integers) &&
         x.value(kTile).is(Kind::Tile) && x.type(kTile).is_matrix();
}

// Older kernels count the last axis of a 4-bit tensor in bytes, and newer ones in elements.
int64_t counted_axes(const Exec& x) { return x.type(kTensor).rank() - (bits(x.dtype(kTensor)) == 4 ? 1 : 0); }

std::optional<int64_t> axis_outside(const Exec& x) {
  for (int64_t axis = 0; axis < counted_axes(x); ++axis) {
    const int64_t offset = x.integers(kOffsets)[axis];
    if (offset < 0 || offset >= x.tensor(kTensor).shape[axis]) return axis;
  }
  return std::nullopt;
}

// An NZ tensor is stored in whole boxes.
int64_t size_of(const Exec& x, int64_t axis) {
  const Type& type = x.type(kTensor);
  const int64_t size = clamp_far(x.tensor(kTensor).shape[axis]);
  if (type.layout != TensorLayout::NZ || axis < type.rank() - 2) return size;
  return round_up(size, axis == type.rank() - 2 ? kBoxLines : block_elements(type.dtype));
}

// The axis along which a transfer's elements are consecutive in GM, and the one along which those runs
// repeat.
struct Runs {
  int64_t inner = 0;
  int64_t length = 1;
  int64_t outer = 0;
  int64_t count = 1;
};

Runs runs_of(const Exec& x) {
  const Tensor& tensor = x.tensor(kTensor);
  const Tile& tile = x.tile(kTile);
  const int64_t* order = x.integers(kOrder);
  const int64_t axes = x.type(kOrder).count;
  Runs runs{order[axes - 1], tile.cols, order[0], tile.rows};
  if (is_column_form(x.type(kTile), x.value(kOrder)))
    runs = {runs.outer, runs.count, runs.inner, runs.length};
  if (axes == 3) runs.count = ceil_div(runs.count, std::max<int64_t>(tensor.shape[order[1]], 1));
  // A single run may go through a vector that is declared the other way round: a row from [n, 1].
  if (runs.count != 1 || tensor.shape[runs.inner] != 1) return runs;
  for (int64_t axis = 0; axis < x.type(kTensor).rank(); ++axis) {
    if (tensor.shape[axis] > 1 && tensor.stride[axis] == 1) runs.inner = axis;
  }
  return runs;
}

// Whether the tile's valid shape says how far it goes along the axes.
bool has_plain_runs(const Exec& x) {
  const TensorLayout layout = x.type(kTile).layout;
  return !x.tensor(kTensor).has_steps && layout != TensorLayout::ZZ && layout != TensorLayout::NN &&
         !is_channels_first(x.type(kTensor).layout);
}

// That has a finding of its own.
bool leaves_argument(const Context& context, const Exec& x, const Access& access) {
  if (!has_plain_runs(x) || x.type(kTensor).layout != TensorLayout::ND || bits(x.dtype(kTensor)) < 8)
    return false;
  const Tensor& tensor = x.tensor(kTensor);
  const Runs runs = runs_of(x);
  int64_t first = 0;
  for (int64_t axis = 0; axis < x.type(kTensor).rank(); ++axis)
    first = far_add(first, far_mul(x.integers(kOffsets)[axis], tensor.stride[axis]));
  const int64_t end =
      far_add(far_add(first, far_mul(runs.count - 1, tensor.stride[runs.outer])), runs.length);
  const auto address = [&](int64_t element) {
    return far_add(access.start + context.gm.view(access.owner).shift,
                   far_mul(element, width(x.dtype(kTensor))));
  };
  return !context.gm.extent(access.owner).contains({address(first), address(end)});
}

}  // namespace

std::optional<Overrun> find_overrun(const Context& context, const Exec& x, const Access& access) {
  if (!is_transfer(x, access) || !has_plain_runs(x) || axis_outside(x)) return std::nullopt;
  const Tensor& tensor = x.tensor(kTensor);
  const int64_t* offsets = x.integers(kOffsets);
  const Runs runs = runs_of(x);
  const bool is_boxed = x.type(kTensor).layout == TensorLayout::NZ;
  const int64_t length = size_of(x, runs.inner) - offsets[runs.inner];
  const int64_t count = size_of(x, runs.outer) - offsets[runs.outer];
  // An inner axis with another stride has a finding of its own, and an outer one with none only repeats.
  const bool is_long = runs.length > length && tensor.stride[runs.inner] == 1 && runs.inner < counted_axes(x);
  const bool is_tall = runs.count > count && tensor.stride[runs.outer] != 0;
  if ((!is_long && !is_tall) || leaves_argument(context, x, access)) return std::nullopt;

  Overrun overrun{is_long ? runs.inner : runs.outer, 0, access.span.rows, access.span.bytes};
  overrun.last = offsets[overrun.axis] + (is_long ? runs.length : runs.count) - 1;
  if (is_boxed) {
    if (is_long) overrun.rows = ceil_div(length, block_elements(x.dtype(kTensor)));
    if (is_tall) overrun.bytes = count * kBlockBytes;
  } else {
    if (is_long) overrun.bytes = length * width(x.dtype(kTensor));
    if (is_tall && x.type(kOrder).count == 2) overrun.rows = count;
  }
  overrun.rows = std::min(overrun.rows, access.span.rows);
  return overrun;
}

void check_axes(const Context& context, const Exec& x, const Access& access) {
  if (!is_transfer(x, access)) return;
  const Tensor& tensor = x.tensor(kTensor);
  if (const std::optional<int64_t> axis = axis_outside(x)) {
    if (leaves_argument(context, x, access)) return;
    return x.report(
        Severity::Error, "out-of-bounds",
        {"the offset ", x.integers(kOffsets)[*axis], " is outside axis ", *axis, " of ", x.name_of(kTensor),
         ", which has ", tensor.shape[*axis], ", and so names other elements"},
        {"check the offsets and their order; for a flat one, make a flat view with pl.make_tensor"});
  }
  // Kernels load what they never use. Whether this one does shows where the data goes.
  const Severity severity = access.use == Use::Reads ? Severity::Note : Severity::Warning;
  if (!context.findings.wants(severity)) return;
  const std::optional<Overrun> overrun = find_overrun(context, x, access);
  if (!overrun) return;
  x.report(severity, "out-of-bounds",
           {"this transfer runs to index ", overrun->last, " of axis ", overrun->axis, " of ",
            x.name_of(kTensor), ", which has ", tensor.shape[overrun->axis], ", and so into ",
            overrun->axis == x.type(kTensor).rank() - 1 ? "the next row" : "the rows that follow"},
           {"for a tail, narrow the tile with pl.set_validshape first"});
}

}  // namespace pypto::check
