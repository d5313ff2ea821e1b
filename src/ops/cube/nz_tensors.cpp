#include "ops/cube/nz_tensors.h"

#include "machine/core.h"
#include "ops/memory/transfer.h"

namespace pypto::cube {
namespace {

using namespace transfer;

void bind_copy(Call& call) {
  const Type& tile = call.type(kTile);
  if (tile.layout != TensorLayout::NZ || call.type(kTensor).layout != TensorLayout::NZ) {
    reject(Older::Build, Newer::InvalidFormat,
           {call, " cannot convert between the tile's layout ", tile.layout, " and the tensor's ",
            call.type(kTensor).layout},
           {"a tensor declared pl.NZ goes with an NZ tile; between ND and NZ in UB use pl.move"});
  }
  check_nz_transfer(call);
  if (call.has(kRelu) || call.has(kScale))
    reject(Older::Build, Newer::InvalidArgument,
           {"'relu_pre_mode' and 'scale' apply only to a store from Acc"});
  call.require_side(tile.space == MemorySpace::Mat ? Side::Cube : Side::Vector);
}

Strips tile_strips(const Exec& x) {
  const StripSize size = valid(x, kTile);
  return {size.lines, ceil_div(size.depth, block_elements(x.dtype(kTile))), declared(x.type(kTile)).lines};
}

void run_load(Exec& x) {
  if (valid(x, kTile).empty()) return;
  const Strips strips = tile_strips(x);
  Byte* bytes = touch_strips(x, Use::Writes, kTile, strips, x.core->subblock);
  copy_from_gm(x, nz_span(x), bytes, strips.pitches().strip);
}

void run_store(Exec& x) {
  if (valid(x, kTile).empty()) return;
  const Strips strips = tile_strips(x);
  const Byte* bytes = touch_strips(x, Use::Reads, kTile, strips, x.core->subblock);
  copy_to_gm(x, nz_span(x), bytes, strips.pitches().strip, x.option<AtomicType>(kAtomic));
}

constexpr OpDef kOps[] = {
    {.name = "load.nz",
     .pipe = PipeType::MTE2,
     .params = kLoadParams,
     .traits = Trait::Internal,
     .flow = Flow::Copy,
     .bind = bind_copy,
     .run = run_load},
    {.name = "store.nz",
     .pipe = PipeType::MTE3,
     .params = kStoreParams,
     .traits = Trait::Internal,
     .flow = Flow::Copy,
     .bind = bind_copy,
     .run = run_store},
};

const OpFamily kFamily{"cube", "NZ tensors", kOps};

}  // namespace

void check_nz_transfer(Call& call) {
  const int64_t rank = call.type(kTensor).rank();
  if (call.constants(kOrder) != std::vector{rank - 2, rank - 1}) {
    reject(Older::Syntax, Newer::InvalidFormat,
           {"an NZ tensor is transferred along its last two axes, ascending, not along ",
            call.constants(kOrder)});
  }
  const int64_t strip = block_elements(call.dtype(kTensor));
  const Value& column = *call[kOffsets]->elements.back();
  if (column.is_constant() && column.integer % strip != 0) {
    reject(Older::Syntax, Newer::InvalidVal,
           {"the last offset into an NZ tensor of ", call.dtype(kTensor), " must be a multiple of ", strip,
            ", not ", column.integer});
  }
  const Type& tile = call.type(kTile);
  if (tile.rows() % kBoxLines != 0 || tile.cols() % strip != 0) {
    reject(Older::Build, Newer::InvalidShape,
           {describe(tile), " is not made of the NZ tensor's boxes of ", kBoxLines, " x ", strip});
  }
}

Span nz_span(const Exec& x) {
  const Tensor& tensor = x.tensor(kTensor);
  const int64_t* offsets = x.integers(kOffsets);
  const int64_t rows_axis = x.type(kTensor).rank() - 2;
  const int64_t strip = block_elements(x.dtype(kTensor));
  const int64_t pitch = whole_boxes(clamp_far(tensor.shape[rows_axis]));
  int64_t batch = 0;
  for (int64_t axis = 0; axis < rows_axis; ++axis)
    batch = far_add(far_mul(batch, tensor.shape[axis]), offsets[axis]);
  const int64_t first_strip = far_add(far_mul(batch, ceil_div(clamp_far(tensor.shape[rows_axis + 1]), strip)),
                                      rounded_offset(x, offsets[rows_axis + 1], strip) / strip);
  const StripSize size = valid(x, kTile);
  return {far_mul(far_add(far_mul(first_strip, pitch), offsets[rows_axis]), kBlockBytes),
          size.lines * kBlockBytes, ceil_div(size.depth, strip), far_mul(pitch, kBlockBytes)};
}

}  // namespace pypto::cube
