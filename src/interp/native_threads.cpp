#include "interp/native_threads.h"

#include <algorithm>

#include "interp/registers.h"
#include "machine/caches.h"
#include "machine/launch.h"
#include "machine/native.h"

namespace pypto {
namespace {

Window window_of(Exec& call, size_t arg) {
  if (call.value(arg).is(Kind::Scalar)) return {};
  const Access start = call.access(Use::Reads, arg, {});
  const int64_t capacity = call.capacity(start);
  if (start.start < 0 || start.start > capacity) return {};
  const int64_t elements = (capacity - start.start) / width(call.dtype(arg));
  const bool is_writable =
      start.space != MemorySpace::DDR || call.core->launch.arguments[start.owner].writable;
  const bool streams = start.space == MemorySpace::DDR && outgrows_caches(call, start.owner);
  return {call.touch(start), elements, is_writable ? elements : 0, streams ? 63 : -1};
}

int64_t declared_elements(const Type& type) {
  int64_t count = 1;
  for (const int64_t size : type.shape) count = far_mul(count, size);
  return count;
}

bool overlaps_another(const Exec& call, const std::vector<Window>& windows, size_t arg) {
  const auto end = [&](size_t i) {
    return windows[i].start +
           std::min(windows[i].readable, declared_elements(call.type(i))) * width(call.dtype(i));
  };
  for (size_t other = 0; other < windows.size(); ++other) {
    if (other != arg && windows[other].start < end(arg) && windows[arg].start < end(other)) return true;
  }
  return false;
}

template <class T>
void add_atomically(Byte* shared, const Byte* own, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if (load<T>(own, i) != 0)
      __atomic_fetch_add(reinterpret_cast<T*>(shared) + i, load<T>(own, i), __ATOMIC_RELAXED);
  }
}

}  // namespace

bool run_native_threads(Exec& call, void* entry) {
  const Code& code = *call.step->callee;
  const auto& details = *static_cast<const NativeThreads*>(code.native.details.get());
  std::vector<Window> windows;
  for (size_t arg = 0; arg < code.function.parameters.size(); ++arg) windows.push_back(window_of(call, arg));
  for (const size_t arg : details.private_sums) {
    const bool is_aligned = reinterpret_cast<uintptr_t>(windows[arg].start) % width(call.dtype(arg)) == 0;
    if (!is_aligned || overlaps_another(call, windows, arg)) return false;
  }
  const std::vector<Window> shared = windows;
  std::vector<AlignedBytes> sums;
  for (const size_t arg : details.private_sums) {
    const int64_t count = std::min(windows[arg].writable, declared_elements(call.type(arg)));
    windows[arg] = {sums.emplace_back(count * width(call.dtype(arg))).data(), count, count};
  }

  Exec x = body_exec(call, call.core->scratch(code.image.size() + details.warp_state_bytes));
  enter_body(call, x.frame);
  NativeCall native(x);
  native.facts = windows.data();
  native.enter(entry, x.frame);
  std::atomic_thread_fence(std::memory_order_seq_cst);  // streamed stores are weakly ordered

  for (const size_t arg : details.private_sums) {
    const auto add = bits(call.dtype(arg)) == 64 ? add_atomically<uint64_t> : add_atomically<uint32_t>;
    add(shared[arg].start, windows[arg].start, windows[arg].writable);
  }
  call.core->poll();  // short loops do not, and many of them take long
  return true;
}

}  // namespace pypto
