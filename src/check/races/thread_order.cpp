#include "check/races/thread_order.h"

#include <algorithm>
#include <utility>

#include "check/cures/sync_log.h"
#include "ops/prelude.h"
#include "ops/simt/instructions.h"

namespace pypto::check {
namespace {

constexpr auto kV = static_cast<size_t>(PipeType::V);

}  // namespace

void ThreadOrder::Neighbours::join(const Neighbours& other) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    ended[lane] = std::max(ended[lane], other.ended[lane]);
    fenced[lane] = {std::max(fenced[lane].block, other.fenced[lane].block),
                    std::max(fenced[lane].device, other.fenced[lane].device)};
  }
}

void ThreadOrder::launch_began(const Exec& call) {
  phase_ = pipes_.moment_of(call);
  ordered_anyway_ = phase_.time;
  threads_.clear();
}

void ThreadOrder::forget_warps() {
  acquired_by_all_ = acquired_by_any_;
  warps_.clear();
  unneeded_barrier_ = nullptr;
}

void ThreadOrder::launch_ended() { forget_warps(); }

void ThreadOrder::barrier(const Exec& x) {
  if (std::exchange(fenced_in_phase_, false))
    (*all_fenced_)[kV] = pipes_.clock(PipeType::V).near[phase_.agent];
  phase_ = pipes_.tick(PipeType::V);
  forget_warps();
  // With fences, a barrier may also serve other blocks.
  if (!context_.options.notes || context_.has_fences) return;
  if (thread_op(x.instr()) == ThreadOp::SyncThreads && context_.log.barriers.passed(x.instr()) == 0)
    unneeded_barrier_ = &x.instr();
  else ordered_anyway_ = phase_.time;
}

void ThreadOrder::note_needed(const Stamp& earlier) {
  if (!earlier.moment().shares_agent(phase_) || earlier.time < ordered_anyway_) return;
  context_.log.barriers.needed(*std::exchange(unneeded_barrier_, nullptr), 1);
  ordered_anyway_ = phase_.time;
}

// Returns the time that has just ended.
uint32_t ThreadOrder::advance() { return pipes_.tick(PipeType::V).time - 1; }

ThreadOrder::Thread& ThreadOrder::thread(const Exec& x, int lane) {
  threads_.resize(std::max<size_t>(threads_.size(), static_cast<size_t>(x.warp + 1) * kWarpSize));
  return threads_[x.warp * kWarpSize + lane];
}

ThreadOrder::Warp* ThreadOrder::synced_warp(int warp) const {
  return warp < std::ssize(warps_) ? warps_[warp].get() : nullptr;
}

void ThreadOrder::fence(const Exec& x, bool reaches_device) {
  const uint32_t time = advance();
  const auto raise = [&](Fenced& fenced, uint32_t until) {
    fenced = {std::max(fenced.block, until), reaches_device ? std::max(fenced.device, until) : fenced.device};
  };
  Warp* const warp = synced_warp(x.warp);
  for_each_lane(x.active, [&](int lane) {
    raise(thread(x, lane).fenced, time);
    for (int other = 0; warp != nullptr && other < kWarpSize; ++other)
      raise((*warp)[lane].fenced[other], (*warp)[lane].ended[other]);
  });
  if (!reaches_device) return;
  fenced_in_phase_ = true;
  Publications::Times& times = all_fenced_.emplace();
  std::copy_n(&pipes_.clock(PipeType::V).near[phase_.core() * kAgentsPerCore], times.size(), times.begin());
  times[kV] = phase_.time - 1;
}

void ThreadOrder::group_sync(const Exec& x) {
  const uint32_t time = advance();
  warps_.resize(std::max<size_t>(warps_.size(), x.warp + 1));
  if (!warps_[x.warp]) warps_[x.warp] = std::make_unique<Warp>();
  Warp& warp = *warps_[x.warp];
  for (uint32_t left = x.active; left != 0;) {
    const uint32_t members = load<uint32_t>(x.cell(0), std::countr_zero(left)) | (left & -left);
    Neighbours common;
    Acquired acquired;
    for_each_lane(members, [&](int lane) {
      common.join(warp[lane]);
      acquired.join(thread(x, lane).acquired);
    });
    for_each_lane(members, [&](int lane) {
      common.ended[lane] = time;
      const Fenced own = thread(x, lane).fenced;
      common.fenced[lane] = {std::max(common.fenced[lane].block, own.block),
                             std::max(common.fenced[lane].device, own.device)};
    });
    for_each_lane(members & left, [&](int lane) {
      warp[lane] = common;
      thread(x, lane).acquired = acquired;
    });
    left &= ~members;
  }
}

void ThreadOrder::release(Publications::Element& element, int thread, Fenced fenced) {
  Publications::Times times{};
  times[kV] = fenced.device;
  if (fenced.device != 0) publications_.release(element, phase_, thread, times, true);
  times[kV] = fenced.block;
  if (fenced.block > fenced.device) publications_.release(element, phase_, thread, times, false);
}

void ThreadOrder::publish(const Exec& x, int lane, Publications::Element& element) {
  const Thread& self = thread(x, lane);
  element.released.join(self.acquired);
  element.released.join(acquired_by_all_);
  if (all_fenced_) publications_.release(element, phase_, Publications::kAllThreads, *all_fenced_, true);
  release(element, x.warp * kWarpSize + lane, self.fenced);
  const Warp* const warp = synced_warp(x.warp);
  for (int other = 0; warp != nullptr && other < kWarpSize; ++other) {
    if (other != lane) release(element, x.warp * kWarpSize + other, (*warp)[lane].fenced[other]);
  }
}

void ThreadOrder::atomic(const Exec& x, const Access& access, const Byte* buffer) {
  const bool only_looks = changes_nothing(x.instr());
  const bool is_heard = context_.tickets.contains(&x.instr());
  access.span.for_each_run([&](int64_t offset, int64_t lane) {
    const Byte* const address = buffer + access.start + offset;
    Thread& self = thread(x, static_cast<int>(lane));
    if (const Publications::Element* const element = is_heard ? publications_.find(address) : nullptr) {
      self.acquired.join(element->released);
      acquired_by_any_.join(element->released);
    }
    const bool has_news = self.fenced.block != 0 || all_fenced_ || has_fine_order();
    if (has_news && !only_looks) publish(x, static_cast<int>(lane), publications_.at(address));
  });
}

bool ThreadOrder::precedes(const Stamp& earlier, int earlier_thread, int thread) const {
  if (thread >= 0 && is_concurrent(earlier) && earlier_thread / kWarpSize == thread / kWarpSize) {
    const Warp* const warp = synced_warp(thread / kWarpSize);
    if (warp != nullptr && earlier.time <= (*warp)[thread % kWarpSize].ended[earlier_thread % kWarpSize])
      return true;
  }
  const bool same_core = earlier.moment().shares_core(phase_);
  if (same_core && !is_concurrent(earlier)) return false;
  const auto is_covered_by = [&](const Acquired& acquired) {
    return !acquired.empty() &&
           ((earlier_thread >= 0 &&
             publications_.covers(acquired, earlier.moment(), earlier_thread, same_core)) ||
            publications_.covers(acquired, earlier.moment(), Publications::kAllThreads, same_core));
  };
  return (thread >= 0 && thread < std::ssize(threads_) && is_covered_by(threads_[thread].acquired)) ||
         is_covered_by(acquired_by_all_);
}

}  // namespace pypto::check
