#include "ops/memory/transfer.h"

#include <algorithm>
#include <mutex>

#include "machine/dry_run.h"
#include "machine/launch.h"
#include "numeric/kernels.h"
#include "numeric/streaming.h"
#include "support/address_lock.h"

namespace pypto {
namespace {

using namespace transfer;

constexpr int64_t kAllocatorPadding = 512;
constexpr int64_t kLongestOverread = 2 * kKiB * kKiB;
constexpr DTypeSet kTransferable = kNumbers | kFloat8s | kFloat4s;

// `span` is the side in GM, which it uses so.
void copy_rows(Use use, Byte* to, int64_t to_pitch, const Byte* from, int64_t from_pitch, const Span& span) {
  if (!span.empty())
    streaming_kernels().copy_cached_rows(to, to_pitch, from, from_pitch, span.rows, span.bytes,
                                         use == Use::Reads);
}

void stream_rows(Byte* to, const Byte* from, int64_t pitch, const Span& span) {
  const bool dense = span.pitch == span.bytes && pitch == span.bytes;
  streaming_kernels().copy_rows(to, span.pitch, from, pitch, dense ? 1 : span.rows,
                                span.bytes * (dense ? span.rows : 1));
  streaming_kernels().publish();
}

bool is_streamed(const Exec& x, const Span& span) {
  const int64_t run = span.pitch == span.bytes ? far_mul(span.bytes, span.rows) : span.bytes;
  return run >= kLeastStreamedRun &&
         x.capacity(x.access(Use::Writes, kTensor, span)) >= x.core->launch.least_streamed;
}

void combine_rows(Exec& x, const LaneKernel& combine, const Span& span, const Byte* rows, int64_t pitch) {
  Access access = x.access(Use::Updates, kTensor, span);
  access.is_atomic = true;
  combine_atomically(combine, x.touch(access), span.pitch, rows, pitch, span.rows, span.bytes);
}

// Older kernels count the last axis of a 4-bit tensor in bytes. They call `set_stride`, or fix that axis at
// the host's size, which is half the argument's. Returns the first byte of a transfer.
int64_t start_of_nibbles(const Exec& x, int64_t flat_index) {
  const Tensor& tensor = x.tensor(kTensor);
  const size_t last = x.type(kTensor).shape.size() - 1;
  const Type& parameter = x.core->launch.parameter_of(tensor.start.argument).type;
  const Instr* producer = x.value(kTensor).producer;
  static const std::array kViewMakers{&required_op("make_tensor"), &required_op("tensor_view"),
                                      &required_op("pipeline.slot")};
  const bool is_view = parameter.kind != Kind::Tensor || parameter.dtype != x.dtype(kTensor) ||
                       (producer != nullptr && std::ranges::count(kViewMakers, producer->op) != 0);
  if (is_view) return tensor.has_steps ? flat_index : flat_index >> 1;
  if (tensor.shape[last] != x.core->launch.arguments[tensor.start.argument].shape[last]) return flat_index;
  // The shape counts elements, so only the last offset can be in bytes.
  return far_add(flat_index, tensor.has_steps ? x.integers(kOffsets)[last] : 0) >> 1;
}

void check_atomic(Call& call) {
  constexpr DTypeSet kAtomicTypes = kFloats | (kSignedInts - kInt64s);
  if (call.option<AtomicType>(kAtomic) == AtomicType::AtomicNone ||
      kAtomicTypes.contains(call.dtype(kTensor)))
    return;
  call.builder.remark(Severity::Error, "undefined-operation",
                      {"the device cannot add ", call.dtype(kTensor), " atomically"},
                      {"it can add ", kAtomicTypes});
}

void check_load_hint(Call& call) {
  const Value* hint = call.named("l2_cache_mode");
  if (hint == nullptr || call.type(kTile).space == MemorySpace::Vec) return;
  const auto mode = static_cast<TLoadL2Hint>(hint->integer);
  if (mode <= TLoadL2Hint::NotAllocKeep) return;
  reject(Older::Syntax, Newer::InvalidVal, {"TLoadL2Hint.", mode, " is only for loads into Vec tiles"},
         {"use TLoadL2Hint.NotAllocKeep"});
}

std::vector<int64_t> order_of(Call& call, const Value* given, bool stores) {
  const Type& tile = call.type(kTile);
  const int64_t rank = call.type(kTensor).rank();
  if (rank == 1) {
    if (given != nullptr || (tile.rows() != 1 && tile.cols() != 1)) {
      reject(Older::Syntax, Newer::InvalidShape,
             {"a tensor of rank 1 needs a tile of one row or one column, and no 'order'"});
    }
    return {0, 0};
  }
  // The last axis of a tensor of MX scales holds two neighbouring groups.
  const bool holds_scales = tile.space == MemorySpace::Mat && tile.fractal == 32 && rank >= 3;
  if (given == nullptr)
    return holds_scales ? std::vector{rank - 3, rank - 2} : std::vector{rank - 2, rank - 1};
  std::vector<int64_t> order;
  for (const Value* axis : given->elements) order.push_back(axis->integer);
  const bool sized = order.size() == 2 || (order.size() == 3 && tile.space == MemorySpace::Mat);
  const auto is_legal = [&](int64_t axis) {
    return axis >= 0 && axis < rank && std::ranges::count(order, axis) == 1;
  };
  if (!sized || !std::ranges::all_of(order, is_legal)) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {"'order' must name two different axes of the tensor's ", rank, ", not ", order});
  }
  if (stores && order[0] > order[1]) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {"a store cannot transpose: 'order' must ascend, not be ", order});
  }
  return order;
}

