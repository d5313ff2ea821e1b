#include "profile/advice/spread.h"

#include <algorithm>
#include <cmath>

#include "profile/advice/loops.h"

namespace pypto::profile {
namespace {

std::vector<double> work_of_blocks(const DataFlow& flow) {
  std::vector<double> work(flow.sides.size() / flow.cores_per_block);
  for (const Command& command : flow.commands)
    work[command.core / flow.cores_per_block] += command.weight * command.cost.cycles;
  return work;
}

std::span<Command> commands_of(const DataFlow& flow, int64_t block, std::span<Command> commands) {
  const CommandId first = flow.firsts[block * flow.cores_per_block];
  return commands.subspan(first, flow.firsts[(block + 1) * flow.cores_per_block] - first);
}

struct Loop {
  int64_t own_trips = 0;  // of the busiest block
  int64_t all_trips = 0;
  double work = 0;
};

std::map<SiteId, Loop> shared_loops(const Recording& recording, std::span<const Command> block) {
  const Sites& sites = recording.sites;
  std::map<SiteId, Loop> loops;
  for (const Command& command : block) {
    const SiteId id = sites[command.site].shared_loop;
    if (id == kNoSite) continue;
    Loop& loop = loops[id];
    loop.own_trips = std::max<int64_t>(loop.own_trips, command.trip + 1);
    loop.work += command.weight * command.cost.cycles;
  }
  for (auto& [id, loop] : loops) {
    // An outer loop may start it many times on each core.
    const Step& back_edge = *sites[id].step;
    const int64_t cores =
        recording.blocks * (recording.cores_per_block > 1 && sites.side(id) == Side::Vector ? 2 : 1);
    const SiteId start = sites.first(*sites[id].code) + back_edge.target - 1;
    const int64_t starts = back_edge.kind == StepKind::ForNext ? recording.tallies[start].runs : cores;
    loop.all_trips = ceil_div(recording.tallies[id].runs * recording.blocks, std::max<int64_t>(starts, 1));
  }
  return loops;
}

// The same bytes come from GM, whichever blocks ask for them.
void keep_gm_traffic(const Sites& sites, const DataFlow& flow, double wanted, std::span<const Share> shares,
                     std::span<Command> commands) {
  double traffic = 0;
  for (const Share& share : shares) {
    for (const Command& command : commands_of(flow, share.source, commands))
      traffic += share.keeps(sites[command.site], command) ? command.demand.gm : 0;
  }
  for (Command& command : commands) scale(command, {.gm = traffic > 0 ? wanted / traffic : 1});
}

// Trips may differ in length, so each block's are dealt out in stretches. The busiest stands in for one that
// has too few.
std::vector<Share> deal_trips(const Recording& recording, const DataFlow& flow, int64_t busiest,
                              int64_t blocks, std::span<Command> commands) {
  std::vector<std::map<SiteId, Loop>> loops;
  for (int64_t block = 0; block < recording.blocks; ++block)
    loops.push_back(shared_loops(recording, commands_of(flow, block, commands)));
  std::vector<Share> shares;
  for (int64_t index = 0; index < blocks; ++index) {
    const auto count_of = [&](const Loop& loop) { return (loop.all_trips + blocks - 1 - index) / blocks; };
    const int64_t own = index % recording.blocks;
    const bool has_enough = std::ranges::all_of(loops[busiest], [&](const auto& entry) {
      return loops[own].contains(entry.first) &&
             loops[own].at(entry.first).own_trips >= count_of(entry.second);
    });
    Share& share = shares.emplace_back(Share{.source = has_enough ? own : busiest, .is_copy = true});
    for (const auto& [id, loop] : loops[share.source]) {
      const int64_t count = std::min(count_of(loop), loop.own_trips);
      share.trips[id] = {std::min(index / recording.blocks * count, loop.own_trips - count), count};
    }
  }
  return shares;
}

double gm_traffic(std::span<const Command> commands) {
  double traffic = 0;
  for (const Command& command : commands) traffic += command.demand.gm;
  return traffic;
}

bool spread_threads(const Recording& recording, int64_t blocks, std::span<Command> block) {
  const Recoster recoster(recording);
  std::map<SiteId, std::optional<Factors>> known;
  bool has_spread = false;
  for (Command& command : block) {
    const Code* body = recording.sites[command.site].step->callee;
    if (body == nullptr || body->lanes == 1) continue;
    const auto [entry, is_new] = known.try_emplace(command.site);
    if (is_new) entry->second = recoster.with_blocks(command.site, blocks);
    scale(command, entry->second.value_or(Factors{}));
    has_spread |= entry->second.has_value();
  }
  return has_spread;
}

}  // namespace

std::vector<Share> unchanged_shares(const DataFlow& flow) {
  std::vector<Share> shares(flow.sides.size() / flow.cores_per_block);
  for (int64_t block = 0; block < std::ssize(shares); ++block) shares[block].source = block;
  return shares;
}

std::vector<Share> shortened_shares(const Sites& sites, const DataFlow& flow, const Change& change) {
  std::vector<Share> shares = unchanged_shares(flow);
  for (const SiteId loop : change.sites) {
    // The last of the larger tiles may be partly empty, and takes a whole trip all the same.
    const int64_t runs = most_runs(sites, flow, loop);
    for (Share& share : shares) share.parts[loop] = real(ceil_div(runs, change.count)) / real(runs);
  }
  return shares;
}

std::vector<Share> spread(const Recording& recording, const DataFlow& flow, int64_t blocks,
                          std::span<Command> commands) {
  const std::vector<double> work = work_of_blocks(flow);
  const int64_t busiest = std::ranges::max_element(work) - work.begin();
  const std::span<Command> block = commands_of(flow, busiest, commands);
  const double traffic = gm_traffic(commands);
  const std::map<SiteId, Loop> loops = shared_loops(recording, block);
  std::vector<Share> shares(blocks, {.source = busiest, .is_copy = true});
  if (loops.empty()) {
    if (!spread_threads(recording, blocks, block)) return {};
  } else if (flow.is_whole) {
    shares = deal_trips(recording, flow, busiest, blocks, commands);
  } else {
    const int64_t trips = std::ranges::max_element(loops, {}, [](const auto& entry) {
                            return entry.second.work;
                          })->second.all_trips;
    Share share = shares.front();
    for (const auto& [id, loop] : loops) {
      const int64_t all = std::max<int64_t>(loop.all_trips, 1);
      share.parts[id] = real(ceil_div(all, blocks)) / real(ceil_div(all, recording.blocks));
    }
    shares.assign(std::clamp(trips, recording.blocks, blocks), share);
  }
  keep_gm_traffic(recording.sites, flow, traffic, shares, commands);
  return shares;
}

// Each block gets fewer trips than the busiest has, and smaller tiles for what that leaves over.
std::vector<Share> balance(const Recording& recording, const DataFlow& flow, std::span<Command> commands) {
  const std::vector<double> work = work_of_blocks(flow);
  const int64_t busiest = std::ranges::max_element(work) - work.begin();
  const std::span<Command> block = commands_of(flow, busiest, commands);
  if (work[busiest] == 0) return {};
  double mean = 0;
  for (const double own : work) mean += own / real(std::ssize(work));
  Share share{.source = busiest, .is_copy = true};
  for (const auto& [id, loop] : shared_loops(recording, block))
    share.trips[id] = {0, static_cast<int64_t>(std::ceil(real(loop.own_trips) * mean / work[busiest]))};
  double kept = 0;
  for (const Command& command : block)
    kept += share.keeps(recording.sites[command.site], command) ? command.cost.cycles : 0;
  const double traffic = gm_traffic(commands);
  const double size = mean / std::max(kept, 1.0);
  for (Command& command : block) scale(command, {size, size, size, size, size});
  std::vector<Share> shares(work.size(), share);
  keep_gm_traffic(recording.sites, flow, traffic, shares, commands);
  return shares;
}

}  // namespace pypto::profile
