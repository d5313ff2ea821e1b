#include "check/races/thread_order.h"

#include <algorithm>
#include <utility>

#include "ops/prelude.h"

namespace pypto::check {
namespace {

constexpr size_t kReleasesKept = 8;
constexpr auto kV = static_cast<size_t>(PipeType::V);

uint64_t key_of(const Moment& core, int thread) {
  return uint64_t{core.block} << 32 | core.core() << 16 | thread;
}

}  // namespace

uint64_t Publications::release(const Moment& core, int thread, const Times& times, bool reaches_device) {
  std::vector<Release>& releases = by_thread_[key_of(core, thread)];
  if (releases.size() == kReleasesKept) {
    releases[1].number = releases[0].number;
    releases[1].reaches_device |= releases[0].reaches_device;
    releases.erase(releases.begin());
  }
  releases.push_back({++count_, times, reaches_device});
  return count_;
}

bool Publications::covers(uint64_t acquired, const Moment& earlier, int thread, bool same_core) const {
  const auto found = by_thread_.find(key_of(earlier, thread));
  return found != by_thread_.end() && std::ranges::any_of(found->second, [&](const Release& release) {
           return release.number <= acquired && (same_core || release.reaches_device) &&
                  earlier.time <= release.times[earlier.agent % kAgentsPerCore];
         });
}

void ThreadOrder::launch_began(const Exec& call) {
  phase_ = pipes_.moment_of(call);
  threads_.clear();
}

void ThreadOrder::launch_ended() {
  acquired_by_all_ = acquired_by_any_;
  synced_.clear();
}

void ThreadOrder::barrier() {
  if (std::exchange(fenced_in_phase_, false)) all_fenced_ = pipes_.clock(PipeType::V).near[phase_.agent];
  phase_ = pipes_.tick(PipeType::V);
  acquired_by_all_ = acquired_by_any_;
  synced_.clear();
}

// Returns the time that has just ended.
uint32_t ThreadOrder::advance() { return pipes_.tick(PipeType::V).time - 1; }

ThreadOrder::Thread& ThreadOrder::thread(const Exec& x, int lane) {
  threads_.resize(std::max<size_t>(threads_.size(), static_cast<size_t>(x.warp + 1) * kWarpSize));
  return threads_[x.warp * kWarpSize + lane];
}

void ThreadOrder::fence(const Exec& x, bool reaches_device) {
  const uint32_t time = advance();
  for_each_lane(x.active, [&](int lane) {
    Thread& fencing = thread(x, lane);
    fencing.reaches_device = reaches_device || (fencing.fenced != 0 && fencing.reaches_device);
    fencing.fenced = time;
  });
  if (!reaches_device) return;
  fenced_in_phase_ = true;
  all_fenced_ = phase_.time;
}

void ThreadOrder::group_sync(const Exec& x) {
  const uint32_t time = advance();
  synced_.resize(std::max<size_t>(synced_.size(), static_cast<size_t>(x.warp + 1) * kWarpSize * kWarpSize));
  for_each_lane(x.active, [&](int lane) {
    uint32_t* const times = &synced_[static_cast<size_t>(x.warp * kWarpSize + lane) * kWarpSize];
    for_each_lane(load<uint32_t>(x.cell(0), lane), [&](int member) { times[member] = time; });
  });
}

void ThreadOrder::atomic(const Exec& x, const Access& access, const Byte* buffer) {
  Publications::Times times{};
  if (all_fenced_ != 0) {
    std::copy_n(&pipes_.clock(PipeType::V).near[phase_.core() * kAgentsPerCore], times.size(), times.begin());
    times[kV] = std::min(std::exchange(all_fenced_, 0), phase_.time - 1);
    all_released_ = publications_.release(phase_, Publications::kAllThreads, times, true);
  }
  access.span.for_each_run([&](int64_t offset, int64_t lane) {
    Thread& self = thread(x, static_cast<int>(lane));
    if (self.fenced != 0) {
      times[kV] = std::exchange(self.fenced, 0);
      self.released = publications_.release(phase_, x.warp * kWarpSize + static_cast<int>(lane), times,
                                            self.reaches_device);
    }
    uint64_t& latest = publications_.at(buffer + access.start + offset);
    self.acquired = std::max(self.acquired, latest);
    acquired_by_any_ = std::max(acquired_by_any_, latest);
    latest = std::max({latest, self.released, all_released_});
  });
}

bool ThreadOrder::precedes(const Stamp& earlier, int earlier_thread, int thread) const {
  const auto index = static_cast<size_t>(thread);
  if (thread >= 0 && is_concurrent(earlier) && earlier_thread / kWarpSize == thread / kWarpSize) {
    const size_t pair = index * kWarpSize + earlier_thread % kWarpSize;
    if (pair < synced_.size() && earlier.time <= synced_[pair]) return true;
  }
  const uint64_t acquired =
      std::max(acquired_by_all_, index < threads_.size() ? threads_[index].acquired : 0);
  const bool same_core = earlier.moment().shares_core(phase_);
  if (acquired == 0 || (same_core && !is_concurrent(earlier))) return false;
  return (earlier_thread >= 0 &&
          publications_.covers(acquired, earlier.moment(), earlier_thread, same_core)) ||
         publications_.covers(acquired, earlier.moment(), Publications::kAllThreads, same_core);
}

}  // namespace pypto::check
