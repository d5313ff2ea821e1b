#include "check/races/box.h"

namespace pypto::check {
namespace {

// Where the rows of `other` start within those of `box`, if that is the same for all.
std::optional<int64_t> column_in(const Box& box, const Box& other) {
  if (box.rows == 1 || (other.rows != 1 && other.pitch != box.pitch)) return std::nullopt;
  return ((other.first - box.first) % box.pitch + box.pitch) % box.pitch;
}

bool lies_in_gaps_of(const Box& box, const Box& other) {
  const std::optional<int64_t> column = column_in(box, other);
  return column && *column >= box.bytes && *column + other.bytes <= box.pitch;
}

}  // namespace

std::optional<Box> Box::of(std::span<const Range> ranges) {
  if (ranges.empty() || ranges[0].empty()) return std::nullopt;
  Box box{ranges[0].first, ranges[0].size(), std::ssize(ranges)};
  if (box.rows == 1) return box;
  box.pitch = ranges[1].first - box.first;
  for (int64_t index = 1; index < box.rows; ++index) {
    if (ranges[index] != box.row(index)) return std::nullopt;
  }
  return box.pitch > box.bytes ? std::optional(box) : std::nullopt;
}

bool Box::may_meet(const Box& other) const {
  return !(hull() & other.hull()).empty() && !lies_in_gaps_of(*this, other) && !lies_in_gaps_of(other, *this);
}

bool Box::surely_contains(const Box& other) const {
  if (!hull().contains(other.hull())) return false;
  const std::optional<int64_t> column = column_in(*this, other);
  return rows == 1 || (column && *column + other.bytes <= bytes);
}

}  // namespace pypto::check
