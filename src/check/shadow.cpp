#include "check/shadow.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace pypto::check {

void Layer::refine(int shift) {
  const int64_t count = kPageBytes >> shift;
  std::unique_ptr<Stamp[]> outgrown;
  const Stamp* coarse = cells_.get();
  if (count > capacity_) {
    outgrown = std::exchange(cells_, std::make_unique<Stamp[]>(count));
    capacity_ = static_cast<uint16_t>(count);
  }
  if (!empty()) {
    // Backwards, since the two may be the same cells.
    for (int64_t cell = count; cell-- > 0;) cells_[cell] = coarse[cell >> (shift_ - shift)];
  } else if (coarse == cells_.get()) {
    std::fill_n(cells_.get(), count, kNone);
  }
  shift_ = static_cast<uint8_t>(shift);
}

void Layer::assign(Range range, const Stamp& stamp) {
  if (range.size() == kPageBytes) clear();
  if (empty() && stamp.empty()) return;
  const int shift = std::countr_zero(static_cast<uint64_t>(range.first | range.end | kPageBytes));
  if (shift < shift_) refine(shift);
  std::fill_n(&cells_[(range.first & (kPageBytes - 1)) >> shift_], range.size() >> shift_, stamp);
}

void Shadow::flag_writers(Range range, Stamp::Flag flag, uint16_t slot) {
  for_each_page(range, [&](Page& page, Range in_page) {
    page.writer.for_each(in_page, [&](Stamp stamp, Range part) {
      stamp.flags |= flag;
      if (slot != 0) stamp.slot = slot;
      page.writer.assign(part, stamp);
    });
  });
}

}  // namespace pypto::check
