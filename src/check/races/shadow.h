// Shadow memory: for each byte of a buffer or storage, the latest accesses.
#pragma once

#include <atomic>
#include <bit>

#include "check/races/displaced.h"
#include "support/bytes.h"

namespace pypto::check {

constexpr int kPageShift = 12;
constexpr int64_t kPageBytes = int64_t{1} << kPageShift;

// One stamp for each byte of a page. It has a cell for each granule, which is the largest power of two that
// every edge so far has been a multiple of: a tile costs a few, a scatter one for each element. Only a cell
// that starts a run holds a stamp, so the length of a range costs next to nothing. A page with a single stamp
// needs no cells.
//
// Ranges are addresses in the whole buffer, and lie within one page.
class Layer {
 public:
  bool empty() const { return shift_ == kPageShift && whole_.empty(); }
  void assign(Range range, const Stamp& stamp);

  // Inlined, since GCC drops a call that only prefetches.
  [[gnu::always_inline]] void prefetch(int64_t address) const {
    if (shift_ == kPageShift) return;
    const int64_t cell = (address & (kPageBytes - 1)) >> shift_;
    __builtin_prefetch(&starts()[cell / 64]);
    __builtin_prefetch(&cells()[cell & ~63]);
    __builtin_prefetch(&cells()[cell]);
  }

  // The stamp at `range.first`. Shortens the range to the bytes that have that stamp.
  [[gnu::always_inline]] const Stamp& leading(Range& range) const {
    if (shift_ == kPageShift) return whole_;
    const int64_t page = range.first & -kPageBytes;
    const uint64_t first = (range.first - page) >> shift_;
    const uint64_t last = (range.end - 1 - page) >> shift_;
    const Stamp& stamp = cells()[start_of(first)];
    uint64_t next = start_after(first);
    while (next <= last && cells()[next] == stamp) next = start_after(next);
    if (next <= last) range.end = page + static_cast<int64_t>(next << shift_);
    return stamp;
  }

  // Calls `visit(stamp, part)` for each part of the range that has a stamp. It must copy the stamp before it
  // assigns.
  template <class Visit>
  void for_each(Range range, const Visit& visit) const {
    while (!range.empty()) {
      Range part = range;
      const Stamp& stamp = leading(part);
      if (!stamp.empty()) visit(stamp, part);
      range.first = part.end;
    }
  }

 private:
  // A bit for each cell says whether a run starts there. One does at the first cell of each word.
  uint64_t* starts() const { return words_.get(); }
  Stamp* cells() const { return reinterpret_cast<Stamp*>(words_.get() + (capacity_ + 63U) / 64); }
  uint64_t start_of(uint64_t cell) const {
    const uint64_t earlier = starts()[cell / 64] << (63 - cell % 64);
    if (earlier >> 63 != 0) [[likely]]
      return cell;
    return cell - std::countl_zero(earlier);
  }
  uint64_t start_after(uint64_t cell) const {
    const uint64_t later = starts()[cell / 64] >> (cell % 64) >> 1;
    return later != 0 ? cell + 1 + std::countr_zero(later) : (cell | 63) + 1;
  }

  void reset(int shift, const Stamp& stamp);
  void refine(int shift);
  void fill(Range range, const Stamp& stamp);

  Stamp whole_;  // if the granule is the page
  std::unique_ptr<uint64_t[]> words_;
  uint16_t capacity_ = 0;  // in cells
  uint8_t shift_ = kPageShift;
};

// Reads do not conflict with each other, nor do atomic updates, so a page keeps a few of each that
// are not ordered among themselves.
struct Visitors {
  // Calls `visit(stamp, part)`.
  template <class Visit>
  void for_each(Range range, const Visit& visit) const {
    for (const Layer& layer : layers) {
      if (!layer.empty()) layer.for_each(range, visit);
    }
    if (more) more->for_each(range, visit);
  }
  void erase(Range range);
  void displace(Range range, const Stamp& stamp);

  std::array<Layer, 3> layers;
  std::unique_ptr<Displaced> more;
};

struct alignas(64) Page {
  Visitors& visitors(Touch touch) {
    std::unique_ptr<Visitors>& kept = touch == Touch::Atomic ? atomics : readers;
    if (!kept) kept = std::make_unique<Visitors>();
    return *kept;
  }

  Layer writer;
  // Null until there is one.
  std::unique_ptr<Visitors> readers;
  std::unique_ptr<Visitors> atomics;
  std::atomic<bool> is_locked{false};  // see `PageLocks`
};

// Its pages are made when they are first touched, so that it costs what a launch touches.
class Shadow {
 public:
  Shadow() = default;
  explicit Shadow(int64_t bytes)
      : size_(round_up(bytes, kPageBytes)), books_(ceil_div(bytes, kPagesPerBook * kPageBytes)) {}

  int64_t size() const { return size_; }
  Page& page(uint64_t number) { return books_[number / kPagesPerBook].pages()[number % kPagesPerBook]; }

  // Calls `visit(page, part)` for each page that the range meets.
  template <class Visit>
  void for_each_page(Range range, const Visit& visit) {
    while (!range.empty()) {
      const Range part = range & Range{range.first, (range.first | (kPageBytes - 1)) + 1};
      visit(page(range.first >> kPageShift), part);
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
  static constexpr int64_t kPagesPerBook = 64;

  // Threads that hold different pages of GM may open the same one.
  class Book {
   public:
    Book() = default;
    Book(const Book&) = delete;
    Book& operator=(const Book&) = delete;
    ~Book() { delete[] pages_.load(std::memory_order_relaxed); }

    Page* pages() {
      Page* const pages = pages_.load(std::memory_order_acquire);
      return pages != nullptr ? pages : open();
    }

   private:
    Page* open();

    std::atomic<Page*> pages_{nullptr};
  };

  int64_t size_ = 0;
  std::vector<Book> books_;
};

}  // namespace pypto::check
