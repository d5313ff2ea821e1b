#include "recording/wide/shadow.h"

#include <thread>

#include "recording/numbers.h"

namespace pypto::recording {
namespace {

// Calls `visit(page, bits in it, bits before it)`.
template <class Visit>
void for_each_page(Range range, const Visit& visit) {
  for (int64_t at = range.first; at < range.end;) {
    const int64_t first = at & (kPageBits - 1);
    const int64_t size = std::min(kPageBits - first, range.end - at);
    visit(at / kPageBits, Range{first, first + size}, at - range.first);
    at += size;
  }
}

Range overlapping(const Plane& plane, Range bits) {
  return {bits.first >> plane.element.shift, (bits.end + plane.element.size() - 1) >> plane.element.shift};
}

Note note_at(Plane& plane, int64_t index) { return {plane.distances()[index], plane.variances()[index]}; }

void zero(Plane& plane, Range elements) {
  std::fill_n(plane.distances() + elements.first, elements.size(), 0);
  std::fill_n(plane.variances() + elements.first, elements.size(), 0);
}

// The low bits of an integer are a narrower one. Any other part of an element has no exact counterpart.
std::optional<Element> low_part(Element element, int64_t size) {
  if (size == element.size()) return element;
  for (const DType dtype : {DType::Int8, DType::Int16, DType::Int32}) {
    if (is_integer(element.dtype) && bits(dtype) == size) return Element::of(dtype);
  }
  return std::nullopt;
}

// An element that was written in one dtype and is read in another, with its neighbours in a 64-bit word.
class Pun {
 public:
  Pun(const Byte* word, DType written, int64_t index, Note note) : variance_(note.variance) {
    std::memcpy(actual_.data(), word, actual_.size());
    exact_ = next_ = actual_;
    const double actual = decode_one(written, actual_.data(), index);
    const double exact = std::isfinite(actual) || note.distance == 0 ? actual + note.distance : note.distance;
    if (note.distance != 0) encode_one(written, exact_.data(), index, exact);
    // The code beside a dtype's largest may be a NaN.
    for (int bit = 0; bit < 2 && !std::isfinite(step_); ++bit) {
      next_ = actual_;
      next_[index * bits(written) / 8] ^= 1U << (index * bits(written) % 8 + bit);
      step_ = decode_one(written, next_.data(), index) - actual;
    }
    rest_ = exact - decode_one(written, exact_.data(), index);
  }

  // The bits that the exact number would have, and its noise at the rate at which the two dtypes' codes step.
  Note as(DType read, int64_t index) const {
    const double actual = decode_one(read, actual_.data(), index);
    const double slope = (decode_one(read, next_.data(), index) - actual) / step_;
    const double distance =
        decode_one(read, exact_.data(), index) - actual + (is_float(read) ? slope * rest_ : 0);
    if (!std::isfinite(distance) || !std::isfinite(slope)) return {0, 0 * variance_};
    return {distance, variance_ * slope * slope};
  }

 private:
  std::array<Byte, 8> actual_{};
  std::array<Byte, 8> exact_{};
  std::array<Byte, 8> next_{};
  double variance_;
  double step_ = kUnknown;
  double rest_;
};

bool correct_whole(Element element, Byte* bytes, int64_t index, double distance) {
  if (element == Element::bit()) {
    const auto bit = static_cast<Byte>(1U << (index % 8));
    bytes[index / 8] = distance > 0 ? bytes[index / 8] | bit : bytes[index / 8] & ~bit;
    return true;
  }
  const double exact = decode_one(element.dtype, bytes, index) + distance;
  if (rounded(element.dtype, exact) != exact) return false;
  encode_one(element.dtype, bytes, index, exact);
  return true;
}

// The elements of one page that are being read.
struct Reading {
  void add_punned(Plane& plane) const {
    const Element written = plane.element;
    const int64_t word = std::max({written.size(), element.size(), int64_t{8}});
    const Range indices = overlapping(plane, bits);
    for (int64_t i = indices.first; i < indices.end; ++i) {
      const Note note = note_at(plane, i);
      if (note.is_blank()) continue;
      const Range own{i << written.shift, (i + 1) << written.shift};
      const Range around{own.first / word * word, own.first / word * word + word};
      const Range touched = own & bits;
      std::optional<Pun> pun;
      if (written.shift > 0 && bits.contains(around) && bits.first % 8 == 0) {
        std::array<Byte, 8> copy{};
        std::memcpy(copy.data(), bytes + (around.first - bits.first) / 8, word / 8);
        pun.emplace(copy.data(), written.dtype, (own.first - around.first) >> written.shift, note);
      }
      for (int64_t k = touched.first >> element.shift; k << element.shift < touched.end; ++k) {
        const Note read =
            pun ? pun->as(element.dtype, k - (around.first >> element.shift)) : Note{0, kUnknown};
        distances[k - (bits.first >> element.shift)] += read.distance;
        variances[k - (bits.first >> element.shift)] += read.variance;
      }
    }
  }

