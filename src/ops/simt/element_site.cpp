#include "ops/simt/element_site.h"

#include <algorithm>
#include <utility>

#include "machine/launch.h"
#include "ops/simt/elements.h"

namespace pypto {
namespace {

enum : uint8_t { kArray, kElementOffset, kValueOrGuard };

// How many elements are reached with the offset as the last index, if the others are all 0.
int64_t first_row(const Exec& x) {
  const int64_t rank = x.type(kArray).rank();
  for (int64_t arg = x.step->arg_count - rank; arg + 1 < x.step->arg_count; ++arg) {
    if (!x.value(arg).is_constant() || x.value(arg).integer != 0) return 0;
  }
  if (!x.value(kArray).is(Kind::Tile)) return x.type(kArray).shape.back();
  return x.tile(kArray).rows > 0 ? x.tile(kArray).cols : 0;
}

// The usual size needs no call.
void copy_lanes(Byte* to, const Byte* from, int64_t bytes) {
  constexpr int64_t kUsual = 4 * kWarpSize;
  if (bytes == kUsual) std::memcpy(to, from, kUsual);
  else std::memcpy(to, from, bytes);
}

}  // namespace

void ElementSite::open(Exec& x) {
  const bool loads = thread_op(x.instr()) == ThreadOp::Load;
  const int64_t size = width(x.dtype(kArray));
  access_ = x.access(loads ? Use::Reads : Use::Writes, kArray, {.bytes = size, .pitch = size});
  has_guard_ = loads && x.has(kValueOrGuard);
  values_ = x.step->cells[loads ? x.step->arg_count : size_t{kValueOrGuard}];
  unchecked_ = x.checking() ? first_row(x) : kFarAway;
  const bool in_gm = access_.space == MemorySpace::DDR;
  const Argument* const argument = in_gm ? &x.core->launch.arguments[access_.owner] : nullptr;
  const Exec::Direct direct = x.direct(access_);
  buffer_ = direct.start;
  const bool is_plain = loads ? x.dtype(kArray) != DType::Bool : !in_gm || argument->writable;
  if (is_plain && access_.start >= 0) count_ = (direct.bytes - access_.start) / size;
}

// A warp walks a grid-stride loop on its own, in strides that no hardware prefetcher follows. One that
// looks rows up comes back for the rest of each.
void ElementSite::prefetch_next_trip(const Byte* elements) {
  const auto address = reinterpret_cast<uintptr_t>(elements);
  const uintptr_t stride = address - std::exchange(latest_, address);
  const uintptr_t ahead = address + (std::exchange(stride_, stride) == stride ? 2 * stride : 128);
  const auto fetch = [](uintptr_t line) {
    __builtin_prefetch(reinterpret_cast<const void*>(line));  // NOLINT(performance-no-int-to-ptr)
  };
  fetch(ahead);
  fetch(ahead + 64);
  fetch(ahead + 127);
}

void ElementSite::run(Exec& x, bool is_observed) {
  if (buffer_ == nullptr) open(x);
  const bool is_plain =
      x.core->watchpoint == nullptr && (!has_guard_ || (x.active & ~true_lanes(x.cell(kValueOrGuard))) == 0);
  if (is_plain && (move_neighbours(x, is_observed) || (!is_observed && gather_unobserved(x)))) return;
  x.step->run(x);
}

bool ElementSite::gather_unobserved(Exec& x) const {
  if (access_.use != Use::Reads) return false;
  const int64_t* const offsets = x.integers(kElementOffset);
  const auto are_below = [&](int64_t bound) {
    return bound > 0 && (warp_kernels().outside64(offsets, bound) & x.active) == 0;
  };
  if (!are_below(std::min(count_, unchecked_))) {
    if (!are_below(count_)) return false;
    check_axes(x, Use::Reads, x.active);
  }
  x.core->touched_gm |= access_.space == MemorySpace::DDR;
  gather(x.frame + values_, {buffer_ + access_.start, 0, offsets, 0}, access_.span.bytes, x.active);
  return true;
}

inline bool ElementSite::move_neighbours(Exec& x, bool is_observed) {
  const uint32_t lanes = x.active;
  const int64_t first = x.integer(kElementOffset);
  const int64_t count = lanes == ~0U ? kWarpSize : __builtin_ctz(~lanes);
  if (first < 0 || first > count_ - count || !warp_kernels().is_one_run(x.integers(kElementOffset), lanes))
    return false;

  if (first + count > unchecked_) check_axes(x, access_.use, lanes);
  const int64_t size = access_.span.bytes;
  access_.span.offset = first * size;
  access_.span.rows = count;
  Byte* const elements = buffer_ + access_.start + first * size;
  if (access_.space == MemorySpace::DDR) {
    x.core->touched_gm = true;
    prefetch_next_trip(elements);
  }
  if (is_observed) x.listener->accessing(x, access_, buffer_);
  if (access_.use == Use::Reads) copy_lanes(x.frame + values_, elements, count * size);
  else copy_lanes(elements, x.frame + values_, count * size);
  return true;
}

}  // namespace pypto
