#include "check/undefined/marks.h"

#include <algorithm>
#include <limits>

#include "check/footprint.h"
#include "check/races/box.h"

namespace pypto::check {
namespace {

constexpr size_t kMostPatterns = 8192;

constexpr Pattern kUnwritten = [] {
  Pattern pattern{.hull = {0, Pattern::kBytes}};
  pattern.bits.fill(0xFF);
  return pattern;
}();

const Pattern& all_marked_with(Mark mark) {
  static const std::vector<Pattern> kPatterns = [] {
    std::vector<Pattern> patterns(size_t{std::numeric_limits<Mark>::max()} + 1, kUnwritten);
    for (size_t each = 0; each < patterns.size(); ++each) patterns[each].marks.fill(static_cast<Mark>(each));
    return patterns;
  }();
  return kPatterns[mark];
}

// The bits, and the marks that follow them.
std::string_view content_of(const Pattern& pattern) {
  return {reinterpret_cast<const char*>(&pattern), 2 * Pattern::kBytes};
}

// Counted from the chunk's start.
Range part_in(int64_t chunk, Range range) {
  const int64_t start = BufferMarks::range_of(chunk).first;
  return Range{range.first - start, range.end - start} & Range{0, Pattern::kBytes};
}

bool is_defined_in(const Pattern& pattern, Range part) {
  part = part & pattern.hull;
  return part.empty() || is_zero(std::span(pattern.bits).subspan(part.first, part.size()));
}

}  // namespace

bool is_zero(std::span<const Byte> bytes) {
  return bytes.empty() ||
         (bytes[0] == 0 && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

const Pattern* Patterns::intern(const Pattern& pattern) {
  const std::lock_guard lock(mutex_);
  if (const auto found = by_content_.find(content_of(pattern)); found != by_content_.end())
    return found->second;
  if (patterns_.size() == kMostPatterns) return nullptr;
  Pattern& kept = patterns_.emplace_back(pattern);
  while (kept.bits[kept.hull.first] == 0) ++kept.hull.first;
  while (kept.bits[kept.hull.end - 1] == 0) --kept.hull.end;
  return by_content_[content_of(kept)] = &kept;
}

BufferMarks::BufferMarks(int64_t bytes)
    : chunks_(ceil_div(bytes, Pattern::kBytes), &kUnwritten),
      marked_(ceil_div(std::ssize(chunks_), 64), ~uint64_t{0}),
      own_(chunks_.size()) {}

bool BufferMarks::is_defined(const Access& access, Range bounds) {
  bool are_all = true;
  for_each_range(access, [&](Range range, int64_t /*row*/) {
    are_all = are_all && bounds.contains(range) && is_defined(range);
  });
  return are_all;
}

void BufferMarks::define(const Access& access) {
  const std::optional<Box> box = Box::of(access);
  if (box && box->rows > 1 && is_defined(box->hull())) return;
  for_each_range(access, [&](Range range, int64_t /*row*/) { define(range); });
}

void BufferMarks::set_all(int64_t first, std::span<const Pattern* const> shared) {
  std::ranges::copy(shared, &chunks_[first]);
  for (int64_t done = 0; done < std::ssize(shared);) {
    const int64_t chunk = first + done;
    const int64_t count = std::min<int64_t>(64 - chunk % 64, std::ssize(shared) - done);
    uint64_t bits = 0;
    for (int64_t i = count; i-- > 0;) bits = 2 * bits + (shared[done + i] != nullptr ? 1 : 0);
    const uint64_t kept = ~(~uint64_t{0} >> (64 - count) << (chunk % 64));
    marked_[chunk / 64] = (marked_[chunk / 64] & kept) | bits << (chunk % 64);
    done += count;
  }
}

Pattern& BufferMarks::own(int64_t chunk) {
  if (is_own(chunk)) return *own_[chunk];
  if (!own_[chunk]) own_[chunk] = std::make_unique<Pattern>();
  *own_[chunk] = chunks_[chunk] != nullptr ? *chunks_[chunk] : Pattern{};
  set(chunk, own_[chunk].get());
  return *own_[chunk];
}

bool BufferMarks::intern(int64_t chunk, Patterns& patterns) {
  Pattern& pattern = *own_[chunk];
  if (is_zero(pattern.bits)) {
    set(chunk, nullptr);
    return true;
  }
  for (int64_t at = 0; at < Pattern::kBytes; ++at)
    pattern.marks[at] = pattern.bits[at] != 0 ? pattern.marks[at] : 0;
  const Pattern* const shared = patterns.intern(pattern);
  if (shared != nullptr) set(chunk, shared);
  return shared != nullptr;
}

bool BufferMarks::scan(int64_t chunk, Range range) {
  const Pattern& pattern = *chunks_[chunk];
  if (!is_defined_in(pattern, part_in(chunk, range))) return false;
  if (is_own(chunk) && is_defined_in(pattern, pattern.hull)) set(chunk, nullptr);
  return true;
}

void BufferMarks::define(int64_t chunk, Range range) {
  const Range part = part_in(chunk, range);
  if (part.contains(chunks_[chunk]->hull)) {
    set(chunk, nullptr);
    return;
  }
  if (is_defined_in(*chunks_[chunk], part)) return;
  Pattern& pattern = own(chunk);
  std::memset(&pattern.bits[part.first], 0, part.size());
  if (part.first <= pattern.hull.first) pattern.hull.first = part.end;
  else if (part.end >= pattern.hull.end) pattern.hull.end = part.first;
}

void BufferMarks::spoil(Range range, Mark mark) {
  if (range.empty()) return;
  for (int64_t chunk = first_chunk(range); chunk <= last_chunk(range); ++chunk) {
    const Range part = part_in(chunk, range);
    const Pattern* const old = chunks_[chunk];
    if (old != nullptr && std::memchr(&old->bits[part.first], 0, part.size()) == nullptr) continue;
    if (old == nullptr && part.size() == Pattern::kBytes) {
      set(chunk, &all_marked_with(mark));
      continue;
    }
    Pattern& pattern = own(chunk);
    if (is_defined_in(pattern, part)) {
      std::memset(&pattern.marks[part.first], mark, part.size());
      std::memset(&pattern.bits[part.first], 0xFF, part.size());
    } else {
      for (int64_t at = part.first; at < part.end; ++at) {
        pattern.marks[at] = pattern.bits[at] == 0 ? mark : pattern.marks[at];
        pattern.bits[at] = pattern.bits[at] == 0 ? 0xFF : pattern.bits[at];
      }
    }
    pattern.hull = old != nullptr ? pattern.hull.hull(part) : part;
  }
}

void BufferMarks::name(Range range, Mark mark) {
  for (int64_t chunk = first_chunk(range); chunk <= last_chunk(range); ++chunk) {
    if (chunks_[chunk] == nullptr) continue;
    const Range part = part_in(chunk, range);
    std::ranges::replace(std::span(own(chunk).marks).subspan(part.first, part.size()), Mark{0}, mark);
  }
}

void BufferMarks::read(Range range, Byte* bits, Mark* marks) const {
  static constexpr Pattern kDefined{};
  for (int64_t chunk = first_chunk(range); chunk <= last_chunk(range); ++chunk) {
    const Range part = part_in(chunk, range);
    const Pattern& pattern = chunks_[chunk] != nullptr ? *chunks_[chunk] : kDefined;
    bits = std::copy_n(&pattern.bits[part.first], part.size(), bits);
    marks = std::copy_n(&pattern.marks[part.first], part.size(), marks);
  }
}

void BufferMarks::write(Range range, const Byte* bits, const Mark* marks) {
  for (int64_t chunk = first_chunk(range); chunk <= last_chunk(range); ++chunk) {
    const Range part = part_in(chunk, range);
    if (!is_zero({bits, bits + part.size()})) {
      Pattern& pattern = own(chunk);
      std::copy_n(bits, part.size(), &pattern.bits[part.first]);
      std::copy_n(marks, part.size(), &pattern.marks[part.first]);
      pattern.hull = pattern.hull.empty() ? part : pattern.hull.hull(part);
    } else if (chunks_[chunk] != nullptr) {
      define(chunk, range);
    }
    bits += part.size();
    marks += part.size();
  }
}

void FieldMarks::set(Range range, Mark mark) {
  if (mark != 0 && std::ssize(marks_) < range.end) marks_.resize(range.end);
  for (int64_t at = range.first; at < std::min<int64_t>(range.end, std::ssize(marks_)); ++at) {
    count_ += (mark != 0 ? 1 : 0) - (marks_[at] != 0 ? 1 : 0);
    marks_[at] = mark;
  }
}

void FieldMarks::copy(int64_t to, const FieldMarks& source, Range from) {
  if (!source.any()) return set({to, to + from.size()}, 0);
  for (int64_t at = 0; at < from.size(); ++at) set({to + at, to + at + 1}, source.mark(from.first + at));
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
