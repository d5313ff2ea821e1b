#include "profile/report.h"

#include <algorithm>

namespace pypto::profile {
namespace {

void raise_to(LiveRegisters& most, LiveRegisters live) {
  most = {std::max(most.data, live.data), std::max(most.masks, live.masks)};
}

void gather_lines(const Recording& recording, Report& report) {
  const Sites& sites = recording.sites;
  std::map<std::tuple<std::string_view, int, Side, PipeType>, uint32_t> numbers;
  const auto number_of = [&](SiteId id, PipeType pipe) {
    const Location& place = sites.executable.module().at(sites.location(id));
    const auto [entry, is_new] =
        numbers.try_emplace({place.file, place.line, sites.side(id), pipe}, report.lines.size());
    if (is_new) report.lines.push_back({sites.location(id), sites.side(id), pipe});
    return entry->second;
  };
  std::vector<uint32_t> line_of(sites.size());
  for (SiteId id = 0; id < sites.size(); ++id) {
    const Tally& tally = recording.tallies[id];
    if (tally.runs == 0) continue;
    Line& line = report.lines[line_of[id] = number_of(id, sites.pipe(id))];
    line.counters.add(tally);
    line.cycles += tally.cycles + report.replay.sites[id].throttled;
    line.waiting += report.replay.sites[id].waiting;
    raise_to(line.live, sites[id].live);
    if (tally.moved_bytes > 0) report.paths[path_name(tally.from, tally.to)] += tally.moved_bytes;
  }
  for (TimeSpan& span : report.replay.timeline) span.place = line_of[span.place];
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
    int64_t& working = report.working_cores[static_cast<size_t>(side)];
    for (size_t core = 0; core < cores.size(); ++core) {
      if (recording.cores[core].side != side || !(only_scalar || has_worked(cores[core]))) continue;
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
  report.bottleneck = find_bottleneck(recording, report);
  if (recording.completed) report.advice = advise(recording, report, chip_blocks);
  return report;
}

}  // namespace pypto::profile
