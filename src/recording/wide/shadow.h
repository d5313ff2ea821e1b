// Shadow memory: beside an element, how far the exact number lies from it, and the variance of its noise.
//
// A page has a plane of those notes for each dtype that it was written in, and none where all is exact. So
// moves need not know the dtype, and reading in another dtype can convert. Addresses count bits.
#pragma once

#include <atomic>
#include <bit>
#include <limits>
#include <utility>

#include "recording/flow/ports.h"
#include "recording/pages.h"

namespace pypto::recording {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();  // as a variance

struct Note {
  bool is_blank() const { return distance == 0 && variance == 0; }

  double distance = 0;
  double variance = 0;
};

// A dtype, or a bit of a mask.
struct Element {
  static Element of(DType dtype) { return {dtype, static_cast<uint8_t>(std::countr_zero(0U + bits(dtype)))}; }
  static constexpr Element bit() { return {DType::Bool, 0}; }

  int64_t size() const { return int64_t{1} << shift; }
  int64_t per_page() const { return kPageBits >> shift; }
  bool operator==(const Element&) const = default;

  DType dtype;
  uint8_t shift;
};

struct alignas(32) Plane {
  double* distances() { return reinterpret_cast<double*>(this + 1); }
  double* variances() { return distances() + element.per_page(); }

  Plane* next;
  Element element;
};

// For one thread. A plane may go back to another pool than it came from, so all must end together.
class PlanePool {
 public:
  Plane* take(Element element);
  void give_back(Plane* plane) { plane->next = std::exchange(free_[plane->element.shift], plane); }

 private:
  std::array<Plane*, 7> free_{};
  std::vector<HostPages> chunks_;
  Byte* next_ = nullptr;
  int64_t left_ = 0;
};

class Shadow {
 public:
  Shadow() = default;
  // For several threads, and so many bits.
  explicit Shadow(int64_t size) : pages_(ceil_div(size, kPageBits) + 1), locks_(kLocks) {}

  // False also if notes were only overwritten in part of a page.
  bool is_blank(Range range) const;
  // Whether a number there is not known, or is an integer or a truth value that rounding has changed.
  bool is_changed(Range range) const;
  // Fills in the notes of `count` elements, whose bytes are given, and returns whether they have any plane.
  bool read(int64_t address, Element element, const Byte* bytes, int64_t count, double* distances,
            double* variances) const;

  // Gives the integers and truth values in `bytes` their exact values, where those fit.
  void correct_wholes(Range range, Byte* bytes);
  void clear(Range range, PlanePool& pool);
  void clear(PlanePool& pool) {
    for (size_t page = 0; page < pages_.size(); ++page) {
      if (pages_[page] != nullptr) clear_page(static_cast<int64_t>(page), {0, kPageBits}, pool);
    }
  }
  void write(int64_t address, Element element, const double* distances, const double* variances,
             int64_t count, PlanePool& pool);
  // Leaves the other planes alone.
  void put(int64_t address, Element element, Note note, PlanePool& pool);
  // The two must not overlap.
  void copy(int64_t to, const Shadow& source, int64_t from, int64_t size, PlanePool& pool);
  // Adds the notes at the same place in a page of another shadow. Neither may be shared.
  void add(int64_t to, const Shadow& source, int64_t from, int64_t size, PlanePool& pool);
  // Copies `count` pieces, whose targets are blank so far.
  void scatter(int64_t to, int64_t to_step, const Shadow& source, int64_t from, int64_t from_step,
               int64_t size, int64_t count, PlanePool& pool);

 private:
  static constexpr size_t kLocks = 1024;
  class Lock;

  Plane* planes(int64_t page) const { return page < std::ssize(pages_) ? pages_[page] : nullptr; }
  Plane& plane(int64_t page, Element element, bool is_overwritten, PlanePool& pool);
  void clear_page(int64_t page, Range bits, PlanePool& pool);
  void copy_plane(int64_t to, Plane& from, Range bits, PlanePool& pool);

  std::vector<Plane*> pages_;
  mutable std::vector<std::atomic_flag> locks_;
};

}  // namespace pypto::recording
