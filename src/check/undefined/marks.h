// Which bits of buffers and frames are undefined, and the mark of their origin.
#pragma once

#include "check/undefined/origins.h"

namespace pypto::check {

// An on-chip buffer. Chunks that are all defined, or still all unwritten, have no bytes of their own.
class BufferMarks {
 public:
  BufferMarks() = default;
  explicit BufferMarks(int64_t bytes);

  bool exists() const { return !states_.empty(); }

  bool is_defined(Range range) {
    for (int64_t chunk = range.first >> kShift; chunk <= (range.end - 1) >> kShift; ++chunk) {
      if (states_[chunk] != State::Defined && !scan(chunk, range)) return false;
    }
    return true;
  }
  void define(Range range) {
    for (int64_t chunk = range.first >> kShift; chunk <= (range.end - 1) >> kShift; ++chunk) {
      if (states_[chunk] != State::Defined) define(chunk, range);
    }
  }
  void undefine(Range range, Mark mark);

  // Makes `bits` and `marks` valid for the range. Undefined bytes that no one has read yet have mark 0.
  void open(Range range);
  Byte* bits() const { return bytes_.get(); }
  Mark* marks() const { return bytes_.get() + (std::ssize(states_) << kShift); }

 private:
  enum class State : uint8_t { Unwritten, Mixed, Defined };
  static constexpr int kShift = 8;
  static constexpr int64_t kChunk = int64_t{1} << kShift;

  static Range range_of(int64_t chunk) { return {chunk << kShift, (chunk + 1) << kShift}; }
  bool scan(int64_t chunk, Range range);
  void define(int64_t chunk, Range range);

  std::vector<State> states_;
  std::unique_ptr<Byte[]> bytes_;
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

bool is_zero(std::span<const Byte> bytes);

}  // namespace pypto::check
