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
  access.span.for_each_run([&](int64_t offset, int64_t) {
    for (int64_t at = 0; at < access.span.bytes && count_ < int64_t{kMost}; at += kBlockBytes)
      addresses_[count_++] = access.start + offset + at;
  });
}

std::span<const int64_t> Addresses::distinct(int shift) {
  // A filter of one bit for each hash spares nearly every search, and ascending units need none.
  std::array<uint64_t, 16> seen{};
  size_t size = 0;
  int64_t highest = -1;
  int64_t previous = -1;
  for (int64_t i = 0; i < count_; ++i) {
    const int64_t unit = addresses_[i] >> shift;
    if (unit == previous) continue;
    previous = unit;
    const uint64_t hash = (static_cast<uint64_t>(unit) * 0x9E3779B97F4A7C15) >> 54;
    const bool suspect = unit <= highest && ((seen[hash / 64] >> (hash % 64)) & 1) != 0;
    if (suspect && std::find(units_.begin(), units_.begin() + size, unit) != units_.begin() + size) continue;
    seen[hash / 64] |= uint64_t{1} << (hash % 64);
    highest = std::max(highest, unit);
    units_[size++] = unit;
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
