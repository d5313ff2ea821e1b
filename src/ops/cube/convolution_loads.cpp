// From NCHW and NCDHW tensors into the tiles of a convolution.
#include "numeric/tile_kernels.h"
#include "ops/cube/convolution.h"
#include "ops/memory/transfer.h"

namespace pypto::cube {
namespace {

using namespace transfer;
using enum TensorLayout;

constexpr size_t kChannelAxis = 1;
constexpr size_t kDepthAxis = 2;

// The tensor from the load's offsets on.
class Source {
 public:
  explicit Source(Exec& x)
      : x_(x), rank_(x.type(kTensor).shape.size()), start_(gm_span(x, 0, 0, false).offset) {}

  // Indices that an axis still has, up to `most`.
  int64_t remaining(size_t axis, int64_t most) const {
    const int64_t offset = clamp_far(x_.integers(kOffsets)[axis]);
    return std::clamp<int64_t>(far_add(x_.tensor(kTensor).shape[axis], -offset), 0, most);
  }

  // A row for each channel, which holds its `rows` x `cols` window, `image` and `slice` steps further on.
  TileView planes(int64_t image, int64_t slice, int64_t channels, int64_t rows, int64_t cols) const {
    const DType dtype = x_.dtype(kTensor);
    const int64_t start =
        far_add(start_, far_add(far_mul(image, pitch(0)), far_mul(slice, pitch(kDepthAxis))));
    const Span window{start, cols * width(dtype), rows, pitch(rank_ - 2), channels, pitch(kChannelAxis)};
    const int64_t bytes = rows * window.bytes;
    Span whole{start, bytes, channels, window.plane_pitch};
    if (whole.pitch == bytes) whole = {start, channels * bytes};
    if ((rows == 1 || window.pitch == window.bytes) && x_.fits(x_.access(Use::Reads, kTensor, whole)))
      return {x_.touch(x_.access(Use::Reads, kTensor, whole)), dtype, channels, rows * cols,
              window.plane_pitch};
    Byte* copy = staging(Stage::First, channels * bytes);
    for (int64_t channel = 0; channel < channels; ++channel) {
      copy_from_gm(x_,
                   {far_add(start, far_mul(channel, window.plane_pitch)), window.bytes, rows, window.pitch},
                   copy + channel * bytes, window.bytes);
    }
    return {copy, dtype, channels, rows * cols, bytes};
  }

 private:
  int64_t pitch(size_t axis) const {
    return far_mul(x_.tensor(kTensor).stride[axis], width(x_.dtype(kTensor)));
  }

