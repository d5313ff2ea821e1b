// Which bits of buffers and frames are undefined, and the mark of their origin.
#pragma once

#include <bit>
#include <deque>

#include "check/undefined/origins.h"
#include "machine/spaces.h"

namespace pypto::check {

// The state of one chunk of a buffer.
struct Pattern {
  static constexpr int kShift = 8;
  static constexpr int64_t kBytes = int64_t{1} << kShift;

  std::array<Byte, kBytes> bits;
  std::array<Mark, kBytes> marks;  // 0 for an undefined byte that nothing has written or read
  Range hull;                      // no byte outside it is undefined
};

// One copy of each pattern, so that its address can stand for it. Thread-safe.
class Patterns {
 public:
  // Null if there are too many.
  const Pattern* intern(const Pattern& pattern);

 private:
  std::mutex mutex_;
  std::deque<Pattern> patterns_;
  std::unordered_map<std::string_view, const Pattern*> by_content_;
};

// An on-chip buffer. Its chunks share their patterns until they change.
class BufferMarks {
 public:
  BufferMarks() = default;
  explicit BufferMarks(int64_t bytes);

  bool exists() const { return !chunks_.empty(); }

  bool is_defined(Range range) {
    return all_marked(range, [&](int64_t chunk) { return scan(chunk, range); });
  }
  void define(Range range) {
    all_marked(range, [&](int64_t chunk) {
      define(chunk, range);
      return true;
    });
  }
  // The same for what an access touches.
  bool is_defined(const Access& access, Range bounds);
  void define(const Access& access);
  // Undefines the bytes that are defined. The others keep their origin.
  void spoil(Range range, Mark mark);
  // Gives the undefined bytes that have no mark this one.
  void name(Range range, Mark mark);

  void read(Range range, Byte* bits, Mark* marks) const;
  void write(Range range, const Byte* bits, const Mark* marks);

  static int64_t first_chunk(Range range) { return range.first >> Pattern::kShift; }
  static int64_t last_chunk(Range range) { return (range.end - 1) >> Pattern::kShift; }
  static Range range_of(int64_t chunk) { return {chunk << Pattern::kShift, (chunk + 1) << Pattern::kShift}; }

  // Null if all of it is defined.
  const Pattern* pattern(int64_t chunk) const { return chunks_[chunk]; }
  // Makes the chunk's pattern one that lasts. False if there is no room for it.
  bool share(int64_t chunk, Patterns& patterns) { return !is_own(chunk) || intern(chunk, patterns); }
  void set(int64_t chunk, const Pattern* shared) {
    chunks_[chunk] = shared;
    const uint64_t bit = uint64_t{1} << (chunk % 64);
    marked_[chunk / 64] = shared != nullptr ? marked_[chunk / 64] | bit : marked_[chunk / 64] & ~bit;
  }
  void set_all(int64_t first, std::span<const Pattern* const> shared);

 private:
  // Whether `holds(chunk)` for each chunk of the range that has a pattern.
  template <class Holds>
  bool all_marked(Range range, const Holds& holds) {
    const int64_t last = last_chunk(range);
    for (int64_t chunk = first_chunk(range); chunk <= last;) {
      const uint64_t later = marked_[chunk >> 6] >> (chunk & 63);
      if (later == 0) chunk = (chunk | 63) + 1;
      else if ((later & 1) == 0) chunk += std::countr_zero(later);
      else if (!holds(chunk++)) return false;
    }
    return true;
  }
  bool is_own(int64_t chunk) const {
    return chunks_[chunk] != nullptr && chunks_[chunk] == own_[chunk].get();
  }
  Pattern& own(int64_t chunk);
  bool intern(int64_t chunk, Patterns& patterns);
  bool scan(int64_t chunk, Range range);
  void define(int64_t chunk, Range range);

  std::vector<const Pattern*> chunks_;
  std::vector<uint64_t> marked_;  // a bit for each that is not null
  std::vector<std::unique_ptr<Pattern>> own_;
};

// The marks of the fields of structs and arrays, by address in their frame. A field is defined or not as a
// whole.
class FieldMarks {
 public:
  bool any() const { return count_ != 0; }
  Mark mark(int64_t address) const { return address < std::ssize(marks_) ? marks_[address] : 0; }
  void set(Range range, Mark mark);
  void copy(int64_t to, const FieldMarks& source, Range from);
  void define_all() { set({0, std::ssize(marks_)}, 0); }

 private:
  std::vector<Mark> marks_;
  int64_t count_ = 0;
};

// The marks of a block's on-chip buffers.
class BlockMarks {
 public:
  BufferMarks& of(MemorySpace space, int64_t subblock) {
    BufferMarks& marks = buffers_[buffer_index(space, subblock)];
    if (!marks.exists()) marks = BufferMarks(info(space).bytes);
    return marks;
  }
  BufferMarks& of(const Access& access) { return of(access.space, access.owner); }

  FieldMarks shared_scalars;
  int64_t narrowest_load = kFarAway;  // the least extent to which a load's tile was narrowed

 private:
  std::array<BufferMarks, kSpaceCount> buffers_;
};

// The frame of a program, a VF function or a warp. Each value has one mark, at its cell.
class FrameMarks {
 public:
  bool any() const { return count_ != 0; }
  Mark mark(uint32_t cell) const { return cell / 8 < marks_.size() ? marks_[cell / 8] : 0; }
  // Valid while the cell has a mark.
  Byte* bits(uint32_t cell) { return &bits_[cell]; }

  void set(uint32_t cell, std::span<const Byte> bits, Mark mark);
  void define(uint32_t cell);
  void define_all();

 private:
  std::vector<Mark> marks_;
  std::vector<Byte> bits_;
  int count_ = 0;
};

// Undefined bytes that have one mark.
struct Spot {
  Range range;
  Mark mark = 0;
};

bool is_zero(std::span<const Byte> bytes);

}  // namespace pypto::check
