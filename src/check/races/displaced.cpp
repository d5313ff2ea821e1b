#include "check/races/displaced.h"

#include <algorithm>
#include <tuple>

namespace pypto::check {

void Displaced::add(Range range, const Stamp& stamp) {
  constexpr size_t kLeastToSort = 4096;
  Bucket& bucket =
      bucket_of(range.first) == bucket_of(range.end - 1) ? narrow_[bucket_of(range.first)] : wide_;
  std::vector<Entry>& entries = bucket.entries;
  entries.push_back({range, stamp});
  if (entries.size() < 8 * bucket.distinct + kLeastToSort) return;
  // Of one pipe or thread, the latest access stands for the earlier ones.
  const auto actor = [](const Entry& entry) {
    const Stamp& by = entry.stamp;
    return std::tuple(entry.range.first, entry.range.end, by.block, by.agent, by.thread_key, by.size_log);
  };
  std::ranges::sort(entries, {},
                    [&](const Entry& entry) { return std::pair(actor(entry), ~entry.stamp.time); });
  const auto same_actor = [&](const auto& a, const auto& b) { return actor(a) == actor(b); };
  entries.erase(std::unique(entries.begin(), entries.end(), same_actor), entries.end());
  bucket.distinct = entries.size();
}

void Displaced::erase(Range range) {
  wide_.erase(range);
  for (size_t bucket = bucket_of(range.first); bucket <= bucket_of(range.end - 1); ++bucket)
    narrow_[bucket].erase(range);
}

void Displaced::Bucket::erase(Range range) {
  for (size_t next = 0, count = entries.size(); next < count; ++next) {
    const Entry whole = entries[next];
    if ((whole.range & range).empty()) continue;
    entries[next].range.end = range.first;
    if (range.end < whole.range.end) entries.push_back({{range.end, whole.range.end}, whole.stamp});
  }
  std::erase_if(entries, [](const Entry& entry) { return entry.range.empty(); });
  distinct = std::min(distinct, entries.size());
}

}  // namespace pypto::check
