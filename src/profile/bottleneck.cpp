// Names what limits a launch.
#include <algorithm>

#include "profile/report.h"
#include "profile/wording.h"

namespace pypto::profile {
namespace {

constexpr double kSaturated = 0.75;  // a resource that is busy for this share of the time sets the pace

PipeLoad busiest_pipe(const Recording& recording, const Replay& replay) {
  PipeLoad busiest{};
  for (size_t core = 0; core < replay.cores.size(); ++core) {
    const auto& pipes = replay.cores[core].pipes;
    const auto* pipe = std::ranges::max_element(pipes, {}, &PipeTimes::busy);
    if (pipe->busy > busiest.times.busy)
      busiest = {recording.logs->cores[core].side, static_cast<PipeType>(pipe - pipes.begin()), *pipe};
  }
  return busiest;
}

}  // namespace

Bottleneck find_bottleneck(const Recording& recording, const Replay& replay) {
  const Part& part = recording.sites.part;
  const double running = replay.cycles - part.launch_cycles;
  if (running < part.launch_cycles)
    return {"launch",
            cat({"launching takes ", percent(ratio(part.launch_cycles, replay.cycles)), " of the time"})};
  if (const double load = ratio(replay.atomic_cycles, running); load >= kSaturated)
    return {"L2", cat({"atomics queue at sectors of L2 for ", percent(load), " of the time"})};
  if (const double load = ratio(replay.memory_cycles, running); load >= kSaturated) {
    const bool is_gm = replay.gm_cycles > replay.l2_cycles;
    const char* name = is_gm ? "GM" : "L2";
    const double missed = std::min(1.0, ratio(replay.missed_bytes, replay.l2_bytes));
    return {name,
            cat({"the bandwidth of ", name, ": memory is busy ", percent(load), " of the time, and ",
                 percent(1 - missed), " of the bytes are found in L2"}),
            is_gm};
  }
  const PipeLoad busiest = busiest_pipe(recording, replay);
  const double load = ratio(busiest.times.busy, running);
  const std::string pipe = cat({"pipe ", busiest.pipe, " of the busiest ", busiest.side, " core works "});
  const std::string share = cat({percent(load), " of the time after start-up"});
  if (load >= kSaturated) return {to_string(busiest.pipe), pipe + share};
  return {"dependencies", cat({"the pipes wait for each other: ", pipe, "most, and only ", share})};
}

}  // namespace pypto::profile
