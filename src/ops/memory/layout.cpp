#include "ops/memory/layout.h"

#include <algorithm>

namespace pypto::tiles {
namespace {

using enum TensorLayout;

int64_t bytes_of(DType dtype, int64_t count) {
  return bits(dtype) == 4 ? packed_bytes(dtype, clamp_far(count)) : far_mul(count, width(dtype));
}

// The whole pieces of a rectangle's lines, and then what is left of each line.
std::array<Span, 2> spans_of(const Placement& place, const Patch& patch, int64_t piece) {
  const int64_t first =
      place.by_columns ? place.offset(patch.col, patch.row) : place.offset(patch.row, patch.col);
  const int64_t lines = place.by_columns ? patch.extent.cols : patch.extent.rows;
  const int64_t bytes = bytes_of(place.dtype, place.by_columns ? patch.extent.rows : patch.extent.cols);
  if (piece == 0) return {Span{first, bytes, lines, place.line_pitch}, Span{}};
  const int64_t strips = bytes / piece;
  const int64_t step = place.piece != 0 ? place.strip_pitch : piece;
  return {Span{first, piece, lines, place.line_pitch, strips, step},
          Span{far_add(first, far_mul(strips, step)), bytes % piece, lines, place.line_pitch}};
}

// A span whose rows touch each other, as fewer and longer runs.
Span with_rows_joined(const Span& span) {
  return {span.offset, far_mul(span.bytes, span.rows), span.planes, span.plane_pitch};
}

TileView hull(Byte* first, const Span& span) {
  const int64_t below = std::min<int64_t>((span.planes - 1) * span.plane_pitch, 0);
  const int64_t bytes =
      (span.planes - 1) * std::abs(span.plane_pitch) + (span.rows - 1) * span.pitch + span.bytes;
  return {first + below, DType::UInt8, 1, bytes, bytes};
}

// Elements of one line that lie together, from any multiple of that number on.
int64_t run_length(const Placement& place, int64_t all) {
  return place.piece != 0 ? place.piece / width(place.dtype) : all;
}

void transpose_patch(Exec& x, const Corner& to, const Corner& from, Extent extent) {
  const auto touch = [&](Use use, const Corner& corner) {
    const auto spans = spans_of(corner.placement, {corner.row, corner.col, extent}, corner.placement.piece);
    Byte* first = x.touch(x.access(use, corner.arg, spans[0]));
    Byte* rest = x.touch(x.access(use, corner.arg, spans[1]));
    return spans[0].empty() ? rest : first;
  };
  Byte* in = touch(Use::Reads, from);
  Byte* out = touch(Use::Writes, to);
  const Placement& source = from.placement;
  const Placement& target = to.placement;
  const int64_t lines = source.by_columns ? extent.cols : extent.rows;
  const int64_t length = source.by_columns ? extent.rows : extent.cols;
  const int64_t height = run_length(target, lines);
  const int64_t breadth = run_length(source, length);
  for (int64_t line = 0; line < lines; line += height) {
    for (int64_t position = 0; position < length; position += breadth) {
      const TileView block{in + source.offset(line, position), source.dtype, std::min(height, lines - line),
                           std::min(breadth, length - position), source.line_pitch};
      tile_shuffles().transpose(
          {out + target.offset(position, line), block.dtype, block.cols, block.rows, target.line_pitch},
          block);
    }
  }
}

}  // namespace

Placement Placement::of(const Type& tile) {
  const bool by_columns = tile.layout == DN || tile.layout == ZN;
  if (!is_boxed(tile.layout))
    return {tile.dtype, by_columns, bytes_of(tile.dtype, by_columns ? tile.rows() : tile.cols()), 0, 0};
  const int64_t piece = tile.fractal == 1024 ? 2 * kBlockBytes : kBlockBytes;
  return Placement{tile.dtype, by_columns, piece, piece, 0}.with_pitch(by_columns ? tile.cols()
                                                                                  : tile.rows());
}

Placement Placement::with_pitch(int64_t lines) const {
  Placement changed = *this;
  changed.strip_pitch = far_mul(lines, piece);
  return changed;
}

int64_t Placement::offset(int64_t line, int64_t position) const {
  const int64_t bytes = bits(dtype) == 4 ? position >> 1 : far_mul(position, width(dtype));
  const int64_t within = piece != 0 ? far_add(far_mul(bytes / piece, strip_pitch), bytes % piece) : bytes;
  return far_add(far_mul(line, line_pitch), within);
}

bool are_transposed(TensorLayout a, TensorLayout b) {
  const auto pair = std::minmax(a, b);
  const auto is = [&](TensorLayout first, TensorLayout second) {
    return pair.first == first && pair.second == second;
  };
  return is(ND, DN) || is(NZ, ZN) || is(NN, ZZ);
}

void require_strips(Call& call, size_t arg) {
  const Type& tile = call.type(arg);
  if (tile.layout == ND || tile.layout == DN || (is_boxed(tile.layout) && tile.fractal != 32)) return;
  reject(Older::Build, Newer::InvalidFormat,
         {call, " cannot use a tile in ", tile.layout, " layout with the fractal ", tile.fractal},
         {"it takes ND, DN, NZ and ZN"});
}

void copy_runs(Exec& x, size_t to, const Span& written, size_t from, const Span& read) {
  if (read.empty()) return;
  if (read.rows > 1 && read.pitch == read.bytes && written.pitch == read.bytes && read.planes > 1)
    return copy_runs(x, to, with_rows_joined(written), from, with_rows_joined(read));
  Byte* in = x.touch(x.access(Use::Reads, from, read));
  Byte* out = x.write(to, written);
  Snapshot snapshot;
  if (read.planes == 1) {
    TileView source{in, DType::UInt8, read.rows, read.bytes, read.pitch};
    const TileView target{out, DType::UInt8, read.rows, read.bytes, written.pitch};
    if (read.pitch >= 0 && !coincides(source, target)) snapshot.take_if_overwritten(source, target);
    return copy_view(target, source);
  }
  TileView source = hull(in, read);
  const int64_t start = in - source.data;
  snapshot.take_if_overwritten(source, hull(out, written));
  for (int64_t plane = 0; plane < read.planes; ++plane) {
    copy_view(
        {out + plane * written.plane_pitch, DType::UInt8, read.rows, read.bytes, written.pitch},
        {source.data + start + plane * read.plane_pitch, DType::UInt8, read.rows, read.bytes, read.pitch});
  }
}

void copy_patch(Exec& x, const Corner& to, const Corner& from, Extent extent) {
  if (extent.empty()) return;
  if (to.placement.by_columns != from.placement.by_columns) return transpose_patch(x, to, from, extent);
  const int64_t piece = std::max(to.placement.piece, from.placement.piece);
  const auto written = spans_of(to.placement, {to.row, to.col, extent}, piece);
  const auto read = spans_of(from.placement, {from.row, from.col, extent}, piece);
  for (size_t i = 0; i < 2; ++i) copy_runs(x, to.arg, written[i], from.arg, read[i]);
}

void fill_patch(Exec& x, size_t arg, const Patch& patch, uint64_t pattern) {
  if (patch.extent.empty()) return;
  const Placement place = Placement::of(x.type(arg));
  for (Span span : spans_of(place, patch, place.piece)) {
    if (span.empty()) continue;
    if (span.pitch == span.bytes) span = with_rows_joined(span);
    tile_shuffles().fill({x.write(arg, span), DType::UInt8, span.rows, span.bytes, span.pitch},
                         reinterpret_cast<const Byte*>(&pattern), width(place.dtype), 0);
  }
}

}  // namespace pypto::tiles
