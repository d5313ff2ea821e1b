// Changes of layout. The Cube's layouts are all made of short blocks, so each change is a strided copy
// of blocks or a transposition of a small box.
#pragma once

#include "numeric/isa.h"
#include "support/bytes.h"

namespace pypto {

constexpr int64_t kBoxLines = 16;
constexpr int64_t kBoxBytes = kBoxLines * kBlockBytes;

// Block (line, strip) lies at line * line_pitch + strip * strip_pitch, in bytes.
struct Pitches {
  int64_t line;
  int64_t strip;
};

// Transposes one dense box. The two must not overlap.
using BoxTransposer = void (*)(Byte* out, const Byte* in);

struct BlockKernels {
  // Copies `lines` runs of `bytes` each, cut into blocks of 16, 32 or 64 bytes; the last may be partial.
  void (*copy)(Byte* out, Pitches to, const Byte* in, Pitches from, int64_t lines, int64_t bytes,
               int64_t block);
  // The same for whole boxes in place of blocks.
  void (*copy_boxes)(Byte* out, Pitches to, const Byte* in, Pitches from, int64_t lines, int64_t strips);
  // For boxes of 16 x 16 elements, and of 16 lines or as many as a line has elements where a line is 32
  // bytes. Elements have 4, 8, 16 or 32 bits.
  BoxTransposer (*transposer)(int bits, int64_t rows, int64_t cols);
};

inline const BlockKernels& block_kernels() { return PerIsa<BlockKernels>::active(); }

}  // namespace pypto
