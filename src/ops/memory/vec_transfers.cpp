// Transfers between GM and UB.
#include "ops/memory/tile_type.h"
#include "ops/memory/transfer.h"

namespace pypto {
namespace {

using namespace transfer;

void check_layouts(Call& call) {
  const Type& tile = call.type(kTile);
  if (tile.layout == (is_column_form(tile, *call[kOrder]) ? TensorLayout::DN : TensorLayout::ND)) return;
  reject(Older::Build, Newer::InvalidFormat,
         {call, " cannot use a Vec tile in ", tile.layout, " layout with the order ", call.constants(kOrder)},
         {"an ascending order needs an ND tile, and a descending one a DN tile"});
}

void bind_store(Call& call) {
  if (call.has(kRelu) || call.has(kScale)) {
    reject(Older::Build, Newer::InvalidArgument,
           {"'relu_pre_mode' and 'scale' apply only to a store from Acc"});
  }
  check_layouts(call);
}

struct Geometry {
  Span gm;
  Span ub;
};

Geometry geometry(const Exec& x) {
  const Type& type = x.type(kTile);
  const Tile& tile = x.tile(kTile);
  if (tile.address % kBlockBytes != 0) {
    x.fault(
        "misaligned",
        {x.name_of(kTile), " starts at byte ", tile.address, " of UB, but a transfer needs a multiple of 32"},
        {"start the slice on a 32-byte boundary"});
  }
  const bool by_columns = type.layout == TensorLayout::DN;
  const Span gm =
      gm_span(x, by_columns ? tile.cols : tile.rows, by_columns ? tile.rows : tile.cols, by_columns);
  return {gm, {0, gm.bytes, gm.rows, packed_bytes(type.dtype, by_columns ? type.rows() : type.cols())}};
}

void pad_last_blocks(Exec& x, const Span& loaded) {
  const Type& type = x.type(kTile);
  const int64_t rest = round_up(loaded.bytes, kBlockBytes) - loaded.bytes;
  if (type.pad == TilePad::null || rest == 0) return;
  const uint64_t padding = pad_bits(type.pad, type.dtype);
  Byte* first = x.write(kTile, {loaded.bytes, rest, loaded.rows, loaded.pitch});
  for (int64_t row = 0; row < loaded.rows; ++row) {
    for (int64_t at = 0; at < rest; at += width(type.dtype))
      std::memcpy(first + row * loaded.pitch + at, &padding, width(type.dtype));
  }
}

void run_load(Exec& x) {
  const auto [gm, ub] = geometry(x);
  if (gm.empty()) return;
  copy_from_gm(x, gm, x.write(kTile, ub), ub.pitch);
  pad_last_blocks(x, ub);
}

void run_store(Exec& x) {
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
     .bind = check_layouts,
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
