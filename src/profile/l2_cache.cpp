#include "profile/l2_cache.h"

#include <algorithm>

namespace pypto::profile {

L2Cache::L2Cache(const Part& part)
    : capacity_(part.l2_mib * kKiB * kKiB / kL2LineBytes),
      sure_(capacity_ * part.l2_sure_fraction),
      period_lines_(static_cast<int64_t>(capacity_) / 128) {}

L2Cache::Stamps& L2Cache::storage(const void* address, int64_t size) {
  auto& [stamps, latest] = storages_[{address, size}];
  stamps.resize(ceil_div(size, kL2LineBytes));
  latest = 0;
  return stamps;
}

double L2Cache::touch(Stamps& stamps, const Footprint& footprint) {
  double missed = 0;
  for (int64_t row = 0; row < footprint.rows; ++row) {
    const int64_t start = footprint.start + row * footprint.pitch;
    missed += touch_run(stamps, start / kL2LineBytes, (start + footprint.bytes - 1) / kL2LineBytes);
  }
  return missed * kL2LineBytes;
}

double L2Cache::touch_run(Stamps& stamps, int64_t first, int64_t last) {
  double missed = 0;
  for (int64_t line = first; line <= last;) {
    const uint32_t stamp = stamps[line];
    int64_t alike = 0;
    for (; line <= last && stamps[line] == stamp && alike < period_lines_; ++alike) stamps[line++] = period_;
    const bool is_recent = period_ - stamp < kPeriods;
    if (is_recent) lines_[stamp % kPeriods] -= alike;
    missed += static_cast<double>(alike) * (is_recent ? miss_rates_[stamp % kPeriods] : 1);
    if ((lines_[period_ % kPeriods] += alike) >= period_lines_) begin_period();
  }
  return missed;
}

void L2Cache::begin_period() {
  lines_[++period_ % kPeriods] = 0;
  int64_t since = 0;
  for (uint32_t age = 0; age < kPeriods; ++age) {
    const uint32_t period = (period_ - age) % kPeriods;
    since += lines_[period];
    const double excess = (static_cast<double>(since) - sure_) / std::max(capacity_ - sure_, 1.0);
    miss_rates_[period] = static_cast<float>(std::clamp(excess, 0.0, 1.0));
  }
}

void L2Cache::forget_stale() {
  for (auto& [key, storage] : storages_) {
    if (storage.second == 0) storage.second = period_;
  }
  std::erase_if(storages_, [&](const auto& entry) { return period_ - entry.second.second >= kPeriods; });
}

void L2Cache::clear() {
  storages_.clear();
  lines_.fill(0);
}

}  // namespace pypto::profile
