// Unfolding a feature map into the left operand of a product.
#include "machine/attention.h"
#include "ops/cube/convolution.h"
#include "ops/cube/history.h"

namespace pypto::cube {
namespace {

// The fields of an Img2ColConfig, which is a tuple of them.
enum : uint8_t { kKernel, kStride, kDilation, kPadding, kPadValue, kFields };
// The arguments of the command. Those of `img2col` differ only in the last.
enum : uint8_t { kDst, kSrc, kConfig, kPosM, kPosK, kFill };

constexpr int64_t kMaxChannels = 65535;
constexpr int64_t kMaxPadding = 255;

struct List {
  std::string_view name;
  std::string_view form;
  size_t length;
  int64_t least;
  int64_t most;
};
constexpr List kLists[] = {{"kernel", "[h, w]", 2, 1, 255},
                           {"stride", "[h, w]", 2, 1, 63},
                           {"dilation", "[h, w]", 2, 1, 63},
                           {"padding", "[top, bottom, left, right]", 4, 0, kMaxPadding}};

void check_integer(const Value* value, std::string_view field, bool may_vary) {
  if (value != nullptr && value->is_integer() && (may_vary || value->is_constant())) return;
  reject(Older::Syntax, Newer::InvalidType,
         {"'", field, "' of an Img2ColConfig cannot hold ", value != nullptr ? describe(*value) : "None"},
         {"its fields are integers, and all but 'padding' are known at compile time"});
}

void check_config(const Args& fields) {
  for (size_t i = 0; i < std::size(kLists); ++i) {
    const List& list = kLists[i];
    const bool is_list = fields[i] != nullptr && fields[i]->is(Kind::Tuple);
    if (!is_list || fields[i]->elements.size() != list.length) {
      reject(Older::Syntax, is_list ? Newer::InvalidArgument : Newer::InvalidType,
             {"'", list.name, "' of an Img2ColConfig must be the list ", list.form});
    }
    for (const Value* item : fields[i]->elements) {
      check_integer(item, list.name, i == kPadding);
      if (!item->is_constant() || (item->integer >= list.least && item->integer <= list.most)) continue;
      reject(Older::Syntax, Newer::InvalidVal,
             {"'", list.name, "' of an Img2ColConfig must be in ", list.least, "..", list.most, ", not ",
              item->integer});
    }
  }
  check_integer(fields[kPadValue], "pad_value", false);
}

void bind_config(Call& call) {
  if (!call.has(kPadValue)) call[kPadValue] = call.builder.integer(0);
  check_config(call.args);
  call.yield({call.builder.tuple(call.args)});
}

void check_tiles(Call& call) {
  const Type& dst = call.type(kDst);
  const Type& src = call.type(kSrc);
  call.require_space(kDst, MemorySpace::Left);
  call.require_space(kSrc, MemorySpace::Mat);
  if (!is_feature_map(src.layout)) {
    reject(Older::Syntax, Newer::InvalidFormat,
           {call, " reads a tile in NC1HWC0 or NDC1HWC0 layout, not in ", src.layout});
  }
  if (dst.dtype != src.dtype || !kHalves.contains(src.dtype)) {
    reject(Older::Syntax, Newer::InvalidType, {call, " cannot unfold ", src.dtype, " into ", dst.dtype},
           {"both tiles hold DT_FP16, or both DT_BF16"});
  }
  const std::span<const int64_t> shape(src.shape);
  if (std::ranges::max(shape.first(shape.size() - 4)) != 1) {
    reject(Older::Syntax, Newer::InvalidShape, {call, " reads one slice of one image, not ", describe(src)},
           {"declare N and D as 1, and loop over them"});
  }
  if (far_mul(shape.end()[-4], shape.back()) > kMaxChannels)
    reject(Older::Syntax, Newer::InvalidShape,
           {call, " reads at most ", kMaxChannels, " channels, not ", describe(src)});
  if (dst.rows() % kBoxLines != 0)
    reject(Older::Syntax, Newer::InvalidShape, {call, " fills a multiple of 16 rows, not ", describe(dst)});
}

void bind_img2col(Call& call) {
  check_tiles(call);
  if (!call[kConfig]->is(Kind::Tuple) || call[kConfig]->elements.size() != kFields) {
    reject(Older::Syntax, Newer::InvalidType,
           {"'config' of ", call, " must be a pl.Img2ColConfig, not ", describe(*call[kConfig])});
  }
  const Args& fields = call[kConfig]->elements;
  check_config(fields);
  for (const size_t arg : {kPosM, kPosK}) {
    const int64_t unit = arg == kPosK ? block_elements(call.dtype(kSrc)) : 1;
    if (!call[arg]->is_constant() || (call.constant(arg) >= 0 && call.constant(arg) % unit == 0)) continue;
    reject(Older::Syntax, Newer::InvalidVal,
           {"'", call.op.params[arg].spelling(), "' of ", call, " cannot be ", call.constant(arg)},
           {"positions are not negative, and 'pos_k' is a multiple of 16"});
  }
  Args numbers;
  for (const Value* list : std::span(fields).first(std::size(kLists)))
    numbers.insert(numbers.end(), list->elements.begin(), list->elements.end());
  call.forward("img2col.unfold", {call[kDst], call[kSrc], call.builder.tuple(numbers), call[kPosM],
                                  call[kPosK], call.builder.convert(fields[kPadValue], call.dtype(kDst))});
}

// How the window slides along the height (0) or the width (1).
struct Slide {
  Slide(const int64_t* numbers, size_t axis, int64_t size)
      : size(size),
        taps(numbers[2 * kKernel + axis]),
        stride(numbers[2 * kStride + axis]),
        dilation(numbers[2 * kDilation + axis]),
        before(numbers[2 * (kPadding + axis)] & kMaxPadding) {
    const int64_t after = numbers[2 * (kPadding + axis) + 1] & kMaxPadding;
    const int64_t room = size + before + after - (taps - 1) * dilation;
    outputs = room > 0 ? ceil_div(room, stride) : 0;
  }

