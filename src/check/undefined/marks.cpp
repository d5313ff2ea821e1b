#include "check/undefined/marks.h"

#include <algorithm>

namespace pypto::check {

bool is_zero(std::span<const Byte> bytes) {
  return bytes.empty() ||
         (bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

BufferMarks::BufferMarks(int64_t bytes) : states_(ceil_div(bytes, kChunk)) {}

void BufferMarks::open(Range range) {
  if (!bytes_) bytes_ = std::make_unique_for_overwrite<Byte[]>(2 * states_.size() * kChunk);
  for (int64_t chunk = range.first >> kShift; chunk <= (range.end - 1) >> kShift; ++chunk) {
    if (states_[chunk] == State::Mixed) continue;
    std::memset(bits() + (chunk << kShift), states_[chunk] == State::Unwritten ? 0xFF : 0, kChunk);
    std::memset(marks() + (chunk << kShift), 0, kChunk);
    states_[chunk] = State::Mixed;
  }
}

bool BufferMarks::scan(int64_t chunk, Range range) {
  if (states_[chunk] == State::Unwritten) return false;
  const Range part = range & range_of(chunk);
  if (!is_zero({bits() + part.first, bits() + part.end})) return false;
  if (part.size() == kChunk || is_zero({bits() + (chunk << kShift), kChunk})) states_[chunk] = State::Defined;
  return true;
}

void BufferMarks::define(int64_t chunk, Range range) {
  const Range part = range & range_of(chunk);
  if (part.size() == kChunk) {
    states_[chunk] = State::Defined;
    return;
  }
  open(part);
  std::memset(bits() + part.first, 0, part.size());
}

void BufferMarks::undefine(Range range, Mark mark) {
  if (range.empty() || mark == 0) return;
  open(range);
  std::memset(bits() + range.first, 0xFF, range.size());
  std::memset(marks() + range.first, mark, range.size());
}

void FrameMarks::set(uint32_t cell, std::span<const Byte> bits, Mark mark) {
  if (mark == 0 || is_zero(bits)) return define(cell);
  if (bits_.size() < cell + bits.size()) {
    bits_.resize(round_up(cell + std::ssize(bits), 8));
    marks_.resize(bits_.size() / 8);
  }
  std::memmove(&bits_[cell], bits.data(), bits.size());
  count_ += marks_[cell / 8] == 0 ? 1 : 0;
  marks_[cell / 8] = mark;
}

void FrameMarks::define(uint32_t cell) {
  if (mark(cell) == 0) return;
  marks_[cell / 8] = 0;
  --count_;
}

void FrameMarks::define_all() {
  if (any()) std::ranges::fill(marks_, 0);
  count_ = 0;
}

}  // namespace pypto::check
