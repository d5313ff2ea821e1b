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
  // An open-addressed set of positions in `units_`, counted from 1.
  constexpr int kPlaceBits = 9;
  std::array<uint16_t, 1 << kPlaceBits> places;
  const size_t used = count_ <= kWarpSize ? places.size() / 2 : places.size();
  std::fill_n(places.begin(), used, 0);
  uint16_t size = 0;
  for (int64_t i = 0, count = count_; i < count; ++i) {
    const int64_t unit = addresses_[i] >> shift;
    size_t place = ((static_cast<uint64_t>(unit) * 0x9E3779B97F4A7C15) >> (64 - kPlaceBits)) & (used - 1);
    units_[size] = unit;
    // An empty place compares with the unit itself, so that only a collision branches.
    while (units_[places[place] == 0 ? size : places[place] - 1] != unit) place = (place + 1) & (used - 1);
    const bool is_new = places[place] == 0;
    size += is_new ? 1 : 0;
    places[place] = is_new ? size : places[place];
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