  Element element;
  Range bits;
  const Byte* bytes;
  double* distances;
  double* variances;
};

}  // namespace

Plane* PlanePool::take(Element element) {
  constexpr int64_t kFirstChunk = 256 * kKiB;
  constexpr size_t kDoublings = 5;
  Plane* plane = free_[element.shift];
  if (plane != nullptr) {
    free_[element.shift] = plane->next;
  } else {
    const auto size = static_cast<int64_t>(sizeof(Plane) + sizeof(Note) * element.per_page());
    if (left_ < size) {
      left_ = kFirstChunk << std::min(chunks_.size(), kDoublings);
      next_ = chunks_.emplace_back(left_).data();
    }
    plane = reinterpret_cast<Plane*>(std::exchange(next_, next_ + size));
    left_ -= size;
  }
  plane->element = element;
  return plane;
}

class Shadow::Lock {
 public:
  Lock(const Shadow& shadow, int64_t page)
      : flag_(shadow.locks_.empty() ? nullptr : &shadow.locks_[(page / 16 * 67) % kLocks]) {
    while (flag_ != nullptr && flag_->test_and_set(std::memory_order_acquire)) std::this_thread::yield();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    if (flag_ != nullptr) flag_->clear(std::memory_order_release);
  }

 private:
  std::atomic_flag* flag_;
};

bool Shadow::is_blank(Range range) const {
  for (int64_t page = range.first / kPageBits; page * kPageBits < range.end; ++page) {
    const Lock lock(*this, page);
    if (planes(page) != nullptr) return false;
  }
  return true;
}

bool Shadow::is_changed(Range range) const {
  bool found = false;
  for_each_page(range, [&](int64_t page, Range bits, int64_t /*before*/) {
    const Lock lock(*this, page);
    for (Plane* plane = planes(page); plane != nullptr && !found; plane = plane->next) {
      const Range indices = overlapping(*plane, bits);
      for (int64_t i = indices.first; i < indices.end; ++i)
        found |= plane->distances()[i] != 0 || std::isnan(plane->variances()[i]);
    }
  });
  return found;
}

bool Shadow::read(int64_t address, Element element, const Byte* bytes, int64_t count, double* distances,
                  double* variances) const {
  address &= -element.size();
  const Range range{address, address + (count << element.shift)};
  if (is_blank(range)) return false;
  for_each_page(range, [&](int64_t page, Range bits, int64_t before) {
    const Reading reading{element, bits, bytes + before / 8, distances + (before >> element.shift),
                          variances + (before >> element.shift)};
    const int64_t size = bits.size() >> element.shift;
    const Lock lock(*this, page);
    Plane* own = planes(page);
    while (own != nullptr && own->element != element) own = own->next;
    if (own != nullptr) {
      std::copy_n(own->distances() + (bits.first >> element.shift), size, reading.distances);
      std::copy_n(own->variances() + (bits.first >> element.shift), size, reading.variances);
    } else {
      std::fill_n(reading.distances, size, 0);
      std::fill_n(reading.variances, size, 0);
    }
    for (Plane* other = planes(page); other != nullptr; other = other->next) {
      if (other != own) reading.add_punned(*other);
    }
  });
  return true;
}

void Shadow::correct_wholes(Range range, Byte* bytes) {
  for_each_page(range, [&](int64_t page, Range bits, int64_t before) {
    const Lock lock(*this, page);
    for (Plane* plane = planes(page); plane != nullptr; plane = plane->next) {
      const Element element = plane->element;
      if (is_float(element.dtype) || ((bits.first | before) & (element.size() - 1)) != 0) continue;
      const int64_t first = bits.first >> element.shift;
      for (int64_t i = first; i < bits.end >> element.shift; ++i) {
        double& distance = plane->distances()[i];
        if (distance != 0 && correct_whole(element, bytes, (before >> element.shift) + i - first, distance))
          distance = 0;
      }
    }
  });
}

Plane& Shadow::plane(int64_t page, Element element, bool is_overwritten, PlanePool& pool) {
  if (page >= std::ssize(pages_)) pages_.resize(page + 1);
  for (Plane* found = pages_[page]; found != nullptr; found = found->next) {
    if (found->element == element) return *found;
  }
  Plane* made = pool.take(element);
  made->next = std::exchange(pages_[page], made);
  if (!is_overwritten) zero(*made, {0, element.per_page()});
  return *made;
}

void Shadow::clear_page(int64_t page, Range bits, PlanePool& pool) {
  for (Plane* each = planes(page); each != nullptr && bits.size() < kPageBits; each = each->next)
    zero(*each, overlapping(*each, bits));
  while (bits.size() == kPageBits && planes(page) != nullptr)
    pool.give_back(std::exchange(pages_[page], pages_[page]->next));
}

void Shadow::clear(Range range, PlanePool& pool) {
  for_each_page(range & Range{0, std::ssize(pages_) * kPageBits},
                [&](int64_t page, Range bits, int64_t /*before*/) {
                  const Lock lock(*this, page);
                  clear_page(page, bits, pool);
                });
}

void Shadow::write(int64_t address, Element element, const double* distances, const double* variances,
                   int64_t count, PlanePool& pool) {
  address &= -element.size();
  for_each_page({address, address + (count << element.shift)}, [&](int64_t page, Range bits, int64_t before) {
    const Lock lock(*this, page);
    const Plane* first = planes(page);
    if (first != nullptr && (first->next != nullptr || first->element != element))
      clear_page(page, bits, pool);
    Plane& own = plane(page, element, bits.size() == kPageBits, pool);
    const int64_t size = bits.size() >> element.shift;
    std::copy_n(distances + (before >> element.shift), size, own.distances() + (bits.first >> element.shift));
    std::copy_n(variances + (before >> element.shift), size, own.variances() + (bits.first >> element.shift));
  });
}

void Shadow::put(int64_t address, Element element, Note note, PlanePool& pool) {
  const Lock lock(*this, address / kPageBits);
  Plane& own = plane(address / kPageBits, element, false, pool);
  const int64_t index = address % kPageBits >> element.shift;
  own.distances()[index] = note.distance;
  own.variances()[index] = note.variance;
}

void Shadow::copy_plane(int64_t to, Plane& from, Range bits, PlanePool& pool) {
  const Element element = from.element;
  const int64_t first = to % kPageBits;
  const Range indices = overlapping(from, bits);
  if (((bits.first | bits.end | first) & (element.size() - 1)) == 0) {
    Plane& own = plane(to / kPageBits, element, bits.size() == kPageBits, pool);
    std::copy_n(from.distances() + indices.first, indices.size(), own.distances() + (first >> element.shift));
    std::copy_n(from.variances() + indices.first, indices.size(), own.variances() + (first >> element.shift));
    return;
  }
  for (int64_t i = indices.first; i < indices.end; ++i) {
    const Note note = note_at(from, i);
    const Range piece = Range{i << element.shift, (i + 1) << element.shift} & bits;
    const int64_t at = first + piece.first - bits.first;
    const std::optional<Element> kept =
        piece.first == i << element.shift ? low_part(element, piece.size()) : std::nullopt;
    if (note.is_blank() || !kept || at % kept->size() != 0) continue;
    Plane& own = plane(to / kPageBits, *kept, false, pool);
    own.distances()[at >> kept->shift] = note.distance;
    own.variances()[at >> kept->shift] = note.variance;
  }
}

void Shadow::copy(int64_t to, const Shadow& source, int64_t from, int64_t size, PlanePool& pool) {
  for_each_page({to, to + size}, [&](int64_t page, Range bits, int64_t before) {
    const Lock lock(*this, page);
    clear_page(page, bits, pool);
    for_each_page({from + before, from + before + bits.size()},
                  [&](int64_t its, Range taken, int64_t offset) {
                    const Lock other(source, its);
                    for (Plane* each = source.planes(its); each != nullptr; each = each->next)
                      copy_plane(to + before + offset, *each, taken, pool);
                  });
  });
}

void Shadow::add(int64_t to, const Shadow& source, int64_t from, int64_t size, PlanePool& pool) {
  for (Plane* each = source.planes(from / kPageBits); each != nullptr; each = each->next) {
    Plane& own = plane(to / kPageBits, each->element, false, pool);
    const Range indices = overlapping(*each, {from % kPageBits, from % kPageBits + size});
    for (int64_t i = indices.first; i < indices.end; ++i) {
      own.distances()[i] += each->distances()[i];
      own.variances()[i] += each->variances()[i];
    }
  }
}

void Shadow::scatter(int64_t to, int64_t to_step, const Shadow& source, int64_t from, int64_t from_step,
                     int64_t size, int64_t count, PlanePool& pool) {
  const int64_t last_to = to + (count - 1) * to_step;
  const int64_t last_from = from + (count - 1) * from_step;
  Plane* const only = source.locks_.empty() ? source.planes(from / kPageBits) : nullptr;
  const bool is_simple = only != nullptr && only->next == nullptr && only->element.size() == size &&
                         ((to | to_step | from | from_step) & (size - 1)) == 0 && locks_.empty() &&
                         (to ^ last_to) < kPageBits && (from ^ last_from) < kPageBits;
  if (!is_simple) {
    for (int64_t i = 0; i < count; ++i) copy(to + i * to_step, source, from + i * from_step, size, pool);
    return;
  }
  Plane& own = plane(to / kPageBits, only->element, false, pool);
  const int shift = only->element.shift;
  for (int64_t i = 0, k = to % kPageBits >> shift, j = from % kPageBits >> shift; i < count;
       ++i, k += to_step >> shift, j += from_step >> shift) {
    own.distances()[k] = only->distances()[j];
    own.variances()[k] = only->variances()[j];
  }
}

}  // namespace pypto::recording
