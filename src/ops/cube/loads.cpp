// From GM into L1.
#include <utility>

#include "machine/dry_run.h"
#include "machine/launch.h"
#include "ops/cube/strips.h"
#include "ops/memory/transfer.h"

namespace pypto::cube {
namespace {

using namespace transfer;
using enum TensorLayout;

constexpr int64_t kMaxRows = 16384;
constexpr int64_t kMaxMergedLines = 65535;
constexpr int64_t kPairBytes = 2;  // two neighbouring groups of MX scales

struct Rows {
  const Byte* bytes;
  int64_t pitch;
};

// The runs of `span`, in place unless they end in the allocator's padding.
Rows read_rows(Exec& x, const Span& span) {
  if (x.fits(x.access(Use::Reads, kTensor, span))) return {x.read(kTensor, span), span.pitch};
  Byte* copy = staging(Stage::First, span.rows * span.bytes);
  copy_from_gm(x, span, copy, span.bytes);
  return {copy, span.bytes};
}

// Each run of `span` becomes a line, with zeros to the end of its last block.
void scatter_lines(Exec& x, Byte* out, Pitches to, const Span& span) {
  const Rows rows = read_rows(x, span);
  if (is_dry(x)) return;
  for (int64_t line = 0; span.bytes % kBlockBytes != 0 && line < span.rows; ++line)
    std::memset(out + span.bytes / kBlockBytes * to.strip + line * to.line, 0, kBlockBytes);
  block_kernels().copy(out, to, rows.bytes, {rows.pitch, kBlockBytes}, span.rows, span.bytes, kBlockBytes);
}

// A load in a loop moves through its tensor in equal steps, so its next rows can be foreseen.
void foresee_next_load(Exec& x, Span span) {
  struct LastOffsets {
    std::vector<std::pair<const Instr*, int64_t>> of_loads;
  };
  auto& known = x.core->attachments.get<LastOffsets>().of_loads;
  const auto last = std::ranges::find(known, &x.instr(), &std::pair<const Instr*, int64_t>::first);
  if (last == known.end()) return known.push_back({&x.instr(), span.offset});
  span.offset = far_add(span.offset, span.offset - std::exchange(last->second, span.offset));
  const Access next = x.access(Use::Reads, kTensor, span);
  if (!x.fits(next)) return;
  const Byte* storage = x.core->launch.arguments[next.owner].storage;
  fetch_during_next_product({storage + next.start + span.offset, span.bytes, span.rows, span.pitch});
}

// The lines run along two tensor axes, the inner of which is taken whole.
void scatter_merged_lines(Exec& x, Byte* out, Pitches to, Span span) {
  const Tensor& tensor = x.tensor(kTensor);
  const int64_t* order = x.integers(kOrder);
  const int64_t size = width(x.dtype(kTensor));
  const int64_t group = tensor.shape[order[1]];
  span.pitch = far_mul(tensor.stride[order[1]], size);
  for (int64_t line = 0, lines = span.rows; line < lines; line += span.rows) {
    span.rows = std::min(group, lines - line);
    scatter_lines(x, out + line * to.line, to, span);
    span.offset = far_add(span.offset, far_mul(tensor.stride[std::min(order[0], order[2])], size));
  }
}

// Columns are consecutive in GM: they are laid out as ZN, and that is transposed.
void scatter_columns(Exec& x, Byte* out, const Strips& strips, StripSize size) {
  const DType dtype = x.dtype(kTile);
  const int64_t side = block_elements(dtype);
  const Strips turned{round_up(size.lines, side), strips.count, round_up(size.lines, side)};
  const int64_t columns_pitch = strips.count * side;
  Byte* columns = staging(Stage::Second, turned.bytes());
  Byte* rows = staging(Stage::Third, turned.bytes());
  if (size.depth != columns_pitch) std::memset(columns, 0, turned.bytes());
  scatter_lines(x, columns, {kBlockBytes, columns_pitch * kBlockBytes},
                gm_span(x, size.depth, size.lines, true));
  transpose_strips(dtype, rows, turned, columns, columns_pitch);
  copy_strips(out, strips.pitch, rows, {strips.lines, strips.count, turned.pitch});
}

void load_boxes(Exec& x, StripSize size) {
  const Type& type = x.type(kTile);
  const Strips strips{size.lines, ceil_div(size.depth, block_elements(type.dtype)), declared(type).lines};
  const int64_t axes = x.type(kOrder).count;
  if (axes == 3 && x.tensor(kTensor).shape[x.integers(kOrder)[1]] <= 0) return;
  Byte* out = touch_strips(x, Use::Writes, kTile, strips);
  const bool descends = x.integers(kOrder)[0] > x.integers(kOrder)[1];
  if (descends && type.layout == NZ) return scatter_columns(x, out, strips, size);
  const Span span = gm_span(x, size.lines, size.depth, descends);
  if (axes == 3) return scatter_merged_lines(x, out, strips.pitches(), span);
  scatter_lines(x, out, strips.pitches(), span);
  foresee_next_load(x, span);
}

// Scales lie in boxes of 16 lines by a pair of groups, and a line's boxes follow each other.
void load_scales(Exec& x, StripSize size) {
  const Type& type = x.type(kTile);
  const int64_t pairs = ceil_div(size.depth, 2);
  const int64_t pitch = declared(type).depth * kBoxLines;
  const int64_t whole = size.lines / kBoxLines;
  Byte* full = touch_strips(x, Use::Writes, kTile, {pairs, whole, pitch / kBlockBytes});
  Byte* tail = x.write(kTile, {whole * pitch, size.lines % kBoxLines * kPairBytes, pairs, kBlockBytes});
  Byte* out = whole > 0 ? full : tail;

  const int64_t* order = x.integers(kOrder);
  const bool lines_are_outer = (order[0] < order[1]) == (type.layout == ZZ);
  Span span = gm_span(x, lines_are_outer ? size.lines : pairs,
                      kPairBytes * (lines_are_outer ? pairs : size.lines), false);
  span.pitch = 1;
  for (int64_t axis = std::min(order[0], order[1]) + 1; axis < x.type(kTensor).rank(); ++axis)
    span.pitch = far_mul(span.pitch, x.tensor(kTensor).shape[axis]);
  const Rows rows = read_rows(x, span);
  if (is_dry(x)) return;
  const Pitches from = lines_are_outer ? Pitches{rows.pitch, kPairBytes} : Pitches{kPairBytes, rows.pitch};
  for (int64_t line = 0; line < size.lines; ++line) {
    Byte* first = out + line / kBoxLines * pitch + line % kBoxLines * kPairBytes;
    for (int64_t pair = 0; pair < pairs; ++pair)
      std::memcpy(first + pair * kBlockBytes, rows.bytes + line * from.line + pair * from.strip, kPairBytes);
  }
}

void load_words(Exec& x, StripSize size) {
  const Span span = gm_span(x, size.lines, size.depth, false);
  const int64_t pitch = declared(x.type(kTile)).depth * width(x.dtype(kTile));
  copy_from_gm(x, span, x.write(kTile, {0, span.bytes, span.rows, pitch}), pitch);
}

void run_load(Exec& x) {
  const StripSize size = valid(x, kTile);
  if (size.empty()) return;
  const TensorLayout layout = x.type(kTile).layout;
  if (layout == NZ || layout == ZN) load_boxes(x, size);
  else if (layout == ND) load_words(x, size);
  else load_scales(x, size);
}

void check_merged_axes(Call& call, std::vector<int64_t> order) {
  const Type& tile = call.type(kTile);
  const bool descends = order[0] > order[2];
  if (descends) std::swap(order[0], order[2]);
  if (!std::ranges::is_sorted(order) || order[2] != call.type(kTensor).rank() - 1) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {"an 'order' of three axes ascends to the tensor's last axis, or descends from it, unlike ",
            call.constants(kOrder)});
  }
  const Value& middle = *call[kOffsets]->elements[order[1]];
  if (!middle.is_constant() || middle.integer != 0)
    reject(Older::Syntax, Newer::InvalidVal,
           {"axis ", order[1], " is taken whole, so its offset must be the constant 0"});
  if (tile.layout != (descends ? ZN : NZ)) {
    reject(Older::Syntax, Newer::InvalidFormat,
           {"the order ", call.constants(kOrder), " needs a tile in ", descends ? ZN : NZ, " layout, not ",
            tile.layout});
  }
  if (tile.dtype != call.dtype(kTensor) || bits(tile.dtype) < 8 || bits(tile.dtype) > 32) {
    reject(Older::Syntax, Newer::InvalidType,
           {"with three axes, the tile and the tensor need one dtype of 8 to 32 bits, not ", tile.dtype,
            " and ", call.dtype(kTensor)});
  }
  if (declared(tile).lines > kMaxMergedLines)
    reject(Older::Syntax, Newer::InvalidShape, {"two merged axes give at most ", kMaxMergedLines, " lines"});
}

