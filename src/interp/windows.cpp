#include "interp/windows.h"

#include <algorithm>
#include <utility>

#include "machine/launch.h"
#include "ops/scalar/lanes.h"
#include "support/address_lock.h"

namespace pypto {
namespace {

// UB is zeroed late, so the window ends soon after the tile.
Exec::Direct open_tile(const Exec& call, size_t arg, const Access& start) {
  constexpr int64_t kSlack = kWarpSize * sizeof(int64_t);  // for the inactive lanes of a last warp
  const int64_t end =
      std::min(far_add(start.start, declared_elements(call.type(arg)) * width(call.dtype(arg)) + kSlack),
               call.core->launch.executable.declared_bytes(start.space));
  Buffer& buffer = call.core->block.late_zeroed(start.space, start.owner);
  const uint64_t pages = Buffer::pages(start.space, start.start, end);
  buffer.zero(pages);
  buffer.note_written(pages);
  return {buffer.data(), end};
}

Window window_of(Exec& call, size_t arg) {
  if (call.value(arg).is(Kind::Scalar)) return {};
  const Access start = call.access(Use::Reads, arg, {});
  const auto [memory, capacity] =
      start.space == MemorySpace::DDR ? call.direct(start) : open_tile(call, arg, start);
  if (start.start < 0 || start.start > capacity) return {};
  const int64_t elements = (capacity - start.start) / width(call.dtype(arg));
  const bool is_writable =
      start.space != MemorySpace::DDR ||
      (call.core->launch.arguments[start.owner].writable && call.core->watchpoint == nullptr);
  const bool streams = start.space == MemorySpace::DDR && capacity >= call.core->launch.least_streamed;
  call.core->touched_gm |= start.space == MemorySpace::DDR;
  return {memory + start.start, elements, is_writable ? elements : 0, streams ? 63 : -1};
}

// Another block may be storing to an element that this one never added to.
template <class T>
void move_sums(Byte* shared, Byte* own, int64_t bytes) {
  AddressLock lock;
  lock.hold(shared, bytes);
  for (int64_t i = 0; i < bytes / int64_t{sizeof(T)}; ++i) {
    if (load<T>(own, i) != 0) store<T>(shared, i, load<T>(shared, i) + load<T>(own, i));
  }
  std::memset(own, 0, bytes);
}

uintptr_t address_of(const Byte* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace

ThreadContext Windows::open(Exec& call, const NativeThreads& details) {
  windows_.clear();
  targets_.clear();
  streams_ = false;
  for (size_t arg = 0; arg < call.step->arg_count; ++arg) {
    Window& window = windows_.emplace_back(window_of(call, arg));
    streams_ |= window.streaming_mask != -1;
    if (call.value(arg).is(Kind::Tile))
      window.valid_shape = {static_cast<uint32_t>(call.tile(arg).rows),
                            static_cast<uint32_t>(call.tile(arg).cols)};
  }
  if (!details.deferred.empty()) defer(call, details.deferred);
  return {windows_.data(), log_.get(), static_cast<uint32_t>(call.core->index),
          static_cast<uint32_t>(call.core->launch.core_count(Side::Vector))};
}

void Windows::defer(const Exec& call, std::span<const NativeThreads::Deferred> parameters) {
  for (const auto [arg, sums_privately] : parameters) {
    Window& window = windows_[arg];
    const bool is_aligned = address_of(window.start) % width(call.dtype(arg)) == 0;
    window.readable = window.writable =
        is_aligned ? std::min(window.writable, declared_elements(call.type(arg))) : 0;
  }
  for (const auto [arg, sums_privately] : parameters) exclude_others(call, arg);
  int64_t sum_bytes = 0;
  for (const auto [arg, sums_privately] : parameters) {
    const int64_t size = width(call.dtype(arg));
    Target& target =
        targets_.emplace_back(Target{windows_[arg].start, windows_[arg].writable * size, size, {}});
    if (sums_privately) target.sums = std::exchange(sum_bytes, sum_bytes + round_up(target.bytes, 64));
    else if (!log_) log_ = std::make_unique<AtomicLog>();
  }
  if (std::ssize(sums_) < sum_bytes) sums_ = AlignedBytes(sum_bytes);
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (const std::optional<int64_t> sums = targets_[i].sums)
      windows_[parameters[i].parameter].start = sums_.data() + *sums;
  }
}

// Any other view ends where this one begins, so that an access to it calls back.
void Windows::exclude_others(const Exec& call, size_t arg) {
  const uintptr_t first = address_of(windows_[arg].start);
  const uintptr_t end = first + windows_[arg].writable * width(call.dtype(arg));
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
  if (targets_.empty()) return;
  if (thread_op(x.instr()) == ThreadOp::Fence) return apply_deferred();
  if (!accesses_memory(x.instr()) || !x.value(0).is(Kind::Tensor)) return;
  const Pointer& pointer = x.as<Pointer>(0);
  const uintptr_t start = address_of(x.core->launch.arguments[pointer.argument].storage) + pointer.offset;
  const int64_t size = width(x.dtype(0));
  bool meets_target = false;
  for_each_lane(x.active, [&](int lane) {
    const uintptr_t element = start + far_mul(x.integers(1)[lane], size);
    for (const Target& target : targets_)
      meets_target |=
          element < address_of(target.start) + target.bytes && address_of(target.start) < element + size;
  });
  if (meets_target) apply_deferred();
}

void Windows::apply_deferred() {
  if (log_) AtomicLog::apply(log_.get());
  for (const Target& target : targets_) {
    const auto move = target.width == 8 ? move_sums<uint64_t> : move_sums<uint32_t>;
    if (target.sums && target.bytes > 0) move(target.start, sums_.data() + *target.sums, target.bytes);
  }
}

void Windows::publish() {
  if (streams_) std::atomic_thread_fence(std::memory_order_seq_cst);  // streamed stores are weakly ordered
  if (!targets_.empty()) apply_deferred();
}

}  // namespace pypto
