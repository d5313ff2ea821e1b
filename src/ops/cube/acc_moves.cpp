// From the accumulator to the UB of one or both Vector cores, or back to L1.
#include "ops/cube/fixpipe.h"

namespace pypto::cube {
namespace {

using enum AccToVecMode;
using enum TensorLayout;

enum : uint8_t { kDst, kSrc, kOffset, kMode, kRelu, kScale, kPhase };
constexpr DrainArgs kArgs{kSrc, kDst, kRelu, kScale, kPhase};

constexpr int64_t kSplitColumns = 2 * kBoxLines;

// Columns in a strip of an NZ destination.
int64_t strip_columns(const Type& tile) {
  return tile.fractal == 1024 ? kBoxLines : block_elements(tile.dtype);
}

StripSize offset_of(const Exec& x) {
  return x.has(kOffset) ? StripSize(x.integers(kOffset)[0], x.integers(kOffset)[1]) : StripSize(0, 0);
}

// Writes a region to the destination, from its element `at` on.
void place(Exec& x, const AccRegion& region, int subblock, StripSize at = {0, 0}) {
  const Converted values(x, kArgs, region);
  const Type& dst = x.type(kDst);
  const int64_t size = width(dst.dtype);
  if (dst.layout == NZ) {
    const int64_t columns = strip_columns(dst);
    const Strips to{region.rows,
                    region.cols / columns,
                    declared(dst).lines,
                    at.lines,
                    rounded_offset(x, at.depth, columns) / columns,
                    columns * size};
    return values.to_strips(touch_strips(x, Use::Writes, kDst, to, subblock), to.pitches());
  }
  // Rows, or columns, are strips of single elements.
  const Strips to = dst.layout == ND
                        ? Strips{region.cols, region.rows, declared(dst).depth, at.depth, at.lines, size}
                        : Strips{region.rows, region.cols, declared(dst).lines, at.lines, at.depth, size};
  Byte* out = touch_strips(x, Use::Writes, kDst, to, subblock);
  if (dst.layout == ND) values.to_rows(out, to.pitches().strip);
  else values.to_columns(out, to.pitches().strip);
}

// What a move reads if it has no offset.
AccRegion whole_result(const Exec& x, AccToVecMode mode) {
  const Type& acc = x.type(kSrc);
  const Type& dst = x.type(kDst);
  const StripSize size = valid(x, kSrc);
  const int64_t rows = declared(acc).lines;
  if (dst.layout == NZ) {
    const int64_t columns = mode == DualModeSplitM ? kBoxLines : strip_columns(dst);
    return {rows, round_up(size.depth, columns), dst.space == MemorySpace::Mat ? rows : whole_boxes(rows)};
  }
  const bool fixes_tail = acc.fixed_valid[0] != kDynamic && !is_compact(acc);
  return {size.lines, size.depth, whole_boxes(fixes_tail ? rows : size.lines)};
}

AccRegion window(const Exec& x, bool is_dual) {
  const StripSize size = valid(x, is_dual ? kSrc : kDst);
  const StripSize first = offset_of(x);
  const Type& dst = x.type(kDst);
  const int64_t col = rounded_offset(x, first.depth, kBoxLines);
  return {size.lines,
          round_up(size.depth, dst.layout == NZ ? strip_columns(dst) : block_elements(dst.dtype)),
          stored_pitch(x, kSrc),
          first.lines,
          col,
          dst.space == MemorySpace::Mat ? col : 0};
}

void run_move(Exec& x) {
  const auto mode = x.option<AccToVecMode>(kMode);
  AccRegion region = x.has(kOffset) ? window(x, mode >= DualModeSplitM) : whole_result(x, mode);
  if (mode == DualModeSplitM) region.rows = round_up(region.rows, 2);
  if (mode == DualModeSplitN) region.cols = round_up(region.cols, kSplitColumns);
  drain(x, kArgs, region, [&] {
    if (mode < DualModeSplitM) return place(x, region, mode == SingleModeVec1 ? 1 : 0);
    AccRegion half = region;
    int64_t& extent = mode == DualModeSplitM ? half.rows : half.cols;
    extent /= 2;
    place(x, half, 0);
    (mode == DualModeSplitM ? half.first_row : half.first_col) += extent;
    place(x, half, 1);
  });
}

void run_insert(Exec& x) {
  const AccRegion region = whole_result(x, SingleModeVec0);
  drain(x, kArgs, region, [&] { place(x, region, 0, offset_of(x)); });
}

// The descriptor belongs to the scalar program, so this is no part of the command.
void run_round_valid_shape(Exec& x) {
  Tile& acc = x.tile(0);
  if (x.option<AccToVecMode>(1) == DualModeSplitM) acc.rows = round_up(clamp_far(acc.rows), 2);
  else acc.cols = round_up(clamp_far(acc.cols), kSplitColumns);
}

void bind_command(Call& call) {
  const Type& dst = call.type(kDst);
  if (dst.layout != NZ && (dst.space == MemorySpace::Mat || (dst.layout != ND && dst.layout != DN))) {
    reject(Older::Build, Newer::InvalidFormat,
           {call, " cannot write an Acc tile to a ", dst.space, " tile in ", dst.layout, " layout"},
           {"a Mat tile is NZ, and a Vec tile ND, DN or NZ"});
  }
  bind_conversion(call, kArgs);
  unlock_if_phased(call, kSrc, kPhase);
}

void check_dual(Call& call) {
  const auto mode = call.option<AccToVecMode>(kMode);
  if (call.has(kScale)) {
    reject(call[kScale]->is(Kind::Tile) ? Older::Syntax : Older::Build, Newer::InvalidArgument,
           {call, " cannot apply a 'scale' in ", mode}, {"scale on the Vector cores, or use a single mode"});
  }
  if (call.dtype(kDst) != call.dtype(kSrc)) {
    reject(Older::Build, Newer::InvalidType,
           {call, " cannot convert ", call.dtype(kSrc), " to ", call.dtype(kDst), " in ", mode},
           {"convert on the Vector cores, or use a single mode"});
  }
  if (call.type(kDst).layout == DN)
    reject(Older::Build, Newer::InvalidFormat, {call, " cannot write a DN tile in ", mode});
  if (call.type(kSrc).fixed_valid != Type().fixed_valid) {
    reject(Older::Build, Newer::InvalidTile,
           {mode, " rounds the valid shape of the Acc tile up, so that cannot be fixed"},
           {"declare it with valid_shape=[-1, -1]"});
  }
}

void check_phase_with_offset(Call& call) {
  if (call.type(kDst).space != MemorySpace::Vec || !call.has(kOffset) ||
      call.option<STPhase>(kPhase) == STPhase::Unspecified)
    return;
  reject(Older::Syntax, Newer::InvalidArgument,
         {"from Acc to Vec, ", call, " cannot take both 'phase' and 'offset'"},
         {"leave 'phase' out, here and in the product, so that the Acc tile's mutex orders them"});
}

void bind_move(Call& call) {
  bind_scale(call, kArgs);
  if (call.type(kDst).space == MemorySpace::Mat) {
    if (call.has(kMode))
      reject(Older::Syntax, Newer::InvalidArgument,
             {"from Acc to Mat, ", call, " takes no 'acc_to_vec_mode'"});
    call.note_portability({"older toolchains cannot take a part of an Acc tile to Mat"});
    return call.forward(call.has(kOffset) ? "acc.move" : "acc.insert", call.args);
  }
  check_phase_with_offset(call);
  const bool is_dual = call.has(kMode) && call.option<AccToVecMode>(kMode) >= DualModeSplitM;
  if (is_dual) check_dual(call);
  if (call.has(kOffset) && call.type(kDst).layout != ND)
    reject(Older::Build, Newer::InvalidFormat,
           {"with an 'offset', ", call, " from Acc needs a Vec tile in ND layout"});
  if (call.has(kScale) && call.has(kOffset)) {
    call.builder.remark(Severity::Warning, "portability",
                        {"older toolchains drop one of 'scale' and 'offset' when ", call, " has both"});
  } else if (call.has(kScale) && call.dtype(kDst) == DType::Fp32) {
    call.builder.remark(Severity::Warning, "portability",
                        {"some toolchains skip 'scale' in a ", call, " from DT_FP32 to DT_FP32"});
  }
  call.forward("acc.move", call.args);
  if (is_dual) call.builder.call("acc.round_valid_shape", {call[kSrc], call[kMode]});
}

void bind_insert(Call& call) {
  bind_scale(call, kArgs);
  check_phase_with_offset(call);
  if (call.has(kScale) || call.has(kRelu)) {
    call.note_portability({"older toolchains have no ", call, " with options from Acc to Mat"});
  } else if (call.builder.module().auto_mutex && call.type(kSrc).mutex_count > 0) {
    call.note_portability(
        {"older toolchains lock an insert from Acc on MTE3, so it does not wait for the product"},
        {"for those, add a flag from M to FIX before it"});
  }
  call.forward("acc.insert", call.args);
}

constexpr Params params(Param mode) {
  return {writes("dst_tile"),
          reads("src_tile"),
          integers("offset").optional(),
          mode,
          option<ReluPreMode>("relu_pre_mode").optional(),
          anything("scale").optional(),
          option("phase", STPhase::Unspecified)};
}

constexpr OpDef command(std::string_view name, void (*run)(Exec&)) {
  return {.name = name,
          .domain = Domain::Cube,
          .pipe = PipeType::FIX,
          .params = params(option("acc_to_vec_mode", SingleModeVec0)),
          .traits = Trait::Internal,
          .bind = bind_command,
          .run = run};
}

constexpr OpDef kOps[] = {
    {.name = "move.from_acc",
     .domain = Domain::Cube,
     .params = params(option<AccToVecMode>("acc_to_vec_mode").optional()),
     .traits = Trait::Internal | Trait::MovesTile,
     .bind = bind_move},
    {.name = "insert.from_acc",
     .domain = Domain::Cube,
     .params = params(option<AccToVecMode>("acc_to_vec_mode").optional()),
     .traits = Trait::Internal,
     .bind = bind_insert},
    command("acc.move", run_move),
    command("acc.insert", run_insert),
    {.name = "acc.round_valid_shape",
     .params = {ignores("tile"), option<AccToVecMode>("mode")},
     .traits = Trait::Internal,
     .run = run_round_valid_shape},
};

const OpFamily kFamily{"cube", "Out of the accumulator", kOps};

}  // namespace
}  // namespace pypto::cube
