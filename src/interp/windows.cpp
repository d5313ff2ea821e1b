#include "interp/windows.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "machine/launch.h"
#include "ops/scalar/lanes.h"
#include "support/address_lock.h"

namespace pypto {
namespace {

// Returns the pages of UB that it covers. UB is zeroed late, so it ends soon after the tile.
uint64_t open_tile(Window& window, const Exec& call, size_t arg) {
  constexpr int64_t kSlack = kWarpSize * sizeof(int64_t);  // for the inactive lanes of a last warp
  const Tile& tile = call.tile(arg);
  const int64_t size = width(call.dtype(arg));
  const int64_t end = std::min(far_add(tile.address, call.type(arg).elements() * size + kSlack),
                               call.core->launch.executable.declared_bytes(MemorySpace::Vec));
  window.valid_shape = {static_cast<uint32_t>(tile.rows), static_cast<uint32_t>(tile.cols)};
  if (tile.address < 0 || tile.address >= end) return 0;
  window.start = call.core->block.late_zeroed(MemorySpace::Vec, call.core->subblock).data() + tile.address;
  window.readable = window.writable = (end - tile.address) >> std::countr_zero(static_cast<uint64_t>(size));
  return Buffer::pages(MemorySpace::Vec, tile.address, end);
}

void open_tensor(Window& window, const Exec& call, size_t arg) {
  Core& core = *call.core;
  const Pointer& pointer = call.as<Pointer>(arg);
  const Argument& argument = core.launch.arguments[pointer.argument];
  if (pointer.offset < 0 || pointer.offset > argument.size) return;
  core.touched_gm = true;
  window.start = argument.storage + pointer.offset;
  window.readable =
      (argument.size - pointer.offset) >> std::countr_zero(static_cast<uint64_t>(width(call.dtype(arg))));
  if (argument.writable && core.watchpoint == nullptr) window.writable = window.readable;
  if (argument.size >= core.launch.least_streamed) window.streaming_mask = 63;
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
  windows_.assign(call.step->arg_count, {});
  targets_.clear();
  streams_ = false;
  pages_ = 0;
  for (size_t arg = 0; arg < call.step->arg_count; ++arg) {
    if (call.value(arg).is(Kind::Tile)) pages_ |= open_tile(windows_[arg], call, arg);
    else if (call.value(arg).is(Kind::Tensor)) open_tensor(windows_[arg], call, arg);
    streams_ |= windows_[arg].streaming_mask != -1;
  }
  prepare_tiles(*call.core);
  if (!details.deferred.empty()) defer(call, details.deferred);
  return {windows_.data(), log_.get(), 0, static_cast<uint32_t>(call.core->launch.core_count(Side::Vector))};
}

void Windows::prepare_tiles(Core& core) const {
  if (pages_ == 0) return;
  Buffer& ub = core.block.late_zeroed(MemorySpace::Vec, core.subblock);
  ub.zero(pages_);
  ub.note_written(pages_);
}

void Windows::start_next_block(Core& core) const {
  if (pages_ != 0) core.block.late_zeroed(MemorySpace::Vec, core.subblock).open(MemorySpace::Vec);
  prepare_tiles(core);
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