  int64_t input(int64_t output, int64_t tap) const { return output * stride + tap * dilation - before; }
  // The first output whose input is at least `index`.
  int64_t reaching(int64_t index, int64_t tap) const {
    return ceil_div(std::max<int64_t>(index - input(0, tap), 0), stride);
  }

  int64_t size;
  int64_t taps;
  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t outputs;
};

class Unfolder {
 public:
  Unfolder(const Exec& x, const FeatureMap& map)
      : down_(x.integers(kConfig), 0, map.height), across_(x.integers(kConfig), 1, map.width) {
    padding_.fill(x.as<uint16_t>(kFill));
  }

  int64_t positions() const { return down_.outputs * across_.outputs; }
  int64_t taps() const { return down_.taps * across_.taps; }

  // What one tap sees of a plane of blocks, from `count` positions.
  void fill_strip(Byte* out, const Byte* plane, int64_t tap, int64_t position, int64_t count) const {
    const int64_t tap_row = tap / across_.taps;
    const int64_t tap_col = tap % across_.taps;
    const int64_t enters = across_.reaching(0, tap_col);
    const int64_t leaves = across_.reaching(across_.size, tap_col);
    int64_t col = position % across_.outputs;
    for (int64_t row = position / across_.outputs; count > 0; ++row, col = 0) {
      const int64_t end = std::min(across_.outputs, col + count);
      const int64_t line = down_.input(row, tap_row);
      const int64_t first = line >= 0 && line < down_.size ? std::clamp(enters, col, end) : end;
      const int64_t last = std::clamp(leaves, first, end);
      out = pad(out, first - col);
      if (first < last)
        out = copy(out, plane + (line * across_.size + across_.input(first, tap_col)) * kBlockBytes,
                   last - first);
      out = pad(out, end - last);
      count -= end - col;
    }
  }

