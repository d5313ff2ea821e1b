// The matrix product, on operands in the Cube's layouts.
//
// Each result starts from its initial value and takes its terms in order of k, each with one fused
// multiply-add in FP32. Blocking never changes that order, so all ISAs give the same bits.
#pragma once

#include "numeric/blocks.h"
#include "numeric/dtype.h"
#include "numeric/isa.h"
#include "support/bytes.h"

namespace pypto {

// A strip of an accumulator has as many columns as a box has lines, and this many bytes in each line.
constexpr int64_t kAccLineBytes = 64;

// Whether FP32 factors are rounded to 10 bits of mantissa, and how.
enum class Hf32 : uint8_t { Off, TiesEven, TiesAway };

// Strips that hold 32 bytes along k for each row (on the left) or column (on the right).
struct Factor {
  DType dtype;
  const Byte* strips;
  int64_t lines;  // a multiple of 16
  // E8M0, one for each line and 32 terms, or null. For each 16 lines, boxes of 16 lines x 2 groups.
  const Byte* scales = nullptr;
  bool has_turned_boxes = false;  // of 16-bit numbers on the right: each box holds a line for each k
  Hf32 hf32 = Hf32::Off;
};

constexpr int64_t kScaleGroup = 32;
constexpr int64_t scale_groups(int64_t depth) { return 2 * ceil_div(depth, 2 * kScaleGroup); }
constexpr int64_t scale_position(int64_t line, int64_t group, int64_t groups) {
  return (line / kBoxLines * groups + group / 2 * 2) * kBoxLines + line % kBoxLines * 2 + group % 2;
}

// sums = left x right, or += if it `accumulates`. The sums are FP32, or INT32 for INT8 factors, in
// strips of `left.lines` lines.
void multiply(Byte* sums, const Factor& left, const Factor& right, int64_t depth, bool accumulates);

constexpr int64_t kHostLineBytes = 64;

struct HostRows {
  const Byte* first;
  int64_t bytes;
  int64_t count;
  int64_t pitch;
};

// Names rows that will probably be read soon. This thread's next product fetches them into the cache
// bit by bit, which hides their latency as the device's double buffering would.
void fetch_during_next_product(const HostRows& rows);

// What is still to be fetched, from the last entry to the first.
struct Backlog {
  static constexpr int64_t kCapacity = 8;
  int64_t count;
  int64_t bytes_per_patch;
  HostRows entries[kCapacity];
};

// What `multiply` is made of. A word is a float, or two INT16 that are neighbours along k.
struct Panels {
  Byte* sums;  // strips of 16 columns
  int64_t sums_pitch;
  const Byte* left;  // rows of words
  int64_t left_pitch;
  const Byte* right;  // for each strip, 16 words for each step along k
  int64_t right_pitch;
  int64_t rows;  // a multiple of 16
  int64_t strips;
  int64_t steps;
  bool accumulates;
  Backlog* backlog;
};

struct ProductKernels {
  int64_t patch_size;  // results that are computed together
  // As `BlockKernels::copy`, where each block of 16 halves becomes floats. NaNs are left as they come.
  void (*widen_blocks)(DType dtype, Byte* out, Pitches to, const Byte* in, Pitches from, int64_t lines,
                       int64_t strips);
  void (*round_to_hf32)(Byte* words, int64_t count, bool ties_away);
  void (*floats)(const Panels& panels);
  void (*integers)(const Panels& panels);
  // sums(i, j) += float(terms(i, j) * row_scales[i] * column_scales[j]), for one strip.
  void (*add_scaled)(Byte* sums, const Byte* terms, const double* row_scales, const double* column_scales,
                     int64_t rows);
};

}  // namespace pypto
