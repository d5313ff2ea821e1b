#include "check/races/shadow.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace pypto::check {

// Leaves only that stamp, in granules of this size.
void Layer::reset(int shift, const Stamp& stamp) {
  const int64_t count = kPageBytes >> shift;
  const int64_t words = (count + 63) / 64;
  if (count > capacity_) {
    words_ = std::make_unique_for_overwrite<uint64_t[]>(words + count * sizeof(Stamp) / sizeof(uint64_t));
    capacity_ = static_cast<uint16_t>(count);
  }
  for (int64_t word = 0; word < words; ++word) {
    starts()[word] = 1;
    cells()[64 * word] = stamp;
  }
  shift_ = static_cast<uint8_t>(shift);
}

void Layer::refine(int shift) {
  if (shift_ == kPageShift) return reset(shift, whole_);
  thread_local std::vector<std::pair<Range, Stamp>> runs;
  runs.clear();
  for_each({0, kPageBytes}, [](const Stamp& stamp, Range range) { runs.emplace_back(range, stamp); });
  reset(shift, {});
  for (const auto& [range, stamp] : runs) fill(range, stamp);
}

void Layer::fill(Range range, const Stamp& stamp) {
  const uint64_t first = (range.first & (kPageBytes - 1)) >> shift_;
  const uint64_t end = first + (range.size() >> shift_);
  Stamp* const stamps = cells();
  if (end % 64 != 0 && (range.end & (kPageBytes - 1)) != 0 && ((starts()[end / 64] >> (end % 64)) & 1) == 0) {
    stamps[end] = stamps[start_of(end)];
    starts()[end / 64] |= uint64_t{1} << (end % 64);
  }
  for (uint64_t cell = first; cell < end; cell = (cell | 63) + 1) {
    const uint64_t covered = ~uint64_t{0} >> (63 - (std::min(end - 1, cell | 63) - cell)) << (cell % 64);
    starts()[cell / 64] = (starts()[cell / 64] & ~covered) | uint64_t{1} << (cell % 64);
    stamps[cell] = stamp;
  }
}

void Layer::assign(Range range, const Stamp& stamp) {
  if (range.size() == kPageBytes) {
    whole_ = stamp;
    shift_ = kPageShift;
    return;
  }
  if (empty() && stamp.empty()) return;
  const int shift = std::countr_zero(static_cast<uint64_t>(range.first | range.end | kPageBytes));
  if (shift < shift_) refine(shift);
  fill(range, stamp);
}

void Visitors::erase(Range range) {
  for (Layer& layer : layers) {
    if (layer.empty()) continue;
    Range part = range;
    if (!layer.leading(part).empty() || part != range) layer.assign(range, {});
  }
  if (more) more->erase(range);
}

void Visitors::displace(Range range, const Stamp& stamp) {
  if (!more) more = std::make_unique<Displaced>();
  more->add(range, stamp);
}

Page* Shadow::Book::open() {
  auto made = std::make_unique<Page[]>(kPagesPerBook);
  Page* known = nullptr;
  return pages_.compare_exchange_strong(known, made.get()) ? made.release() : known;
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
