#include "debug/writers.h"

namespace pypto::debug {

void Writers::split_at(int64_t address) {
  auto after = runs_.lower_bound(address);
  if (after == runs_.begin()) return;
  Run& before = std::prev(after)->second;
  if (before.end <= address) return;
  runs_.emplace_hint(after, address, before);
  before.end = address;
}

void Writers::put(int64_t start, Run run) {
  split_at(start);
  split_at(run.end);
  const auto after = runs_.erase(runs_.lower_bound(start), runs_.lower_bound(run.end));
  runs_.emplace_hint(after, start, std::move(run));
}

void Writers::record(const Access& access, const std::shared_ptr<const Write>& write) {
  const int64_t lane_bytes = write->warp >= 0 ? access.span.bytes : 0;
  int64_t start = 0;
  Run run;
  access.span.for_each_run([&](int64_t offset, int64_t row) {
    const int64_t address = access.start + offset;
    const int64_t origin = lane_bytes > 0 ? address - row * lane_bytes : 0;
    if (!run.write || address != run.end || origin != run.origin) {
      if (run.write) put(start, run);
      start = address;
    }
    run = {address + access.span.bytes, write, origin, lane_bytes};
  });
  if (run.write) put(start, run);
}

Writer Writers::find(int64_t address) const {
  const auto after = runs_.upper_bound(address);
  if (after == runs_.begin() || std::prev(after)->second.end <= address) return {};
  const Run& run = std::prev(after)->second;
  return {run.write, run.lane_bytes > 0 ? static_cast<int>((address - run.origin) / run.lane_bytes) : 0};
}

}  // namespace pypto::debug