// A convolution's transfers run along the channels and the last axis.
std::vector<int64_t> convolution_order(Call& call, bool in_tiles) {
  const TensorLayout layout = call.type(call.type(kTile).is_matrix() ? kTensor : kTile).layout;
  if (call.has(kOrder) || in_tiles) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {"a transfer in ", layout, " layout takes no 'order', and counts its offsets in elements"},
           {"call pl.load or pl.store with an offset for each axis of the tensor"});
  }
  return {1, call.type(kTensor).rank() - 1};
}

void scale_and_check_offsets(Call& call, const std::vector<int64_t>& order, bool in_tiles) {
  Builder& builder = call.builder;
  const Type& tile = call.type(kTile);
  const Type& tensor = call.type(kTensor);
  Args offsets = call[kOffsets]->elements;
  if (std::ssize(offsets) != tensor.rank()) {
    reject(
        Older::Build, Newer::InvalidShape,
        {call, " needs an offset for each of the tensor's ", tensor.rank(), " axes, not ", offsets.size()});
  }
  const auto scale = [&](int64_t axis, int64_t factor) {
    offsets[axis] = builder.call("scalar.mul", {offsets[axis], builder.integer(factor)});
  };
  if (in_tiles) {
    scale(std::ranges::min(order), tile.rows());
    scale(std::ranges::max(order), tile.cols());
  }
  for (size_t axis = 0; axis < offsets.size(); ++axis) {
    const int64_t size = tensor.shape[axis];
    if (!offsets[axis]->is_constant()) continue;
    if (offsets[axis]->integer < 0 || (size != kDynamic && offsets[axis]->integer >= size)) {
      reject(Older::Syntax, Newer::OutOfRange,
             {"the offset ", offsets[axis]->integer, " is outside axis ", axis, " of ", describe(tensor)});
    }
  }
  call[kOffsets] = builder.tuple(offsets);
}

enum Variant : uint8_t { kInElements, kInTiles };

void bind_transfer(Call& call, bool stores) {
  if (stores) std::swap(call[kTile], call[kTensor]);
  const MemorySpace space = call.type(kTile).space;
  const MemorySpace other = stores ? MemorySpace::Acc : MemorySpace::Mat;
  if (space != MemorySpace::Vec && space != other) {
    reject(Older::Syntax, Newer::InvalidType,
           {call, " needs a Vec or ", other, " tile, not ", describe(*call[kTile])},
           {"data flows GM -> Mat -> Left and Right -> Acc -> GM, or GM -> Vec -> GM"});
  }
  for (const DType dtype : {call.dtype(kTile), call.dtype(kTensor)}) {
    if (kTransferable.contains(dtype)) continue;
    reject(Older::Syntax, Newer::InvalidType, {call, " cannot transfer ", dtype},
           {"it takes ", kTransferable});
  }
  const bool in_tiles = call.op.variant == kInTiles;
  const bool convolves =
      stores ? is_channels_first(call.type(kTensor).layout) : !call.type(kTile).is_matrix();
  const std::vector<int64_t> order =
      convolves ? convolution_order(call, in_tiles) : order_of(call, call[kOrder], stores);
  scale_and_check_offsets(call, order, in_tiles);
  Args axes;
  for (const int64_t axis : order) axes.push_back(call.builder.integer(axis));
  call[kOrder] = call.builder.tuple(axes);
  if (space != MemorySpace::Acc && bits(call.dtype(kTile)) != bits(call.dtype(kTensor))) {
    reject(Older::Build, Newer::InvalidType,
           {call, " copies bits, so the tile's ", call.dtype(kTile), " and the tensor's ",
            call.dtype(kTensor), " must be equally wide"},
           {"transfer in the tensor's dtype and convert with pl.cast"});
  }
  if (stores) check_atomic(call);
  else check_load_hint(call);
  if (convolves) return call.forward(stores ? "store.channels" : "load.convolution", call.args);
  if (space != MemorySpace::Acc && call.type(kTensor).layout == TensorLayout::NZ)
    return call.forward(stores ? "store.nz" : "load.nz", call.args);
  const bool is_vec = space == MemorySpace::Vec;
  call.forward(stores ? (is_vec ? "store.vec" : "store.acc") : (is_vec ? "load.vec" : "load.mat"), call.args);
}

