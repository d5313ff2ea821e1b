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

double L2Cache::touch(Stamps& stamps, const L2Access& footprint) {
  double missed = 0;
  for (int64_t row = 0; row < footprint.rows; ++row) {
    const int64_t start = footprint.start + row * footprint.pitch;
    const int64_t first = start / kL2LineBytes;
    const int64_t last = (start + footprint.bytes - 1) / kL2LineBytes;
    if (footprint.policy == L2Policy::Normal) missed += touch_run(stamps, first, last);
    for (int64_t line = first; footprint.policy != L2Policy::Normal && line <= last; ++line) {
      const double miss = touch_hinted(stamps[line], footprint.policy);
      // A store that L2 does not keep goes through to GM.
      const double share = footprint.writes && footprint.policy == L2Policy::Evict ? 1 : miss;
      // Nothing stays for the next transfer to find, so each pays for its own bytes of the line.
      const int64_t bytes =
          std::min(start + footprint.bytes, (line + 1) * kL2LineBytes) - std::max(start, line * kL2LineBytes);
      missed +=
          footprint.policy == L2Policy::Retain ? share : share * static_cast<double>(bytes) / kL2LineBytes;
    }
  }
  return missed * kL2LineBytes;
}

double L2Cache::touch_run(Stamps& stamps, int64_t first, int64_t last) {
  double missed = 0;
  for (int64_t line = first; line <= last;) {
    const uint32_t stamp = stamps[line];
    if (stamp == kRetained) {
      ++line;
      continue;
    }
    int64_t alike = 0;
    for (; line <= last && stamps[line] == stamp && alike < period_lines_; ++alike) stamps[line++] = period_;
    const bool is_recent = period_ - stamp < kPeriods;
    if (is_recent) lines_[stamp % kPeriods] -= alike;
    missed += static_cast<double>(alike) * (is_recent ? miss_rates_[stamp % kPeriods] : 1);
    if ((lines_[period_ % kPeriods] += alike) >= period_lines_) begin_period();
  }
  return missed;
}

double L2Cache::touch_hinted(uint32_t& stamp, L2Policy policy) {
  const bool is_recent = stamp != kRetained && period_ - stamp < kPeriods;
  const double miss = stamp == kRetained ? 0 : (is_recent ? miss_rates_[stamp % kPeriods] : 1);
  if (policy == L2Policy::Bypass) return miss;
  if (is_recent) --lines_[stamp % kPeriods];
  if (stamp == kRetained) --retained_;
  if (policy == L2Policy::Evict) {
    stamp = 0;
  } else if (static_cast<double>(retained_) < sure_) {
    stamp = kRetained;
    ++retained_;
  } else {
    stamp = period_;
    if (++lines_[period_ % kPeriods] >= period_lines_) begin_period();
  }
  return miss;
}

void L2Cache::begin_period() {
  lines_[++period_ % kPeriods] = 0;
  int64_t since = retained_;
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
  std::erase_if(storages_, [&](const auto& entry) {
    const bool is_stale = period_ - entry.second.second >= kPeriods;
    if (is_stale) retained_ -= std::ranges::count(entry.second.first, kRetained);
    return is_stale;
  });
}

void L2Cache::clear() {
  storages_.clear();
  lines_.fill(0);
  retained_ = 0;
}

}  // namespace pypto::profile
