// From L1 into the buffers that feed a product and the fixpipe.
#include "machine/spaces.h"
#include "numeric/cast.h"
#include "ops/cube/convolution.h"
#include "ops/cube/history.h"
#include "ops/cube/untransposed.h"

namespace pypto::cube {
namespace {

using enum MemorySpace;
using enum TensorLayout;

enum : uint8_t { kDst, kSrc, kOffset, kMode, kRelu, kScale, kPhase };

constexpr DTypeSet kOperands = DTypeSet{DType::Int8} | kFloats | kFloat8s | kFloat4s;
constexpr int64_t kScalingAlignment = 128;

// In the source's orientation, rounded down to its boxes.
StripSize source_offset(const Exec& x, int64_t depth_unit) {
  if (!x.has(kOffset)) return {0, 0};
  const StripSize given = oriented(x.type(kSrc), x.integers(kOffset)[0], x.integers(kOffset)[1]);
  return {rounded_offset(x, given.lines, kBoxLines), rounded_offset(x, given.depth, depth_unit)};
}

bool crosses(const Type& dst, const Type& src) { return dst.layout != src.layout && !is_filter(src.layout); }

// The unit that transposes narrow types knows only the packed form.
bool packs(const Type& dst, const Type& src) {
  return is_compact(dst) || is_filter(src.layout) || (crosses(dst, src) && bits(dst.dtype) <= 8);
}

void run_operand(Exec& x) {
  const Type& dst = x.type(kDst);
  const Type& src = x.type(kSrc);
  const int64_t side = block_elements(dst.dtype);
  const StripSize size = packs(dst, src) ? valid(x, kDst) : declared(dst);
  if (size.empty()) return;
  const int64_t pitch = packs(dst, src) ? whole_boxes(size.lines) : size.lines;
  const StripSize first = source_offset(x, side);
  Strips to{pitch, ceil_div(size.depth, side), pitch};
  Strips from{to.lines, to.count, is_filter(src.layout) ? filter_strips(x, kSrc).pitch : declared(src).lines,
              first.lines, first.depth / side};
  if (crosses(dst, src)) {
    const int64_t unit = std::max(kBoxLines, side);
    to = {round_up(size.lines, unit), round_up(size.depth, unit) / side, pitch};
    from.lines = to.count * side;
    from.count = to.lines / side;
  }
  const Byte* in = touch_strips(x, Use::Reads, kSrc, from);
  Byte* out = touch_strips(x, Use::Writes, kDst, to);
  if (dst.space == Right && UntransposedBoxes::of(x).before_writing(x, kDst, to, crosses(dst, src)))
    copy_boxes(out, to, in, from.pitch);
  else if (crosses(dst, src)) transpose_strips(dst.dtype, out, to, in, from.pitch);
  else copy_strips(out, to.pitch, in, from);
  note_written(x, kDst, to);
}

// Scales are strips too: one for each 16 lines, with a block for each pair of groups.
void run_scales(Exec& x) {
  const StripSize size = is_compact(x.type(kDst)) ? valid(x, kDst) : declared(x.type(kDst));
  if (size.empty()) return;
  const StripSize first = source_offset(x, 2);
  const Strips to{ceil_div(size.depth, 2), ceil_div(size.lines, kBoxLines), ceil_div(size.depth, 2)};
  const Strips from{to.lines, to.count, declared(x.type(kSrc)).depth / 2, first.depth / 2,
                    first.lines / kBoxLines};
  const Byte* in = touch_strips(x, Use::Reads, kSrc, from);
  copy_strips(touch_strips(x, Use::Writes, kDst, to), to.pitch, in, from);
}

void run_row(Exec& x) {
  const Type& dst = x.type(kDst);
  const DType from = x.dtype(kSrc);
  if (dst.space == Scaling && x.tile(kDst).address % kScalingAlignment != 0) {
    x.report(Severity::Error, "misaligned",
             {x.name_of(kDst), " is at byte ", x.tile(kDst).address,
              ", but a Scaling tile needs a multiple of ", kScalingAlignment});
  }
  const Byte* in = x.read(kSrc, {0, far_mul(dst.cols(), width(from))});
  Byte* out = x.write(kDst, {0, far_mul(dst.cols(), width(dst.dtype))});
  if (kHalves.contains(from)) cast_array({from, DType::Fp32}, out, in, dst.cols());
  else std::memcpy(out, in, dst.cols() * width(from));
}

void check_layout(Call& call, bool is_legal) {
  if (is_legal) return;
  reject(Older::Build, Newer::InvalidFormat,
         {call, " cannot fill a ", call.type(kDst).space, " tile in ", call.type(kDst).layout,
          " layout from a Mat tile in ", call.type(kSrc).layout, " layout"});
}

void check_one_dtype(Call& call, DTypeSet allowed) {
  if (call.dtype(kDst) != call.dtype(kSrc)) {
    reject(Older::Build, Newer::InvalidType,
           {call, " copies bits from Mat to ", call.type(kDst).space, ", so it cannot turn ",
            call.dtype(kSrc), " into ", call.dtype(kDst)});
  }
  call.require_dtype(call.dtype(kDst), allowed);
}

void check_inside_filter(Call& call) {
  const Type& filter = call.type(kSrc);
  const int64_t channels = filter.rank() == 5 ? filter.shape[3] : far_mul(filter.shape[1], kBoxLines);
  const std::vector<int64_t> matrix{filter.elements() / channels, channels};
  for (size_t axis = 0; axis < 2; ++axis) {
    const Value& offset = *call[kOffset]->elements[axis];
    if (!offset.is_constant() || (offset.integer >= 0 && offset.integer < matrix[axis])) continue;
    reject(Older::Syntax, Newer::OutOfRange,
           {"the offset ", offset.integer, " is outside the weights, which are a [K, N] matrix of ", matrix});
  }
}

void bind_operand(Call& call) {
  const Type& dst = call.type(kDst);
  const Type& src = call.type(kSrc);
  check_layout(call, dst.layout != DN && (src.layout == NZ || src.layout == ZN || is_filter(src.layout)));
  check_one_dtype(call, kOperands);
  if (is_filter(src.layout) && call.has(kOffset)) check_inside_filter(call);
  if (crosses(dst, src) && !packs(dst, src) &&
      (dst.rows() | dst.cols() | src.rows() | src.cols()) % kBoxLines != 0) {
    reject(Older::Build, Newer::InvalidShape,
           {"from ", src.layout, " to ", dst.space, ", the shapes ", src.shape, " and ", dst.shape,
            " must be made of multiples of 16"},
           {"round them up, or declare the ", dst.space, " tile with compact=1"});
  }
}

void bind_scales(Call& call) {
  check_layout(call, call.type(kDst).layout == call.type(kSrc).layout && call.type(kDst).layout != DN);
  check_one_dtype(call, {DType::Fp8E8M0});
}

void bind_row(Call& call) {
  const Type& dst = call.type(kDst);
  const Type& src = call.type(kSrc);
  if (dst.shape != src.shape || dst.rows() != 1) {
    reject(Older::Build, Newer::InvalidShape,
           {"a ", dst.space, " tile and its Mat tile must be the same single row, not ", dst.shape, " and ",
            src.shape});
  }
  if (dst.space == Scaling) {
    call.instr.pipe = PipeType::FIX;
    return check_one_dtype(call, kInt64s);
  }
  if (dst.dtype != (kFloats.contains(src.dtype) ? DType::Fp32 : DType::Int32) ||
      !(kFloats | DTypeSet{DType::Int32}).contains(src.dtype)) {
    reject(Older::Build, Newer::InvalidType,
           {call, " cannot make a bias of ", dst.dtype, " from ", src.dtype},
           {"DT_FP32 comes from DT_FP32, DT_FP16 or DT_BF16, and DT_INT32 from DT_INT32"});
  }
  const int64_t most = info(Bias).bytes / width(dst.dtype);
  if (dst.cols() % kBoxLines != 0 || dst.cols() > most)
    reject(Older::Build, Newer::InvalidShape,
           {"a bias has a multiple of 16 columns, up to ", most, ", not ", dst.cols()});
}

void bind_move(Call& call) {
  const Type& dst = call.type(kDst);
  if (call.has(kMode) || call.has(kRelu) || call.has(kScale)) {
    reject(Older::Build, Newer::InvalidArgument,
           {"'acc_to_vec_mode', 'relu_pre_mode' and 'scale' apply only to a move from Acc"});
  }
  const bool is_row = dst.space == Bias || dst.space == Scaling;
  const bool is_operand = dst.space == Left || dst.space == Right;
  call.forward(is_row ? "move.row" : (is_operand ? "move.operand" : "move.scales"),
               {call[kDst], call[kSrc], call[kOffset]});
}

constexpr OpDef path(std::string_view name, Flow flow, void (*bind)(Call&), void (*run)(Exec&)) {
  return {.name = name,
          .domain = Domain::Cube,
          .pipe = PipeType::MTE1,
          .params = {writes("dst_tile"), reads("src_tile"), integers("offset").optional()},
          .traits = Trait::Internal | Trait::MovesTile,
          .flow = flow,
          .bind = bind,
          .run = run};
}

constexpr OpDef kOps[] = {
    {.name = "move.from_mat",
     .domain = Domain::Cube,
     .params = {writes("dst_tile"), reads("src_tile"), integers("offset").optional(),
                anything("acc_to_vec_mode").optional(), anything("relu_pre_mode").optional(),
                anything("scale").optional(), anything("phase").optional()},
     .traits = Trait::Internal | Trait::MovesTile,
     .bind = bind_move},
    path("move.operand", Flow::Rearrange, bind_operand, run_operand),
    path("move.scales", Flow::Rearrange, bind_scales, run_scales),
    path("move.row", Flow::Lanewise, bind_row, run_row),
};

const OpFamily kFamily{"cube", "Out of L1", kOps};

}  // namespace
}  // namespace pypto::cube
