#include "interp/windows.h"

#include <algorithm>

#include "machine/caches.h"
#include "machine/launch.h"
#include "ops/scalar/lanes.h"
#include "ops/simt/instructions.h"

namespace pypto {
namespace {

Window window_of(Exec& call, size_t arg) {
  if (call.value(arg).is(Kind::Scalar)) return {};
  const Access start = call.access(Use::Reads, arg, {});
  const int64_t capacity = call.capacity(start);
  if (start.start < 0 || start.start > capacity) return {};
  const int64_t elements = (capacity - start.start) / width(call.dtype(arg));
  const bool is_writable =
      start.space != MemorySpace::DDR ||
      (call.core->launch.arguments[start.owner].writable && call.core->watchpoint == nullptr);
  const bool streams = start.space == MemorySpace::DDR && outgrows_caches(call, start.owner);
  return {call.touch(start), elements, is_writable ? elements : 0, streams ? 63 : -1};
}

int64_t declared_elements(const Type& type) {
  int64_t count = 1;
  for (const int64_t size : type.shape) count = far_mul(count, size);
  return count;
}

template <class T>
void move_sums(Byte* shared, Byte* own, int64_t bytes) {
  for (int64_t i = 0; i < bytes / int64_t{sizeof(T)}; ++i) {
    if (load<T>(own, i) != 0)
      __atomic_fetch_add(reinterpret_cast<T*>(shared) + i, load<T>(own, i), __ATOMIC_RELAXED);
  }
  std::memset(own, 0, bytes);
}

uintptr_t address_of(const Byte* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace

void Windows::open(Exec& call, const NativeThreads& details) {
  windows_.clear();
  private_.clear();
  for (size_t arg = 0; arg < call.step->arg_count; ++arg) windows_.push_back(window_of(call, arg));
  if (details.private_sums.empty()) return;
  for (const size_t arg : details.private_sums) {
    Window& window = windows_[arg];
    const bool is_aligned = address_of(window.start) % width(call.dtype(arg)) == 0;
    window.readable = window.writable =
        is_aligned ? std::min(window.writable, declared_elements(call.type(arg))) : 0;
  }
  for (const size_t arg : details.private_sums) privatise(call, arg);
  int64_t bytes = 0;
  for (size_t i = 0; i < private_.size(); ++i) {
    // A later one may have cut it short.
    private_[i].bytes = windows_[details.private_sums[i]].writable * private_[i].width;
    private_[i].own = std::exchange(bytes, bytes + round_up(private_[i].bytes, 64));
  }
  if (std::ssize(sums_) < bytes) sums_ = AlignedBytes(bytes);
  for (size_t i = 0; i < private_.size(); ++i)
    windows_[details.private_sums[i]].start = sums_.data() + private_[i].own;
}

// Any other view ends where the sums begin, so that an access to them calls back.
void Windows::privatise(const Exec& call, size_t arg) {
  const int64_t size = width(call.dtype(arg));
  private_.push_back({windows_[arg].start, windows_[arg].writable * size, size, 0});
  const uintptr_t first = address_of(private_.back().shared);
  const uintptr_t end = first + private_.back().bytes;
  for (size_t other = 0; other < windows_.size() && first != end; ++other) {
    Window& window = windows_[other];
    const uintptr_t start = address_of(window.start);
    if (other == arg || window.readable == 0 || start >= end) continue;
    const int64_t before = start < first ? static_cast<int64_t>(first - start) / width(call.dtype(other)) : 0;
    window.readable = std::min(window.readable, before);
    window.writable = std::min(window.writable, before);
  }
}

void Windows::before_step(const Exec& x) {
  if (private_.empty() || !accesses_memory(x.instr()) || !x.value(0).is(Kind::Tensor)) return;
  const Pointer& pointer = x.as<Pointer>(0);
  const uintptr_t start = address_of(x.core->launch.arguments[pointer.argument].storage) + pointer.offset;
  const int64_t size = width(x.dtype(0));
  bool meets_sums = false;
  for_each_lane(x.active, [&](int lane) {
    const uintptr_t element = start + far_mul(x.integers(1)[lane], size);
    for (const PrivateSums& sums : private_)
      meets_sums |=
          element < address_of(sums.shared) + sums.bytes && address_of(sums.shared) < element + size;
  });
  if (meets_sums) flush_sums();
}

void Windows::flush_sums() {
  for (const PrivateSums& sums : private_) {
    const auto move = sums.width == 8 ? move_sums<uint64_t> : move_sums<uint32_t>;
    if (sums.bytes > 0) move(sums.shared, sums_.data() + sums.own, sums.bytes);
  }
}

void Windows::publish() {
  std::atomic_thread_fence(std::memory_order_seq_cst);  // streamed stores are weakly ordered
  flush_sums();
}

}  // namespace pypto
