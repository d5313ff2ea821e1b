// From the accumulator to GM.
#include "machine/dry_run.h"
#include "ops/cube/fixpipe.h"
#include "ops/cube/nz_tensors.h"
#include "ops/memory/transfer.h"

namespace pypto::cube {
namespace {

using namespace transfer;

constexpr DrainArgs kArgs{kTile, kTensor, kRelu, kScale, kPhase};
constexpr int64_t kMaxRows = 8192;
constexpr int64_t kMaxCols = 4095;

void bind_result(Call& call) {
  if (!call.has(kScale) && call.dtype(kTile) == DType::Int32 && kHalves.contains(call.dtype(kTensor)))
    call[kScale] = call.builder.real(1);
  bind_conversion(call, kArgs);
  const Type& acc = call.type(kTile);
  if (acc.rows() > kMaxRows || acc.cols() > kMaxCols) {
    reject(Older::Build, Newer::InvalidShape,
           {"an Acc tile is stored with at most ", kMaxRows, " rows and ", kMaxCols, " columns, not ",
            acc.shape});
  }
}

void bind_store(Call& call) {
  bind_scale(call, kArgs);
  const bool adds = call.option<AtomicType>(kAtomic) == AtomicType::AtomicAdd;
  if (call.has(kScale) && call[kScale]->is(Kind::Tile)) {
    if (call.has(kRelu) || call.option<STPhase>(kPhase) != STPhase::Unspecified) {
      reject(Older::Syntax, Newer::InvalidArgument,
             {call, " takes neither 'relu_pre_mode' nor 'phase' when 'scale' is a Scaling tile"});
    }
    if (adds) {
      call.builder.remark(Severity::Warning, "portability",
                          {"older toolchains ignore 'atomic' when 'scale' is a Scaling tile, and overwrite"});
    }
  }
  if (call.type(kTensor).layout == TensorLayout::NZ) check_nz_transfer(call);
  bind_result(call);
  if (adds) call.require_dtype(call.dtype(kTensor), kNumbers);
  unlock_if_phased(call, kTile, kPhase);
}

// `fill(out, pitch)` writes the runs of `span`, in place unless they are combined or clipped.
template <class Fill>
void write_runs(Exec& x, const Span& span, const Fill& fill) {
  const auto atomic = x.option<AtomicType>(kAtomic);
  const bool is_direct = !is_atomic(x, atomic) && x.fits(x.access(Use::Writes, kTensor, span));
  Byte* out = is_direct ? x.write(kTensor, span) : staging(Stage::Second, span.rows * span.bytes);
  const int64_t pitch = is_direct ? span.pitch : span.bytes;
  if (!is_dry(x)) fill(out, pitch);
  if (!is_direct) copy_to_gm(x, span, out, pitch, atomic);
}

void store_region(Exec& x, const AccRegion& region, bool as_strips) {
  const Converted values(x, kArgs, region);
  write_runs(x, as_strips ? nz_span(x) : gm_span(x, region.rows, region.cols, false),
             [&](Byte* out, int64_t pitch) {
               if (as_strips) values.to_strips(out, {kBlockBytes, pitch});
               else values.to_rows(out, pitch);
             });
}

void run_store(Exec& x) {
  const StripSize size = valid(x, kTile);
  const bool as_strips = x.type(kTensor).layout == TensorLayout::NZ;
  const int64_t cols = as_strips ? round_up(size.depth, block_elements(x.dtype(kTensor))) : size.depth;
  const AccRegion region{size.lines, cols, stored_pitch(x, kTile)};
  drain(x, kArgs, region, [&] { store_region(x, region, as_strips); });
}

void bind_channels(Call& call) {
  const Type& tensor = call.type(kTensor);
  if (call.type(kTile).space != MemorySpace::Acc) {
    reject(Older::Syntax, Newer::InvalidFormat,
           {"only an Acc tile is stored to a tensor in ", tensor.layout, " layout, not ",
            describe(*call[kTile])},
           {"leave the layout out of the tensor's annotation; its bytes are the same"});
  }
  if (tensor.rank() != (tensor.layout == TensorLayout::NCHW ? 4 : 5))
    reject(Older::Syntax, Newer::InvalidShape,
           {describe(tensor), " does not have the axes of ", tensor.layout});
  if (call.has(kScale) || call.has(kRelu) || call.option<STPhase>(kPhase) != STPhase::Unspecified ||
      call.option<AtomicType>(kAtomic) != AtomicType::AtomicNone || call.named("l2_cache_mode") != nullptr) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {"a store in ", tensor.layout,
            " layout takes none of 'scale', 'relu_pre_mode', 'phase', 'atomic' and 'l2_cache_mode'"});
  }
  call.require_side(Side::Cube);
  bind_result(call);
}

// Each column is a run of positions in one channel.
void run_channels(Exec& x) {
  const StripSize size = valid(x, kTile);
  if (size.empty()) return;
  const Converted values(x, kArgs, {size.lines, size.depth, stored_pitch(x, kTile)});
  write_runs(x, gm_span(x, size.depth, size.lines, false),
             [&](Byte* out, int64_t pitch) { values.to_columns(out, pitch); });
}

constexpr OpDef kOps[] = {
    {.name = "store.channels",
     .pipe = PipeType::FIX,
     .params = kStoreParams,
     .traits = Trait::Internal,
     .flow = Flow::Mixing,
     .bind = bind_channels,
     .run = run_channels},
    {.name = "store.acc",
     .domain = Domain::Cube,
     .pipe = PipeType::FIX,
     .params = kStoreParams,
     .traits = Trait::Internal,
     .flow = Flow::Mixing,
     .bind = bind_store,
     .run = run_store},
    {.name = "store_fp",
     .summary = "An older spelling of `store` with a Scaling tile as `scale`.",
     .domain = Domain::Cube,
     .pipe = PipeType::FIX,
     .params = {writes("dst_tensor", Takes::Tensor), reads("src_tile"), reads("scaling_tile"),
                integers("offsets")},
     .traits = Trait::Unlisted,
     .bind =
         [](Call& call) {
           call.forward("store", {call[0], call[1], call[3], nullptr, nullptr, nullptr, call[2]});
         }},
};

const OpFamily kFamily{"cube", "Out of the accumulator", kOps};

}  // namespace
}  // namespace pypto::cube