  Exec& x_;
  size_t rank_;
  int64_t start_;
};

// Position `p` of each block of channels becomes a block at `p * to.line`. Channels that `in` lacks are
// zeros.
void interleave_channels(Byte* out, Pitches to, const TileView& in, int64_t blocks) {
  const int64_t side = block_elements(in.dtype);
  for (int64_t block = 0; block < blocks; ++block, out += to.strip) {
    const int64_t channels = std::min(side, in.rows - block * side);
    for (int64_t at = 0; channels < side && at < in.cols; ++at)
      std::memset(out + at * to.line, 0, kBlockBytes);
    if (channels <= 0) continue;
    tile_shuffles().transpose({out, in.dtype, in.cols, channels, to.line},
                              {in.at(block * side), in.dtype, channels, in.cols, in.pitch});
  }
}

void load_feature_map(Exec& x) {
  const FeatureMap map(x, kTile);
  if (map.empty()) return;
  const int64_t slice_bytes = far_mul(map.blocks, map.plane_bytes());
  Byte* out = x.write(kTile, {0, far_mul(map.images * map.depth, slice_bytes)});
  const Source source(x);
  const int64_t channels = source.remaining(kChannelAxis, map.blocks * block_elements(x.dtype(kTile)));
  for (int64_t i = 0; i < map.images * map.depth; ++i) {
    interleave_channels(out + i * slice_bytes, {kBlockBytes, map.plane_bytes()},
                        source.planes(i / map.depth, i % map.depth, channels, map.height, map.width),
                        map.blocks);
  }
}

void load_filter(Exec& x) {
  const int64_t rank = x.type(kTensor).rank();
  const StripSize kernel(x.tensor(kTensor).shape[rank - 2], x.tensor(kTensor).shape[rank - 1]);
  Strips strips = filter_strips(x, kTile);
  if (kernel.empty() || strips.bytes() == 0) return;
  const int64_t taps = kernel.lines * kernel.depth;
  if (strips.count % taps != 0) {
    x.warn(Severity::Error, "undefined-operation",
           {x.name_of(kTile), " has room for ", strips.count, " taps, which is no multiple of the ",
            kernel.lines, " x ", kernel.depth, " of ", x.name_of(kTensor)},
           {"its first valid size is C1 * Kh * Kw"});
  }
  const Source source(x);
  const int64_t blocks = strips.count / taps;
  const int64_t channels = source.remaining(kChannelAxis, blocks * block_elements(x.dtype(kTile)));
  strips.count = blocks * taps;
  strips.lines = source.remaining(0, strips.lines);
  if (strips.bytes() == 0) return;
  Byte* out = touch_strips(x, Use::Writes, kTile, strips);
  // Strips are usually a power of two apart and compete for one set of the cache, so they get a box at a
  // time.
  const int64_t bytes = strips.count * kBlockBytes;
  Byte* lines = staging(Stage::Second, std::min(kBoxLines, strips.lines) * bytes);
  for (int64_t first = 0; first < strips.lines; first += kBoxLines) {
    const int64_t count = std::min(kBoxLines, strips.lines - first);
    for (int64_t line = 0; line < count; ++line) {
      interleave_channels(lines + line * bytes, {kBlockBytes, taps * kBlockBytes},
                          source.planes(first + line, 0, channels, kernel.lines, kernel.depth), blocks);
    }
    block_kernels().copy(out + first * kBlockBytes, strips.pitches(), lines, {bytes, kBlockBytes}, count,
                         bytes, kBlockBytes);
  }
}

void run_load(Exec& x) {
  if (is_filter(x.type(kTile).layout)) load_filter(x);
  else load_feature_map(x);
}

void bind_load(Call& call) {
  const Type& tile = call.type(kTile);
  const Type& tensor = call.type(kTensor);
  const TensorLayout wanted = tile.layout == NC1HWC0 || tile.layout == FRACTAL_Z ? NCHW : NCDHW;
  const int64_t rank = wanted == NCHW ? 4 : 5;
  if (tensor.layout != ND && tensor.layout != wanted) {
    reject(Older::Syntax, Newer::InvalidFormat,
           {"a tile in ", tile.layout, " layout is loaded from a tensor in ", wanted, ", not in ",
            tensor.layout});
  }
  if (tensor.rank() != rank) {
    reject(Older::Syntax, Newer::InvalidShape,
           {"a tile in ", tile.layout, " layout is loaded from a tensor of ", rank, " axes, not from ",
            describe(tensor)});
  }
  if (tile.dtype != tensor.dtype) {
    reject(Older::Syntax, Newer::InvalidType,
           {call, " needs one dtype, but the tile holds ", tile.dtype, " and the tensor ", tensor.dtype});
  }
  if (!is_filter(tile.layout)) return;
  Args offsets = call[kOffsets]->elements;
  for (Value*& offset : std::span(offsets).last(2)) {
    if (offset->is_constant() && offset->integer != 0)
      reject(Older::Syntax, Newer::InvalidVal,
             {"weights are loaded in whole planes, so the last two offsets must be 0"});
    offset = call.builder.integer(0);
  }
  call[kOffsets] = call.builder.tuple(offsets);
}

constexpr OpDef kOps[] = {
    {.name = "load.convolution",
     .domain = Domain::Cube,
     .pipe = PipeType::MTE2,
     .params = kLoadParams,
     .traits = Trait::Internal,
     .flow = Flow::Rearrange,
     .bind = bind_load,
     .run = run_load},
};

const OpFamily kFamily{"cube", "Into L1", kOps};

}  // namespace
}  // namespace pypto::cube