 private:
  Byte* pad(Byte* out, int64_t count) const {
    for (int64_t i = 0; i < count; ++i) store(out, i, padding_);
    return out + count * kBlockBytes;
  }

  Byte* copy(Byte* out, const Byte* in, int64_t count) const {
    if (across_.stride == 1) std::memcpy(out, in, count * kBlockBytes);
    else
      block_kernels().copy(out, {kBlockBytes, 0}, in, {across_.stride * kBlockBytes, 0}, count, kBlockBytes,
                           kBlockBytes);
    return out + count * kBlockBytes;
  }

  Slide down_;
  Slide across_;
  std::array<uint16_t, kBlockBytes / 2> padding_;
};

void run_unfold(Exec& x) {
  const StripSize size = valid(x, kDst);
  const FeatureMap map(x, kSrc);
  if (size.empty() || map.empty()) return;
  const int64_t side = block_elements(x.dtype(kDst));
  const int64_t position = x.integer(kPosM);
  if (position < 0 || x.integer(kPosK) < 0) {
    x.fault("out-of-bounds",
            {"pos_m = ", position, " and pos_k = ", x.integer(kPosK), " lie before ", x.name_of(kSrc)},
            {"positions count from the start of the loaded window, with its padding"});
  }
  const int64_t first = rounded_offset(x, x.integer(kPosK), side) / side;
  const Unfolder unfolder(x, map);
  const int64_t taps = unfolder.taps();
  // Rows and columns that the unfolded matrix does not have keep what they held.
  const Strips to{std::min(size.lines, unfolder.positions() - position),
                  std::min(ceil_div(size.depth, side), map.blocks * taps - first), whole_boxes(size.lines)};
  mean_to_write(x, kDst, Strips{size.lines, ceil_div(size.depth, side), to.pitch}.span());
  if (to.lines <= 0 || to.count <= 0) return;
  const int64_t first_plane = first / taps;
  const int64_t planes = ceil_div(first + to.count, taps) - first_plane;
  const Byte* in =
      x.read(kSrc, {far_mul(first_plane, map.plane_bytes()), far_mul(planes, map.plane_bytes())});
  Byte* out = touch_strips(x, Use::Writes, kDst, to);
  for (int64_t strip = first; strip < first + to.count; ++strip, out += to.pitches().strip)
    unfolder.fill_strip(out, in + (strip / taps - first_plane) * map.plane_bytes(), strip % taps, position,
                        to.lines);
  note_written(x, kDst, to);
}

constexpr Param field(size_t index) { return anything(kLists[index].name).keyword(); }

constexpr OpDef kOps[] = {
    {.name = "Img2ColConfig",
     .summary =
         "The window of `img2col`: three `[h, w]` pairs, the padding `[top, bottom, left, right]`, which "
         "alone "
         "may be run-time values, and the integer that fills it (by default 0). It also works on the host.",
     .params = {field(kKernel), field(kStride), field(kDilation), field(kPadding),
                anything("pad_value").optional().keyword()},
     .traits = kValue,
     .bind = bind_config},
    {.name = "img2col",
     .summary = "Fills the valid shape of a Left tile from row `pos_m` and column `pos_k` of an unfolded "
                "feature map, "
                "which has a row for each output position and a column for each `[C1, Kh, Kw, C0]`.",
     .domain = Domain::Cube,
     .pipe = PipeType::MTE1,
     .params = {writes("dst_tile").positional(), reads("src_tile").positional(), anything("config").keyword(),
                integer("pos_m").keyword(), integer("pos_k").keyword()},
     .bind = bind_img2col},
    {.name = "img2col.unfold",
     .domain = Domain::Cube,
     .pipe = PipeType::MTE1,
     .params = {writes("dst_tile"), reads("src_tile"), integers("config"), integer("pos_m"), integer("pos_k"),
                scalar("pad_value")},
     .traits = Trait::Internal,
     .flow = Flow::Rearrange,
     .run = run_unfold},
};

const OpFamily kFamily{"cube", "Convolution", kOps};

}  // namespace
}  // namespace pypto::cube
