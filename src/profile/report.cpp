#include "profile/report.h"

#include <algorithm>

#include "profile/wording.h"

namespace pypto::profile {
namespace {

void raise_to(LiveRegisters& most, LiveRegisters live) {
  most = {std::max(most.data, live.data), std::max(most.masks, live.masks)};
}

class Lines {
 public:
  Lines(const Module& module, std::vector<Line>& lines) : module_(module), lines_(lines) {}

  // Adds only the cycles, and returns its position.
  uint32_t add(const Line& line) {
    const Location& place = module_.at(line.location);
    const auto [entry, is_new] =
        numbers_.try_emplace({place.file, place.line, line.side, line.pipe}, lines_.size());
    if (is_new) lines_.push_back({line.location, line.side, line.pipe});
    Line& sum = lines_[entry->second];
    sum.cycles += line.cycles;
    sum.waiting += line.waiting;
    sum.critical += line.critical;
    return entry->second;
  }

  void add_callers(Line line, LocationId first) {
    for (line.location = first; line.location != LocationId::Unknown;
         line.location = module_.at(line.location).caller)
      add(line);
  }

 private:
  const Module& module_;
  std::vector<Line>& lines_;
  std::map<std::tuple<std::string_view, int, Side, PipeType>, uint32_t> numbers_;
};

// The path knows commands. A call's time is shared with its body, and a program's among its scalar steps.
std::vector<double> critical_cycles(const Recording& recording, const CriticalPath& path) {
  const Sites& sites = recording.sites;
  const auto owner_of = [&](SiteId id) -> size_t {
    if (sites.pipe(id) == PipeType::S) return sites.size() + static_cast<size_t>(sites.side(id));
    const Site& command = sites[sites[id].caller];
    return command.step->callee != nullptr ? command.body : id;
  };
  // Issuing and synchronising are not among any line's cycles.
  const auto weight_of = [&](SiteId id) {
    const Tally& tally = recording.tallies[id];
    return tally.cycles + 1e-6 * static_cast<double>(tally.runs);
  };
  std::vector<double> cycles(sites.size());
  cycles.insert(cycles.end(), path.scalar_cycles.begin(), path.scalar_cycles.end());
  std::vector<double> weights(cycles.size());
  for (SiteId id = 0; id < sites.size(); ++id) {
    cycles[owner_of(id)] += path.site_cycles[id];
    weights[owner_of(id)] += weight_of(id);
  }
  std::vector<double> shares(sites.size());
  for (SiteId id = 0; id < sites.size(); ++id)
    shares[id] = cycles[owner_of(id)] * ratio(weight_of(id), weights[owner_of(id)]);
  return shares;
}

void gather_lines(const Recording& recording, Report& report) {
  const Sites& sites = recording.sites;
  const Module& module = sites.executable.module();
  const std::vector<double> critical = critical_cycles(recording, report.replay.critical_path);
  Lines lines(module, report.lines);
  Lines callers(module, report.callers);
  std::vector<uint32_t> line_of(sites.size());
  for (SiteId id = 0; id < sites.size(); ++id) {
    const Tally& tally = recording.tallies[id];
    if (tally.runs == 0) continue;
    const SiteTimes& times = report.replay.sites[id];
    const Line own{.location = sites.location(id),
                   .side = sites.side(id),
                   .pipe = sites.pipe(id),
                   .cycles = tally.cycles + times.throttled,
                   .waiting = times.waiting,
                   .critical = critical[id]};
    Line& line = report.lines[line_of[id] = lines.add(own)];
    line.counters.add(tally);
    raise_to(line.live, sites[id].live);
    if (tally.moved_bytes > 0) report.paths[path_name(tally.from, tally.to)] += tally.moved_bytes;
    if (own.cycles + own.waiting == 0) continue;
    // A body is compiled once for all its calls, so its steps are charged where it is called.
    if (sites[id].caller == id) callers.add_callers(own, module.at(own.location).caller);
    else callers.add_callers(own, sites.location(sites[id].caller));
  }
  for (TimeSpan& span : report.replay.timeline) span.place = line_of[span.place];
  for (CriticalStep& step : report.replay.critical_path.steps) step.place = line_of[step.place];
}

void gather_bodies(const Recording& recording, Report& report) {
  const Sites& sites = recording.sites;
  double macs = 0;
  double matmul_cycles = 0;
  for (SiteId id = 0; id < sites.size(); ++id) {
    const Tally& tally = recording.tallies[id];
    macs += static_cast<double>(tally.cube_macs);
    if (tally.cube_macs > 0) matmul_cycles += tally.port_cycles;
    const Code* code = sites[id].step->callee;
    if (code == nullptr || tally.runs == 0) continue;
    if (const auto known = std::ranges::find(report.bodies, &code->function, &Body::function);
        known != report.bodies.end()) {
      known->calls += tally.runs;
      continue;
    }
    Body& body =
        report.bodies.emplace_back(Body{&code->function, tally.runs, {}, sites.budget(code->function)});
    for (SiteId pc = 0; pc < code->steps.size(); ++pc) raise_to(body.live, sites[sites[id].body + pc].live);
  }
  report.cube_peak = macs > 0 ? macs / matmul_cycles : sites.part.macs_16_bit;
}

int64_t covered_bytes(std::span<const Slot> by_address) {
  int64_t covered = 0;
  int64_t reached = 0;
  for (const Slot& slot : by_address) {
    covered += std::max<int64_t>(0, slot.address + slot.bytes - std::max(reached, slot.address));
    reached = std::max(reached, slot.address + slot.bytes);
  }
  return covered;
}

// A tile that is declared outside the sections of a mixed kernel has a declaration for each side.
void add_slot(Buffer& buffer, const Slot& slot, const Module& module) {
  const Location& place = module.at(slot.tile->location);
  const auto twin = std::ranges::find_if(buffer.slots, [&](const Slot& other) {
    const Location& other_place = module.at(other.tile->location);
    return other.address == slot.address && other.bytes == slot.bytes && other.index == slot.index &&
           other_place.line == place.line && other_place.file == place.file;
  });
  if (twin != buffer.slots.end()) twin->uses += slot.uses;
  else buffer.slots.push_back(slot);
}

void gather_buffers(const Recording& recording, Report& report) {
  const Module& module = recording.sites.executable.module();
  std::map<MemorySpace, Buffer> buffers;
  for (size_t declaration = 0; declaration < module.tiles.size(); ++declaration) {
    const TileDeclaration& tile = module.tiles[declaration];
    Buffer& buffer = buffers.try_emplace(tile.type.space, Buffer{tile.type.space}).first->second;
    const int64_t bytes = tile.packed_size();
    for (int64_t index = 0; index < std::ssize(tile.addresses); ++index) {
      const int64_t uses = recording.slot_uses[recording.sites.slot(declaration, index)];
      add_slot(buffer, {&tile, index, tile.addresses[index], bytes, uses}, module);
    }
  }
  for (auto& [space, buffer] : buffers) {
    std::ranges::stable_sort(buffer.slots, {}, &Slot::address);
    buffer.used = covered_bytes(buffer.slots);
    report.buffers.push_back(std::move(buffer));
  }
}

bool has_worked(const CoreTimes& core) {
  return std::any_of(core.pipes.begin() + 1, core.pipes.end(),
                     [](const PipeTimes& pipe) { return pipe.busy > 0; });
}

void gather_pipes(const Recording& recording, Report& report) {
  const auto& cores = report.replay.cores;
  const bool only_scalar = std::ranges::none_of(cores, has_worked);
  for (const Side side : {Side::Cube, Side::Vector}) {
    std::array<PipeTimes, kPipeCount> sums{};
    int64_t working = 0;
    for (size_t core = 0; core < cores.size(); ++core) {
      if (recording.logs->cores[core].side != side || !(only_scalar || has_worked(cores[core]))) continue;
      ++working;
      for (size_t pipe = 0; pipe < kPipeCount; ++pipe) {
        sums[pipe].busy += cores[core].pipes[pipe].busy;
        sums[pipe].waiting += cores[core].pipes[pipe].waiting;
      }
    }
    for (size_t pipe = 0; pipe < kPipeCount; ++pipe) {
      const auto count = static_cast<double>(working);
      if (sums[pipe].busy > 0)
        report.pipes.push_back({side, PipeType(pipe), {sums[pipe].busy / count, sums[pipe].waiting / count}});
    }
  }
}

}  // namespace

Report make_report(Recording& recording, L2Cache& l2, int64_t most_spans, int64_t chip_blocks) {
  Report report{replay(recording, l2, most_spans, chip_blocks)};
  gather_lines(recording, report);
  gather_bodies(recording, report);
  gather_buffers(recording, report);
  gather_pipes(recording, report);
  report.bottleneck = find_bottleneck(recording, report.replay);
  return report;
}

Outline outline_of(const Recording& recording, const Report& report, int64_t chip_blocks) {
  const Replay& replay = report.replay;
  const Part& part = recording.sites.part;
  Outline outline{.cycles = replay.cycles, .chip_blocks = chip_blocks, .sites = replay.sites};
  outline.shared_cycles = std::max(replay.memory_cycles, replay.atomic_cycles);
  double ends = 0;
  double latest = 0;
  for (size_t first = 0; first < replay.cores.size(); first += recording.cores_per_block) {
    const auto block = std::span(replay.cores).subspan(first, recording.cores_per_block);
    ends += std::ranges::max(block, {}, &CoreTimes::end).end - part.launch_cycles;
    latest += replay.cycles - part.launch_cycles;
  }
  if (latest > 0) outline.mean_end = ends / latest;
  outline.is_cold =
      report.bottleneck.is_gm && replay.missed_bytes <= part.l2_mib * kKiB * kKiB * part.l2_sure_fraction;
  for (const Buffer& buffer : report.buffers)
    outline.used_bytes[static_cast<size_t>(buffer.space)] = buffer.used;
  return outline;
}

}  // namespace pypto::profile
