// Shadow memory: for each byte of a buffer or storage, the latest accesses.
#pragma once

#include "check/stamp.h"

namespace pypto::check {

constexpr int kPageShift = 12;
constexpr int64_t kPageBytes = int64_t{1} << kPageShift;

// One stamp for each byte of a page. It keeps one for each granule, which is the largest power of
// two that every edge so far has been a multiple of: a tile costs a few, a scatter one for each element.
//
// Ranges are addresses in the whole buffer, and lie within one page.
class Layer {
 public:
  bool empty() const { return shift_ == kUnused; }
  void clear() { shift_ = kUnused; }
  void assign(Range range, const Stamp& stamp);

  // The stamp at `range.first`. Shortens the range to the bytes that have that stamp.
  const Stamp& leading(Range& range) const {
    if (empty()) return kNone;
    const int64_t page = range.first & -kPageBytes;
    const Stamp* const first = &cells_[(range.first - page) >> shift_];
    const Stamp* const last = &cells_[(range.end - 1 - page) >> shift_];
    const Stamp* cell = first;
    while (cell != last && cell[1] == *first) ++cell;
    if (cell != last) range.end = page + ((cell + 1 - cells_.get()) << shift_);
    return *first;
  }

  // Calls `visit(stamp, part)` for each part of the range that has a stamp.
  template <class Visit>
  void for_each(Range range, const Visit& visit) const {
    while (!empty() && !range.empty()) {
      Range part = range;
      const Stamp stamp = leading(part);
      if (!stamp.empty()) visit(stamp, part);
      range.first = part.end;
    }
  }

 private:
  static constexpr uint8_t kUnused = 0xFF;
  static constexpr Stamp kNone{};

  void refine(int shift);

  std::unique_ptr<Stamp[]> cells_;
  uint16_t capacity_ = 0;
  uint8_t shift_ = kUnused;
};

// Reads do not conflict with each other, nor do atomic updates, so a page keeps a few of each that
// are not ordered among themselves.
struct Page {
  Layer writer;
  std::array<Layer, 3> readers;
  std::array<Layer, 2> atomics;
};

class Shadow {
 public:
  Shadow() = default;
  explicit Shadow(int64_t bytes) : pages_((bytes + kPageBytes - 1) >> kPageShift) {}

  int64_t size() const { return std::ssize(pages_) * kPageBytes; }

  // Calls `visit(page, part)` for each page that the range meets.
  template <class Visit>
  void for_each_page(Range range, const Visit& visit) {
    while (!range.empty()) {
      const Range part = range & Range{range.first, (range.first | (kPageBytes - 1)) + 1};
      visit(pages_[range.first >> kPageShift], part);
      range.first = part.end;
    }
  }

  template <class Visit>
  void for_each_writer(Range range, const Visit& visit) {
    for_each_page(range, [&](Page& page, Range part) { page.writer.for_each(part, visit); });
  }

  // `slot` replaces theirs, unless it is 0.
  void flag_writers(Range range, Stamp::Flag flag, uint16_t slot = 0);

 private:
  std::vector<Page> pages_;
};

}  // namespace pypto::check
