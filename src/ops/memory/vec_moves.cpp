// Copies, extracts and inserts whose source is in UB.
#include <algorithm>
#include <unordered_map>

#include "machine/core.h"
#include "ops/memory/layout.h"
#include "ops/memory/tile_type.h"

namespace pypto::tiles {
namespace {

using enum TensorLayout;
enum : uint8_t { kTarget, kSource, kOffset };

constexpr int64_t kBoxLines = 16;
constexpr DTypeSet kInsertable = kFloats | kFloat8s | kFloat4s | DTypeSet{DType::Int8, DType::Int32};
constexpr DTypeSet kBoxable = (kInsertable - DTypeSet{DType::Fp8E8M0}) | DTypeSet{DType::UInt8};

// While checking: the pitch in lines with which a move last laid out the NZ tile at each address.
struct WrittenPitches {
  std::unordered_map<int64_t, int64_t> lines;
};

void check_pair(Call& call, DTypeSet dtypes) {
  call.require_same_dtype(kTarget, kSource);
  call.require_dtype(call.dtype(kSource), dtypes);
  require_strips(call, kSource);
  // Rows reach L1 as plain bytes, whatever its layout. That is how MX scales made in UB get there.
  if (call.type(kTarget).space != MemorySpace::Mat || call.type(kSource).layout != ND)
    require_strips(call, kTarget);
}

[[noreturn]] void reject_layouts(Call& call, Text hint) {
  reject(Older::Build, Newer::InvalidFormat,
         {call, " cannot go from ", call.type(kSource).layout, " to ", call.type(kTarget).space, " ",
          call.type(kTarget).layout, " here"},
         hint);
}

int64_t offset_of(const Exec& x, size_t axis) {
  return x.has(kOffset) ? clamp_far(x.integers(kOffset)[axis]) : 0;
}

// An offset along the lines of a boxed tile, which the device rounds down to a strip.
int64_t on_strip(const Exec& x, int64_t position) {
  const int64_t unit = block_elements(x.dtype(kSource));
  if (position % unit != 0 && x.checking()) {
    x.report(Severity::Error, "misaligned",
             {"the offset ", position, " into a boxed tile of ", x.dtype(kSource), " is not a multiple of ",
              unit});
  }
  return position / unit * unit;
}

Corner corner_at_offset(const Exec& x, size_t arg) {
  Corner corner{arg, Placement::of(x.type(arg)), offset_of(x, 0), offset_of(x, 1)};
  int64_t& position = corner.placement.by_columns ? corner.row : corner.col;
  if (corner.placement.piece != 0) position = on_strip(x, position);
  return corner;
}

void check_inside(const Exec& x, size_t arg, const Patch& patch, Extent declared) {
  const bool inside = patch.row >= 0 && patch.col >= 0 && patch.row + patch.extent.rows <= declared.rows &&
                      patch.col + patch.extent.cols <= declared.cols;
  if (inside || !x.checking()) return;
  x.report(Severity::Error, kTileOutOfBounds,
           {patch.extent.rows, " x ", patch.extent.cols, " elements at [", patch.row, ", ", patch.col,
            "] do not fit in the ", declared.rows, " x ", declared.cols, " of ", x.name_of(arg)});
}

void bind_move(Call& call) {
  const Type& target = call.type(kTarget);
  const Type& source = call.type(kSource);
  const bool boxes = source.layout == ND && is_boxed(target.layout);
  check_pair(call, call.has(kOffset) ? kInsertable : (boxes ? kBoxable : kNumbers | kFloat8s | kFloat4s));
  if (call.has(kOffset) && target.layout != source.layout)
    reject_layouts(call, {"with an offset, the layouts must be equal"});
  const Placement to = Placement::of(target);
  const Placement from = Placement::of(source);
  if ((to.by_columns != from.by_columns && bits(source.dtype) == 4) ||
      (to.piece != from.piece && to.piece * from.piece != 0))
    reject_layouts(call, {"go through an ND tile of whole bytes"});
  if (!boxes && target.layout != source.layout)
    call.builder.remark(
        Severity::Warning, "portability",
        {"a move from ", source.layout, " to ", target.layout, " within UB is unreliable on the device"});
}

void lay_out_in_boxes(Exec& x) {
  const Type& type = x.type(kTarget);
  const Extent valid = valid_shape(x, kTarget);
  const Corner from{kSource, Placement::of(x.type(kSource))};
  if (type.layout == ZN) {
    const Extent boxes{round_up(valid.rows, block_elements(type.dtype)), valid.cols};
    return copy_patch(x, {kTarget, Placement::of(type).with_pitch(valid.cols)}, from, boxes);
  }
  // Compact or not.
  const int64_t lines = round_up(std::max<int64_t>(valid.rows, 1), kBoxLines) + (type.compact == 2 ? 1 : 0);
  if (x.checking()) x.core->attachments.get<WrittenPitches>().lines[x.tile(kTarget).address] = lines;
  if (valid.rows > 0)
    copy_patch(x, {kTarget, Placement::of(type).with_pitch(lines)}, from, {x.tile(kSource).rows, valid.cols});
}

void run_move(Exec& x) {
  const Type& target = x.type(kTarget);
  const Type& source = x.type(kSource);
  const Corner to{kTarget, Placement::of(target)};
  Extent extent = valid_shape(x, kTarget);
  if (x.has(kOffset)) {
    if (extent.empty()) return;
    const Corner from = corner_at_offset(x, kSource);
    check_inside(x, kSource, {from.row, from.col, extent}, {source.rows(), source.cols()});
    return copy_patch(x, to, from, extent);
  }
  if (source.layout == ND && is_boxed(target.layout)) return lay_out_in_boxes(x);
  extent = {std::min(extent.rows, x.tile(kSource).rows), std::min(extent.cols, x.tile(kSource).cols)};
  copy_patch(x, to, {kSource, Placement::of(source)}, extent);
}

// The rows and columns of an extent or an offset, as lines and positions along them.
Extent along_lines(const Type& boxed, Extent extent) {
  return boxed.layout == ZN ? Extent{extent.cols, extent.rows} : extent;
}

int64_t declared_lines(const Type& tile) { return tile.layout == ZN ? tile.cols() : tile.rows(); }

// Whole pieces of `lines` lines, in strips that are `pitch` lines apart.
Span strips(int64_t first_line, int64_t lines, int64_t count, int64_t pitch) {
  return {far_mul(first_line, kBlockBytes), far_mul(lines, kBlockBytes), count, far_mul(pitch, kBlockBytes)};
}

void bind_move_to_mat(Call& call) {
  check_pair(call, kInsertable - DTypeSet{DType::Int32});
  if (call.type(kSource).layout == DN) reject_layouts(call, {"lay the data out as NZ in UB first"});
}

void run_move_to_mat(Exec& x) {
  const Type& source = x.type(kSource);
  const Extent valid = valid_shape(x, kTarget);
  if (valid.empty()) return;
  if (source.layout == ND) {
    const Placement flat = Placement::of(source);
    const int64_t first = far_add(far_mul(offset_of(x, 0), x.tile(kSource).cols), offset_of(x, 1));
    const int64_t bytes = flat.offset(0, far_mul(valid.rows, valid.cols)) / kBlockBytes * kBlockBytes;
    return copy_runs(x, kTarget, {0, bytes}, kSource, {flat.offset(0, first), bytes});
  }
  const int64_t unit = block_elements(source.dtype);
  const auto [lines, length] = along_lines(source, valid);
  const auto [line, position] = along_lines(source, {offset_of(x, 0), offset_of(x, 1)});
  const int64_t height = round_up(lines, kBoxLines);
  const int64_t gap =
      declared_lines(source) - along_lines(source, {x.type(kTarget).rows(), x.type(kTarget).cols()}).rows;
  const int64_t first = far_add(far_mul(on_strip(x, position) / unit, declared_lines(source)), line);
  const int64_t count = ceil_div(length, unit);
  copy_runs(x, kTarget, strips(0, height, count, height), kSource,
            strips(first, height, count, height + gap));
}

void bind_insert(Call& call) {
  const Type& target = call.type(kTarget);
  const TensorLayout layout = call.type(kSource).layout;
  check_pair(call, kInsertable);
  if (target.space == MemorySpace::Mat) call.instr.pipe = PipeType::MTE3;
  if (target.space == MemorySpace::Vec ? target.layout != layout : layout == DN)
    reject_layouts(call, {"within UB the layouts must be equal; pl.move converts ND to NZ"});
}

void check_pitch(const Exec& x, int64_t pitch, int64_t count) {
  auto& written = x.core->attachments.get<WrittenPitches>().lines;
  const auto entry = written.extract(x.tile(kSource).address);
  if (entry.empty() || entry.mapped() == pitch || count == 1) return;
  x.report(Severity::Error, "pitch-mismatch",
           {"pl.move wrote the strips of ", x.name_of(kSource), " ", entry.mapped(),
            " rows apart, but this reads them ", pitch, " apart, so the data is wrong"},
           {"declare the tile with compact=1"});
}

void insert_strips(Exec& x) {
  const Type& source = x.type(kSource);
  const Type& target = x.type(kTarget);
  const int64_t unit = block_elements(source.dtype);
  const auto [lines, length] = along_lines(source, valid_shape(x, kSource));
  const auto [line, position] = along_lines(source, {offset_of(x, 0), offset_of(x, 1)});
  const int64_t count = ceil_div(length, unit);
  const int64_t pitch =
      source.compact == 0 ? declared_lines(source) : round_up(lines, kBoxLines) + source.compact - 1;
  if (x.checking()) check_pitch(x, pitch, count);
  // Whatever the destination's layout, its lines take the source's lines.
  const Extent room = along_lines(source, along_lines(target, {target.rows(), target.cols()}));
  check_inside(x, kTarget, {offset_of(x, 0), offset_of(x, 1), valid_shape(x, kSource)}, room);
  const int64_t first = far_add(far_mul(on_strip(x, position) / unit, declared_lines(target)), line);
  copy_runs(x, kTarget, strips(first, lines, count, declared_lines(target)), kSource,
            strips(0, lines, count, pitch));
}

// L1 is written without boxes, so one long row may stand for several of the destination's.
void insert_rows_into_l1(Exec& x, Extent extent) {
  const Type& target = x.type(kTarget);
  const Corner to{kTarget, {target.dtype, false, row_pitch(target), 0, 0}, offset_of(x, 0), offset_of(x, 1)};
  if (extent.rows > 1) check_inside(x, kTarget, {to.row, to.col, extent}, {target.rows(), target.cols()});
  if ((extent.cols | to.col) % block_elements(target.dtype) != 0 && x.checking())
    x.report(Severity::Error, "misaligned", {"rows inserted into L1 must be whole 32-byte blocks"});
  copy_patch(x, to, {kSource, Placement::of(x.type(kSource))}, extent);
}

void run_insert(Exec& x) {
  const Extent extent = valid_shape(x, kSource);
  if (extent.empty()) return;
  if (is_boxed(x.type(kSource).layout)) return insert_strips(x);
  const Type& target = x.type(kTarget);
  if (target.space == MemorySpace::Mat) return insert_rows_into_l1(x, extent);
  const Corner to{kTarget, Placement::of(target), offset_of(x, 0), offset_of(x, 1)};
  check_inside(x, kTarget, {to.row, to.col, extent}, {target.rows(), target.cols()});
  copy_patch(x, to, {kSource, Placement::of(x.type(kSource))}, extent);
}

constexpr OpDef from_vec(std::string_view name, PipeType pipe, void (*bind)(Call&), void (*run)(Exec&)) {
  return {.name = name,
          .domain = Domain::Vector,
          .pipe = pipe,
          .params = {writes("dst_tile"), reads("src_tile"), integers("offset").optional()},
          .traits = Trait::Internal | Trait::MovesTile,
          .flow = Flow::Rearrange,
          .bind = bind,
          .run = run};
}

constexpr OpDef kOps[] = {
    from_vec("move.vec", PipeType::V, bind_move, run_move),
    from_vec("move.vec_to_mat", PipeType::MTE3, bind_move_to_mat, run_move_to_mat),
    from_vec("insert.from_vec", PipeType::V, bind_insert, run_insert),
};

const OpFamily kFamily{"memory", "Between tiles", kOps};

}  // namespace
}  // namespace pypto::tiles
