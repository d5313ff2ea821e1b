#pragma once

#include <array>

#include "ir/enums.h"
#include "support/bytes.h"

namespace pypto {

struct Argument;
struct NativeCall;

// All that optimised code is told of the core that runs it; see `NativeCall::facts`.
struct RegionInputs {
  // What the code returns, having written nothing.
  static constexpr int32_t kPreconditionFailed = 2;

  const Byte* frame;
  const Argument* arguments;
  Byte* ub;
  Byte* scratch;
  int64_t core;  // what get_block_idx() returns
  int64_t blocks;
  int64_t subblock;
  int64_t least_streamed;  // the size of a storage from which stores to it go past the caches

  void (*copy)(Byte* to, int64_t to_pitch, const Byte* from, int64_t from_pitch, int64_t rows, int64_t bytes,
               int64_t streams, int64_t ahead);
  void (*add)(Byte* to, int64_t to_pitch, const Byte* from, int64_t from_pitch, int64_t rows, int64_t bytes,
              int64_t dtype);
  // Runs a step of the vector function that the program's step `call` calls, on a frame at `scratch`.
  void (*compute)(NativeCall* native, int64_t call, int64_t step, uint64_t control_word);
  // Runs a step of the program on a frame at `scratch`. Returns nonzero if the code must return at once.
  int32_t (*command)(NativeCall* native, int64_t step, uint64_t control_word);
  void (*settle)(NativeCall* native, const Byte* start, int64_t pitch, int64_t rows, int64_t bytes,
                 int64_t is_written);

  // For each pipe that sets flags and each that waits: a byte for each id, which counts its unanswered sets.
  std::array<uint64_t, kPipeCount * kPipeCount> flags;
};

}  // namespace pypto
