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
  for (int64_t row = 0; row < rows && ahead != 0 && rows * bytes <= kMostFetchedAtOnce; ++row)
    fetch(from + row * from_pitch, ahead, bytes);
  if (streams != 0) return streaming_kernels().copy_rows(to, to_pitch, from, from_pitch, rows, bytes);
  streaming_kernels().copy_cached_rows(to, to_pitch, from, from_pitch, rows, bytes, from_pitch > to_pitch);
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

// Counts down, to keep clear of the numbers of the commands that the core issues itself.
struct CommandSerials {
  uint64_t last = UINT64_MAX;
};

int32_t command(NativeCall* native, int64_t step, uint64_t control_word) {
  const auto& inputs = *static_cast<const RegionInputs*>(native->facts);
  Core& core = *native->x->core;
  const ControlState control{control_word};
  Exec x{.core = &core, .frame = inputs.scratch, .control = &control};
  x.serial = --core.attachments.get<CommandSerials>().last;
  x.step = &core.code.steps[step];
  x.pipe = *x.instr().pipe;
  try {
    x.step->run(x);
    ensure(x.status == Exec::Status::Done, {x.op(), " waits in compiled code"});
    core.tick();
    return 0;
  } catch (...) {
    native->failure = std::current_exception();
    return 1;
  }
}

void settle(NativeCall* native, const Byte* start, int64_t pitch, int64_t rows, int64_t bytes,
            int64_t is_written) {
  Core& core = *native->x->core;
  Buffer& ub = core.block.late_zeroed(MemorySpace::Vec, core.subblock);
  const int64_t first = start - ub.data();
  const int64_t end = first + (rows - 1) * pitch + bytes;
  const uint64_t pages = Buffer::pages(MemorySpace::Vec, first, end);
  if (is_written != 0 && (rows == 1 || pitch == bytes))
    ub.forgo_zeros(Buffer::whole_pages(MemorySpace::Vec, first, end));
  ub.zero(pages);
  if (is_written != 0) ub.note_written(pages);
}

}  // namespace

void provide_services(RegionInputs& inputs) {
  inputs.copy = copy;
  inputs.add = add;
  inputs.compute = compute;
  inputs.command = command;
  inputs.settle = settle;
}

}  // namespace pypto
