#include "profile/banks.h"

#include <algorithm>

namespace pypto::profile {
namespace {

constexpr int kBlockShift = 5;
constexpr int kWordShift = 3;
constexpr int64_t kGroups = kBanks / 2;
constexpr int64_t kSubBanks = kGroups * 4;

// `places` is a power of two.
int64_t most_in_one(std::span<const int64_t> units, int64_t places) {
  std::array<int16_t, kSubBanks> counts{};
  int16_t most = 0;
  for (const int64_t unit : units) most = std::max(most, ++counts[unit & (places - 1)]);
  return most;
}

}  // namespace

Addresses::Addresses(const Access& access) {
  const Span& span = access.span;
  size_t count = 0;
  if (span.row_offsets != nullptr && span.row_active != nullptr && span.planes == 1 &&
      span.bytes <= kBlockBytes && span.rows <= int64_t{kMost}) {
    // Without a branch, which divergent lanes would mispredict.
    const int64_t start = access.start + span.offset;
    for (int64_t row = 0, rows = span.rows; row < rows; ++row) {
      addresses_[count] = static_cast<int64_t>(static_cast<uint64_t>(start) + span.row_offsets[row]);
      count += span.row_active[row] != 0 ? 1 : 0;
    }
  } else {
    span.for_each_run([&](int64_t offset, int64_t) {
      for (int64_t at = 0; at < span.bytes && count < kMost; at += kBlockBytes)
        addresses_[count++] = access.start + offset + at;
    });
  }
  count_ = static_cast<int64_t>(count);
}

std::span<const int64_t> Addresses::distinct(int shift) {
  // Each place gets the first address that hashes to it. Others are never read, so nothing is cleared.
  constexpr int kPlaceBits = 13;
  std::array<uint8_t, 1 << kPlaceBits> firsts;
  const int64_t count = count_;
  const auto unit_at = [&](int64_t i) { return addresses_[i] >> shift; };
  const auto place_of = [](int64_t unit) {
    return (static_cast<uint64_t>(unit) * 0x9E3779B97F4A7C15) >> (64 - kPlaceBits);
  };
  for (int64_t i = count; i-- > 0;) firsts[place_of(unit_at(i))] = static_cast<uint8_t>(i);
  size_t size = 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t unit = unit_at(i);
    int64_t first = firsts[place_of(unit)];
    while (unit_at(first) != unit) ++first;  // only after a collision
    units_[size] = unit;
    size += first == i ? 1 : 0;
  }
  return {units_.data(), size};
}

int64_t Addresses::bank_conflicts(const Access& access) {
  if (count_ == 0) return 0;
  const bool by_blocks = access.span.bytes >= kBlockBytes;
  const std::span<const int64_t> units = distinct(by_blocks ? kBlockShift : kWordShift);
  const int64_t places = by_blocks ? (access.use == Use::Reads ? kBanks : kGroups) : kSubBanks;
  const int64_t unavoidable = by_blocks ? ceil_div(std::ssize(units), places) : 1;
  return most_in_one(units, places) - unavoidable;
}

}  // namespace pypto::profile