void check_scales(Call& call, const std::vector<int64_t>& order) {
  const Type& tensor = call.type(kTensor);
  if (tensor.dtype != DType::Fp8E8M0 || tensor.rank() < 3 || tensor.shape.back() != 2) {
    reject(Older::Build, Newer::InvalidShape,
           {"a tile of MX scales cannot be loaded from ", describe(tensor)},
           {"scales are DT_FP8E8M0, with a last axis of size 2 for two neighbouring groups: [M, K/64, 2] for "
            "the "
            "left operand and [K/64, N, 2] for the right"});
  }
  if (std::ranges::max(order) != tensor.rank() - 2) {
    reject(Older::Build, Newer::InvalidArgument,
           {"for MX scales, 'order' must name axis ", tensor.rank() - 2, " and an earlier one, not ", order});
  }
  const Value& last = *call[kOffsets]->elements.back();
  if (last.is_constant() && last.integer != 0)
    reject(Older::Build, Newer::InvalidVal, {"the last offset into a tensor of MX scales must be 0"});
}

void check_boxes(Call& call, bool descends) {
  const Type& tile = call.type(kTile);
  if (tile.layout == ZN && !descends) {
    reject(Older::Build, Newer::InvalidFormat, {"a Mat tile in ZN layout needs a descending 'order'"},
           {"load a transposed operand with order=[1, 0], or declare the tile pl.NZ"});
  }
  if (tile.layout == NZ && (bits(tile.dtype) > 32 || (descends && bits(tile.dtype) < 8))) {
    reject(Older::Build, Newer::InvalidType,
           {call, " cannot fill a Mat tile in NZ layout with ", tile.dtype, descends ? ", transposed" : ""},
           {"declare the tile ", descends ? "pl.ZN" : "pl.ND"});
  }
  if (tile.layout == NZ && tile.fractal != 512)
    reject(Older::Build, Newer::InvalidVal,
           {"a Mat tile in NZ layout needs fractal=512, not ", tile.fractal});
  if (tile.rows() > kMaxRows)
    reject(Older::Build, Newer::InvalidShape,
           {"a load into L1 takes at most ", kMaxRows, " rows, not ", tile.rows()});
}

void bind_load(Call& call) {
  const Type& tile = call.type(kTile);
  const std::vector<int64_t> order = call.constants(kOrder);
  const bool descends = order.front() > order.back();
  if (order.size() == 3) check_merged_axes(call, order);
  if (tile.layout == NZ || tile.layout == ZN) {
    check_boxes(call, descends);
  } else if (tile.layout == ZZ || tile.layout == NN) {
    check_scales(call, order);
  } else if (tile.layout != ND || descends) {
    reject(Older::Build, Newer::InvalidFormat,
           {call, " cannot fill a Mat tile in ", tile.layout, " layout with the order ", order});
  }
  if (tile.pad != TilePad::null) {
    call.builder.remark(Severity::Warning, "ignored-argument",
                        {"'pad' of a Mat tile does not make a load fill its tail"},
                        {"a matmul sums exactly its valid K and needs no padding; otherwise use pl.fillpad"});
  }
}

constexpr OpDef kOps[] = {
    {.name = "load.mat",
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
