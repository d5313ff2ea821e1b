#include "ops/cube/strips.h"

namespace pypto::cube {

Byte* touch_strips(Exec& x, Use use, size_t arg, const Strips& strips, int subblock) {
  Access access = x.access(use, arg, strips.span());
  access.owner = subblock;
  if (strips.bytes() > x.capacity(access)) access.span = {access.span.offset, strips.bytes()};
  return x.touch(access);
}

void copy_strips(Byte* out, int64_t out_pitch, const Byte* in, const Strips& from) {
  for (int64_t strip = 0; strip < from.count; ++strip)
    std::memcpy(out + strip * out_pitch * from.block, in + strip * from.pitch * from.block,
                from.lines * from.block);
}

void transpose_strips(DType dtype, Byte* out, const Strips& to, const Byte* in, int64_t in_pitch) {
  const int64_t side = block_elements(dtype);
  const BoxTransposer transpose = block_kernels().transposer(bits(dtype), side, side);
  for (int64_t strip = 0; strip < to.count; ++strip) {
    for (int64_t square = 0; square * side < to.lines; ++square) {
      transpose(out + (strip * to.pitch + square * side) * kBlockBytes,
                in + (square * in_pitch + strip * side) * kBlockBytes);
    }
  }
}

void copy_boxes(Byte* out, const Strips& to, const Byte* in, int64_t in_pitch) {
  block_kernels().copy_boxes(out, {kBoxBytes, to.pitch * kBlockBytes}, in,
                             {in_pitch * kBlockBytes, kBoxBytes}, to.lines / kBoxLines, to.count);
}

int64_t rounded_offset(const Exec& x, int64_t offset, int64_t unit) {
  const int64_t rounded = offset & -unit;
  if (rounded != offset) {
    x.report(Severity::Warning, "misaligned", {"the offset ", offset, " acts as ", rounded},
             {"offsets along this axis are rounded down to a multiple of ", unit});
  }
  return rounded;
}

Byte* staging(Stage stage, int64_t bytes) {
  thread_local std::array<AlignedBytes, 3> stages;
  AlignedBytes& buffer = stages[static_cast<size_t>(stage)];
  if (buffer.size() < static_cast<size_t>(bytes)) buffer = AlignedBytes(bytes);
  return buffer.data();
}

}  // namespace pypto::cube