constexpr Param kOrderParam = integers("order").constant().optional().keyword();

constexpr OpDef load_op(std::string_view name, std::string_view summary, std::string_view offsets,
                        Variant variant) {
  return {.name = name,
          .summary = summary,
          .pipe = PipeType::MTE2,
          .params = {writes("dst_tile"), reads("src_tensor", Takes::Tensor), integers(offsets), kOrderParam,
                     kLoadHint},
          .variant = variant,
          .bind = [](Call& call) { bind_transfer(call, false); }};
}

constexpr OpDef store_op(std::string_view name, std::string_view summary, std::string_view offsets,
                         Variant variant) {
  return {.name = name,
          .summary = summary,
          .pipe = PipeType::MTE3,
          .params = {writes("dst_tensor", Takes::Tensor), reads("src_tile"), integers(offsets), kOrderParam,
                     option("atomic", AtomicType::AtomicNone).keyword(),
                     option<ReluPreMode>("relu_pre_mode").optional().keyword(),
                     anything("scale").optional().keyword(), option("phase", STPhase::Unspecified).keyword(),
                     kStoreHint},
          .variant = variant,
          .bind = [](Call& call) { bind_transfer(call, true); }};
}

constexpr OpDef kOps[] = {
    load_op("load",
            "Copies a tile's valid shape from GM into a Vec or Mat tile. `order` names the tensor axes that "
            "its rows and columns run along; a descending one transposes. The tiles of a convolution are "
            "filled from NCHW or NCDHW.",
            "offsets", kInElements),
    load_op("load_tile", "As `load`, with the two tiled offsets counted in tiles.", "tile_offsets", kInTiles),
    store_op("store",
             "Copies the valid shape of a Vec or Acc tile to GM. From Acc it runs on FIX, and can convert, "
             "scale and apply ReLU. In an NCHW or NCDHW tensor its columns are the channels.",
             "offsets", kInElements),
    store_op("store_tile", "As `store`, with the two tiled offsets counted in tiles.", "tile_offsets",
             kInTiles),
};

const OpFamily kFamily{"memory", "Transfers", kOps};

}  // namespace

bool is_column_form(const Type& tile, const Value& order) {
  return tile.cols() == 1 || order.elements.front()->integer > order.elements.back()->integer;
}

Span gm_span(const Exec& x, int64_t runs, int64_t length, bool column_form) {
  const Tensor& tensor = x.tensor(kTensor);
  const DType dtype = x.dtype(kTensor);
  // Wide enough for any offsets.
  __extension__ __int128 index = 0;
  const int64_t* offsets = x.integers(kOffsets);
  for (int64_t axis = x.type(kTensor).rank(); axis-- > 0;)
    index += decltype(index){clamp_far(offsets[axis])} * clamp_far(tensor.stride[axis]);
  const auto first = static_cast<int64_t>(std::clamp<decltype(index)>(index, -kFarAway, kFarAway));
  const size_t outer = column_form ? 1 : 0;
  const int64_t step = tensor.has_steps ? tensor.steps[outer] : tensor.stride[x.integers(kOrder)[outer]];
  const auto bytes = [&](int64_t count) {
    return bits(dtype) == 4 ? packed_bytes(dtype, clamp_far(count)) : far_mul(count, width(dtype));
  };
  return {bits(dtype) == 4 ? start_of_nibbles(x, first) : bytes(first), bytes(length), runs, bytes(step)};
}

