// Transfers between GM and UB.
#include "ops/memory/layout.h"
#include "ops/memory/tile_type.h"
#include "ops/memory/transfer.h"

namespace pypto {
namespace {

using namespace transfer;

[[noreturn]] void reject_layout(Call& call) {
  reject(Older::Build, Newer::InvalidFormat,
         {call, " cannot use a Vec tile in ", call.type(kTile).layout, " layout with the order ",
          call.constants(kOrder)},
         {"an ascending order needs an ND tile, a descending one a DN tile, and an NZ tile an NZ tensor"});
}

void bind_load(Call& call) {
  const Type& tile = call.type(kTile);
  if (tile.layout != (is_column_form(tile, *call[kOrder]) ? TensorLayout::DN : TensorLayout::ND))
    reject_layout(call);
  if (tile.fixed_valid[1] != kDynamic && tile.fixed_valid[1] < tile.cols()) {
    call.note_portability(
        {"some toolchains load the whole declared width of a tile whose type fixes valid_shape"},
        {"narrow it with pl.set_validshape instead"});
  }
}

void bind_store(Call& call) {
  const Type& tile = call.type(kTile);
  if (call.has(kRelu) || call.has(kScale)) {
    reject(Older::Build, Newer::InvalidArgument,
           {"'relu_pre_mode' and 'scale' apply only to a store from Acc"});
  }
  if (tile.layout != TensorLayout::ND && (tile.layout != TensorLayout::DN || bits(tile.dtype) == 4))
    reject_layout(call);
  if (tile.layout == TensorLayout::DN && tile.cols() != 1)
    call.note_portability({"what the device stores from a DN tile of several columns is not documented"});
}

// Consecutive elements of a line are taken to be consecutive in GM, whatever the tensor's stride.
void check_inner_stride(const Exec& x, bool by_columns, int64_t length) {
  const Tensor& tensor = x.tensor(kTensor);
  const int64_t axis = x.integers(kOrder)[by_columns ? 0 : 1];
  if (length == 1 || tensor.has_steps || tensor.stride[axis] == 1 || tensor.shape[axis] == 1) return;
  x.report(Severity::Warning, "ignored-argument",
           {"axis ", axis, " of ", x.name_of(kTensor), " has the stride ", tensor.stride[axis],
            ", but the device transfers ", by_columns ? "each column" : "each row", " of ", x.name_of(kTile),
            " as consecutive elements"},
           {"'order' names tensor axes, and the inner one must have the stride 1"});
}

struct Geometry {
  Span gm;
  Span ub;
};

Geometry geometry(const Exec& x) {
  const Type& type = x.type(kTile);
  const Tile& tile = x.tile(kTile);
  const bool by_columns = type.layout == TensorLayout::DN;
  const int64_t length = by_columns ? tile.rows : tile.cols;
  const Span gm = gm_span(x, by_columns ? tile.cols : tile.rows, length, by_columns);
  if (!gm.empty() && x.checking()) {
    tiles::check_alignment(x, kTile);
    check_inner_stride(x, by_columns, length);
  }
  return {gm, {0, gm.bytes, gm.rows, packed_bytes(type.dtype, by_columns ? type.rows() : type.cols())}};
}

void pad_last_blocks(Exec& x, const Span& loaded) {
  const Type& type = x.type(kTile);
  const int64_t rest = round_up(loaded.bytes, kBlockBytes) - loaded.bytes;
  if (type.pad == TilePad::null || rest == 0) return;
  const uint64_t padding = pad_bits(type.pad, type.dtype);
  Byte* first = x.write(kTile, {loaded.bytes, rest, loaded.rows, loaded.pitch});
  tile_shuffles().fill({first, DType::UInt8, loaded.rows, rest, loaded.pitch},
                       reinterpret_cast<const Byte*>(&padding), width(type.dtype), 0);
}

void run_load(Exec& x) {
  const auto [gm, ub] = geometry(x);
  if (gm.empty())
    return x.report(Severity::Note, "portability",
                    {"some toolchains refuse a load with an empty valid shape"});
  copy_from_gm(x, gm, x.write(kTile, ub), ub.pitch);
  pad_last_blocks(x, ub);
}

// No stride is taken for 1 here, so each element is a run of its own.
void store_from_columns(Exec& x) {
  const Tile& tile = x.tile(kTile);
  if (tile.rows <= 0 || tile.cols <= 0) return;
  const int64_t size = width(x.dtype(kTile));
  const int64_t pitch = x.type(kTile).rows() * size;
  const Byte* in = x.read(kTile, {0, size, tile.cols, pitch, tile.rows, size});
  const int64_t row_step = gm_span(x, 1, 1, false).pitch;
  Span row = gm_span(x, tile.cols, 1, true);
  for (int64_t i = 0; i < tile.rows; ++i, row.offset = far_add(row.offset, row_step))
    copy_to_gm(x, row, in + i * size, pitch, x.option<AtomicType>(kAtomic));
}

void run_store(Exec& x) {
  if (x.type(kTile).layout == TensorLayout::DN && x.type(kTile).cols() != 1) return store_from_columns(x);
  const auto [gm, ub] = geometry(x);
  if (gm.empty()) return;
  copy_to_gm(x, gm, x.read(kTile, ub), ub.pitch, x.option<AtomicType>(kAtomic));
}

constexpr OpDef kOps[] = {
    {.name = "load.vec",
     .domain = Domain::Vector,
     .pipe = PipeType::MTE2,
     .params = kLoadParams,
     .traits = Trait::Internal,
     .flow = Flow::Copy,
     .bind = bind_load,
     .run = run_load},
    {.name = "store.vec",
     .domain = Domain::Vector,
     .pipe = PipeType::MTE3,
     .params = kStoreParams,
     .traits = Trait::Internal,
     .flow = Flow::Copy,
     .bind = bind_store,
     .run = run_store},
};

const OpFamily kFamily{"memory", "Transfers", kOps};

}  // namespace
}  // namespace pypto
