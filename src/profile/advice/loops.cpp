#include "profile/advice/loops.h"

#include <algorithm>
#include <cmath>

namespace pypto::profile {
namespace {

// Loading ahead and skewing stages pass data over a few trips too, but their chains do not go on growing.
constexpr int kGrowthsOfRecurrence = 4;

bool is_within_loop(const Sites& sites, const DataFlow& flow, const Edge& edge) {
  const SiteId loop = sites[flow.commands[edge.command].site].shared_loop;
  return edge.carries_data && loop != kNoSite && sites[flow.commands[edge.awaited].site].shared_loop == loop;
}

bool writes_gm(const Recording& recording, const Command& command) {
  const Site& site = recording.sites[command.site];
  const size_t steps = site.step->callee != nullptr ? site.step->callee->steps.size() : 0;
  return recording.tallies[command.site].gm_write_bytes > 0 ||
         std::ranges::any_of(std::span(recording.tallies).subspan(site.body, steps),
                             [](const Tally& step) { return step.gm_write_bytes > 0; });
}

// Whether the data that some store writes has come over ever more edges of the kind that `counts`.
template <class Counts>
bool has_recurrence(const Recording& recording, const DataFlow& flow, const Counts& counts) {
  std::vector<int32_t> depths(flow.commands.size());
  for (const Edge& edge : flow.dependences) {
    if (!is_within_loop(recording.sites, flow, edge)) continue;
    const int32_t more = counts(flow.commands[edge.command], flow.commands[edge.awaited]) ? 1 : 0;
    depths[edge.command] = std::max(depths[edge.command], depths[edge.awaited] + more);
  }
  std::map<std::pair<int32_t, SiteId>, std::pair<int32_t, int>> stores;  // the depth so far, and its growths
  for (size_t id = 0; id < depths.size(); ++id) {
    const Command& command = flow.commands[id];
    if (depths[id] == 0 || !writes_gm(recording, command)) continue;
    auto& [depth, growths] = stores[{command.core, command.site}];
    if (depths[id] > depth && ++growths == kGrowthsOfRecurrence) return true;
    depth = std::max(depth, depths[id]);
  }
  return false;
}

bool is_later_trip(const Command& later, const Command& earlier) { return later.trip > earlier.trip; }

// Elements that are picked one by one, or sorted, do not come cheaper in bulk.
bool scales_with_tiles(const Recording& recording, const Command& command) {
  if (command.is_marker) return true;
  const Tally& tally = recording.tallies[command.site];
  if (command.pipe == PipeType::S)
    return tally.gm_read_bytes + tally.gm_write_bytes + tally.ub_read_bytes + tally.ub_write_bytes == 0;
  const Step& step = *recording.sites[command.site].step;
  return command.pipe != PipeType::V || step.callee != nullptr || step.instr->op->flow != Flow::Opaque;
}

}  // namespace

Trips classify_trips(const Recording& recording, const DataFlow& flow) {
  const Sites& sites = recording.sites;
  // A loop that blocks share already can be shared further, whatever each keeps for itself.
  const auto is_unshared = [&](const Command& command) {
    const SiteId loop = sites[command.site].shared_loop;
    return loop != kNoSite && !sites[loop].is_by_block;
  };
  Trips trips = Trips::Independent;
  for (const Edge& edge : flow.dependences) {
    const Command& later = flow.commands[edge.command];
    if (!is_within_loop(sites, flow, edge) || !is_later_trip(later, flow.commands[edge.awaited])) continue;
    if (later.pipe == PipeType::S && !is_unshared(later)) continue;
    if (edge.in_gm) return Trips::Sequential;
    trips = Trips::Reducing;
  }
  for (const Command& command : flow.commands) {
    if (!is_unshared(command) || !sites[sites[command.site].shared_loop].carries_scalars) continue;
    if (writes_gm(recording, command)) return Trips::Sequential;
    trips = Trips::Reducing;
  }
  const auto passes_on = [&](const Command& later, const Command& earlier) {
    return is_unshared(later) && is_later_trip(later, earlier);
  };
  return has_recurrence(recording, flow, passes_on) ? Trips::Sequential : trips;
}

int64_t most_runs(const Sites& sites, const DataFlow& flow, SiteId loop) {
  int64_t most = 1;
  for (const Command& command : flow.commands) {
    if (command.run == 0 && sites[command.site].shared_loop == loop)
      most = std::max<int64_t>(most, std::llround(command.weight * real(command.runs)));
  }
  return most;
}

Enlargement find_enlargement(const Recording& recording, const DataFlow& flow) {
  const Sites& sites = recording.sites;
  if (sites.starts_threads || sites.executable.program(Side::Cube) != nullptr) return {};
  std::map<SiteId, bool> loops;
  for (const Command& command : flow.commands) {
    if (const SiteId loop = sites[command.site].shared_loop; loop != kNoSite)
      loops.try_emplace(loop, true).first->second &= scales_with_tiles(recording, command);
  }
  // With a recurrence in an inner loop, only the trips of the shared one can be joined.
  const bool recurs = has_recurrence(recording, flow, [](const Command& later, const Command& earlier) {
    return later.site <= earlier.site;
  });
  Enlargement found;
  for (const auto& [loop, scales] : loops) {
    if (!scales) continue;
    found.loops.push_back(loop);
    const int64_t trips = recording.tallies[loop].runs / recording.blocks;
    found.most = std::max(found.most, recurs ? trips : most_runs(sites, flow, loop));
  }
  return found;
}

}  // namespace pypto::profile
