#include "check/races/page_locks.h"

#include <algorithm>
#include <thread>

#include "check/footprint.h"
#include "check/races/box.h"
#include "machine/launch.h"

namespace pypto::check {

void PageLocks::lock(const Access& access, const GlobalMemory::View& view, Launch& launch) {
  Shadow& shadow = view.storage->shadow;
  if (const std::optional<Box> box = Box::of(access); box && box->rows == 1) {
    const int64_t first = box->first + view.shift;
    return shadow.for_each_page({first, first + box->bytes}, [&](Page& page, Range) { lock(page, launch); });
  }
  wanted_.clear();
  bool ascends = true;
  for_each_range(access, [&](Range range, int64_t /*row*/) {
    const int64_t last = (range.end - 1 + view.shift) >> kPageShift;
    for (int64_t number = (range.first + view.shift) >> kPageShift; number <= last; ++number) {
      ascends &= wanted_.empty() || number >= wanted_.back();
      if (wanted_.empty() || number != wanted_.back()) wanted_.push_back(number);
    }
  });
  // All threads lock in one order.
  if (!ascends) {
    std::ranges::sort(wanted_);
    wanted_.erase(std::unique(wanted_.begin(), wanted_.end()), wanted_.end());
  }
  // Each lock waits for its own cache miss, so these are made together.
  for (const int64_t number : wanted_) __builtin_prefetch(&shadow.page(number), 1);
  for (const int64_t number : wanted_) lock(shadow.page(number), launch);
}

void PageLocks::lock(Page& page, Launch& launch) {
  constexpr int kSpinsBeforeYielding = 2000;
  for (int spins = 0; page.is_locked.exchange(true, std::memory_order_acquire);) {
    while (page.is_locked.load(std::memory_order_relaxed)) {
      if (++spins % kSpinsBeforeYielding != 0) continue;
      spins = 0;
      launch.poll();  // throws if the holder has failed
      std::this_thread::yield();
    }
  }
  held_.push_back(&page);
}

}  // namespace pypto::check
