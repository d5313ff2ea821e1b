#include "profile/l2_cache.h"

#include <algorithm>

namespace pypto::profile {
namespace {

constexpr int kSectors = kL2LineBytes / kSectorBytes;
constexpr uint32_t kAllSectors = (1U << kSectors) - 1;

int64_t count_of(uint32_t sectors) { return (0x4332322132212110 >> (4 * (sectors & kAllSectors))) & 7; }

}  // namespace

L2Cache::L2Cache(const Part& part)
    : capacity_(part.l2_mib * kKiB * kKiB / kL2LineBytes),
      sure_(capacity_ * part.l2_sure_fraction),
      least_run_(part.gm_least_run_bytes),
      period_lines_(static_cast<int64_t>(capacity_) / 128) {}

L2Cache::Stamps& L2Cache::storage(const void* address, int64_t size) {
  auto& [stamps, latest] = storages_[{address, size}];
  stamps.resize(ceil_div(size, kL2LineBytes));
  latest = 0;
  return stamps;
}

void L2Cache::touch(Stamps& stamps, const L2Access& footprint, GmTraffic& traffic) {
  for (int64_t row = 0; row < footprint.rows; ++row) {
    const int64_t start = footprint.start + row * footprint.pitch;
    const int64_t end = ceil_div(start + footprint.bytes, kSectorBytes);
    for (int64_t sector = start / kSectorBytes; sector < end;) {
      const int64_t line = sector / kSectors;
      const int64_t count = std::min(end, (line + 1) * kSectors) - sector;
      const int64_t most = count < kSectors ? 1 : std::min(end / kSectors - line, period_lines_);
      int64_t alike = 1;
      while (alike < most && stamps[line + alike] == stamps[line]) ++alike;
      touch_alike(std::span(stamps).subspan(line, alike), ((1U << count) - 1) << (sector % kSectors),
                  footprint, traffic);
      sector += count * alike;
    }
  }
  // Transfers take what is owed in shares, as they would meet the evictions.
  const double paid = std::min(owed_, 2 * static_cast<double>(footprint.traffic));
  traffic.written += paid;
  owed_ -= paid;
}

void L2Cache::touch_alike(std::span<uint32_t> lines, uint32_t sectors, const L2Access& access,
                          GmTraffic& traffic) {
  const uint32_t stamp = lines.front();
  const int64_t count = std::ssize(lines);
  const bool was_retained = stamp >> kPeriodShift == kRetained;
  Period* const last = was_retained ? nullptr : recent(stamp >> kPeriodShift);
  const double gone = was_retained ? 0 : (last != nullptr ? last->gone : 1);
  const auto bytes_of = [&](uint32_t some) {
    return static_cast<double>(count * count_of(some) * kSectorBytes);
  };
  const double absent = gone * bytes_of(sectors) + (1 - gone) * bytes_of(sectors & ~stamp);
  const bool keeps = access.policy == L2Policy::Normal || access.policy == L2Policy::Retain;
  traffic.absent += absent;
  if (access.writes) {
    if (!keeps) traffic.written += bytes_of(sectors);
  } else {
    // Only the first run that a line gives pays for being short.
    const bool is_short = access.rows > 1 && static_cast<double>(access.bytes) < least_run_;
    traffic.fetched += absent + (is_short ? gone * std::max(least_run_ - bytes_of(sectors), 0.0) : 0);
  }
  if (access.policy == L2Policy::Bypass) return;

  const uint32_t kept = gone < 1 ? stamp & ((1U << kPeriodShift) - 1) : 0;
  if (last != nullptr) {
    last->lines -= count;
    last->written -= count * count_of(stamp >> kSectors);
  }
  if (was_retained) retained_ -= count;
  if (!keeps) {
    if (!access.writes) traffic.written += (1 - gone) * bytes_of(stamp >> kSectors);
    std::ranges::fill(lines, 0);
    return;
  }
  const uint32_t state = kept | sectors | (access.writes ? sectors << kSectors : 0);
  if (was_retained ||
      (access.policy == L2Policy::Retain && static_cast<double>(retained_ + count) <= sure_)) {
    retained_ += count;
    std::ranges::fill(lines, kRetained << kPeriodShift | state);
    return;
  }
  std::ranges::fill(lines, period_ << kPeriodShift | state);
  Period& now = periods_[period_ % kPeriods];
  now.written += count * count_of(state >> kSectors);
  if ((now.lines += count) >= period_lines_) begin_period();
}

void L2Cache::begin_period() {
  if (++period_ == kRetained) {
    for (auto& [key, storage] : storages_) std::ranges::fill(storage.first, 0);
    periods_.fill({});
    period_ = kPeriods;
    retained_ = 0;
  }
  periods_[period_ % kPeriods] = {};
  int64_t since = retained_;
  for (uint32_t age = 0; age < kPeriods; ++age) {
    Period& period = periods_[(period_ - age) % kPeriods];
    since += period.lines;
    const double excess = (static_cast<double>(since) - sure_) / std::max(capacity_ - sure_, 1.0);
    if (excess <= period.gone) continue;
    owed_ += (std::min(excess, 1.0) - period.gone) * static_cast<double>(period.written * kSectorBytes);
    period.gone = std::min(excess, 1.0);
  }
}

void L2Cache::forget_stale() {
  for (auto& [key, storage] : storages_) {
    if (storage.second == 0) storage.second = period_;
  }
  std::erase_if(storages_, [&](const auto& entry) {
    const bool is_stale = period_ - entry.second.second >= kPeriods;
    const auto is_retained = [](uint32_t stamp) { return stamp >> kPeriodShift == kRetained; };
    if (is_stale) retained_ -= std::ranges::count_if(entry.second.first, is_retained);
    return is_stale;
  });
}

void L2Cache::clear() {
  storages_.clear();
  periods_.fill({});
  retained_ = 0;
  owed_ = 0;
}

}  // namespace pypto::profile