Clipped clip_to_storage(Exec& x, Use use, const Span& span) {
  const Access access = x.access(use, kTensor, span);
  if (x.fits(access) || span.pitch < 0) return {span, {}};
  const int64_t start = far_add(access.start, span.offset);
  const int64_t end = far_add(far_add(start, far_mul(span.rows - 1, span.pitch)), span.bytes);
  const int64_t size = x.capacity(access);
  const bool is_none = x.core->launch.arguments[access.owner].storage == nullptr;
  const int64_t reach =
      use == Use::Reads && !is_none ? size + kLongestOverread : round_up(size, kAllocatorPadding);
  if (start < 0 || end > reach) return {span, {}};
  x.warn(Severity::Error, kGmOutOfBounds,
         {"this transfer runs ", end - size, " bytes past the end of ", x.name_of(kTensor),
          "; on the device only the allocator's padding hides that"},
         {"narrow the tile with pl.set_validshape first"});
  Clipped clipped{span, {}};
  const int64_t room = size - start - span.bytes;
  clipped.whole_rows.rows = room < 0 || span.pitch == 0 ? 0 : room / span.pitch + 1;
  const int64_t skipped = clipped.whole_rows.rows * span.pitch;
  clipped.partial_row = {span.offset + skipped, size - start - skipped};
  return clipped;
}

const LaneKernel* combiner(const Exec& x, AtomicType atomic) {
  using enum DType;
  if (atomic == AtomicType::AtomicAdd) return &atomic_sum(x.dtype(kTensor));
  constexpr DType kTypes[] = {Fp32, Fp16, Int16, Int32, Int8, Bf16};
  constexpr std::string_view kFunctions[] = {"add", "max", "min", "add"};
  const uint64_t type = (x.control->word & kAtomicTypeBits) >> 6;
  if (type == 0 || type > std::size(kTypes)) return nullptr;
  return &lane_kernel(kFunctions[(x.control->word >> 9) & 3], kTypes[type - 1]);
}

bool is_atomic(const Exec& x, AtomicType atomic) { return combiner(x, atomic) != nullptr; }

const LaneKernel& atomic_sum(DType dtype) {
  return lane_kernel("add", is_storage_only(dtype) ? DType::UInt8 : dtype);
}

void combine_atomically(const LaneKernel& combine, Byte* to, int64_t to_pitch, const Byte* from,
                        int64_t from_pitch, int64_t rows, int64_t bytes) {
  AddressLock lock;
  for (int64_t row = 0; row < rows && bytes > 0; ++row, to += to_pitch, from += from_pitch) {
    lock.hold(to, bytes);
    combine(to, to, from, nullptr, bytes / width(combine.dtype));
  }
}

void copy_from_gm(Exec& x, const Span& span, Byte* rows, int64_t pitch) {
  const auto [whole, partial] = clip_to_storage(x, Use::Reads, span);
  const Byte* from = x.read(kTensor, whole);
  if (!is_dry(x)) copy_rows(Use::Reads, rows, pitch, from, whole.pitch, whole);
  // L1 is not zeroed where a load claims every byte, so the clipped ones would show an earlier block's.
  for (int64_t row = whole.rows; row < span.rows && x.type(kTile).space == MemorySpace::Mat; ++row)
    std::memset(rows + row * pitch, 0, span.bytes);
  if (!partial.empty())
    copy_rows(Use::Reads, rows + whole.rows * pitch, 0, x.read(kTensor, partial), 0, partial);
}

void copy_to_gm(Exec& x, const Span& span, const Byte* rows, int64_t pitch, AtomicType atomic) {
  const auto [whole, partial] = clip_to_storage(x, Use::Writes, span);
  for (const Span* part : {&whole, &partial}) {
    if (part->empty()) continue;
    const Byte* from = part == &whole ? rows : rows + whole.rows * pitch;
    if (const LaneKernel* combine = combiner(x, atomic)) combine_rows(x, *combine, *part, from, pitch);
    else if (is_dry(x)) x.write(kTensor, *part);
    else if (is_streamed(x, *part)) stream_rows(x.write(kTensor, *part), from, pitch, *part);
    else copy_rows(Use::Writes, x.write(kTensor, *part), part->pitch, from, pitch, *part);
  }
}

}  // namespace pypto
