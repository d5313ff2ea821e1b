#include "runtime/services.h"

#include <algorithm>
#include <utility>

#include "machine/core.h"
#include "machine/native.h"
#include "numeric/streaming.h"
#include "ops/memory/transfer.h"

namespace pypto {
namespace {

constexpr int64_t kLineBytes = 64;
// Fetches and copies take turns, so that neither waits for a long burst of the other.
constexpr int64_t kPieceBytes = kKiB;

// The hardware finds its own way through longer copies.
constexpr int64_t kMostFetchedAtOnce = 4 * kKiB;

void fetch(const Byte* start, int64_t ahead, int64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a guess may lie anywhere, and is never dereferenced
  const auto* later = reinterpret_cast<const Byte*>(reinterpret_cast<uintptr_t>(start) + ahead);
  for (int64_t line = 0; line < bytes; line += kLineBytes) __builtin_prefetch(later + line, 0, 2);
}

void copy(Byte* to, int64_t to_pitch, const Byte* from, int64_t from_pitch, int64_t rows, int64_t bytes,
          int64_t streams, int64_t ahead) {
  if (to_pitch == bytes && from_pitch == bytes) bytes *= std::exchange(rows, 1);
  const auto stream = streaming_kernels().copy_rows;
  if (streams != 0 && (ahead == 0 || rows * bytes > kMostFetchedAtOnce))
    return stream(to, to_pitch, from, from_pitch, rows, bytes);
  if (streams != 0) {
    for (int64_t row = 0; row < rows; ++row) fetch(from + row * from_pitch, ahead, bytes);
    return stream(to, to_pitch, from, from_pitch, rows, bytes);
  }
  const int64_t piece = ahead != 0 ? kPieceBytes : bytes;
  for (; rows > 0; --rows, to += to_pitch, from += from_pitch) {
    for (int64_t done = 0; done < bytes; done += piece) {
      const int64_t count = std::min(piece, bytes - done);
      if (ahead != 0) fetch(from + done, ahead, count);
      std::memcpy(to + done, from + done, count);
    }
  }
}

void add(Byte* to, int64_t to_pitch, const Byte* from, int64_t from_pitch, int64_t rows, int64_t bytes,
         int64_t dtype) {
  combine_atomically(atomic_sum(static_cast<DType>(dtype)), to, to_pitch, from, from_pitch, rows, bytes);
}

void compute(NativeCall* native, int64_t call, int64_t step, uint64_t control_word) {
  ControlState control{control_word};
  Exec x{.core = native->x->core,
         .frame = static_cast<const RegionInputs*>(native->facts)->scratch,
         .control = &control};
  x.step = &x.core->code.steps[call].callee->steps[step];
  x.step->run(x);
}

}  // namespace

void provide_services(RegionInputs& inputs) {
  inputs.copy = copy;
  inputs.add = add;
  inputs.compute = compute;
}

}  // namespace pypto
