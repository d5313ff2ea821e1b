// Names what limits a launch, and what in its counts is worth changing.
#include <algorithm>
#include <cmath>

#include "profile/banks.h"
#include "profile/report.h"

namespace pypto::profile {
namespace {

using Cause = Bottleneck::Cause;

constexpr double kSaturated = 0.75;  // a resource that is busy for this share of the time sets the pace
constexpr double kWorthMentioning = 0.03;

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }
double ratio(int64_t part, int64_t whole) {
  return ratio(static_cast<double>(part), static_cast<double>(whole));
}
std::string percent(double share) { return cat({std::llround(100 * share), "%"}); }
std::string about(double value) {
  const int64_t tenths = std::llround(10 * value);
  return tenths % 10 == 0 || tenths >= 1000 ? cat({(tenths + 5) / 10}) : cat({tenths / 10, ".", tenths % 10});
}

// Without the launch's own cost, during which no pipe can work.
double running_cycles(const Recording& recording, const Report& report) {
  return report.replay.cycles - recording.sites.part.launch_cycles;
}

PipeLoad busiest_pipe(const Recording& recording, const Report& report) {
  PipeLoad busiest{};
  for (size_t core = 0; core < report.replay.cores.size(); ++core) {
    const auto& pipes = report.replay.cores[core].pipes;
    const auto* pipe = std::ranges::max_element(pipes, {}, &PipeTimes::busy);
    if (pipe->busy > busiest.times.busy)
      busiest = {recording.cores[core].side, static_cast<PipeType>(pipe - pipes.begin()), *pipe};
  }
  return busiest;
}

class Adviser {
 public:
  Adviser(const Recording& recording, const Report& report)
      : recording_(recording), sites_(recording.sites), part_(sites_.part), report_(report) {}

  std::vector<Advice> run(int64_t chip_blocks) {
    for (SiteId id = 0; id < sites_.size(); ++id) {
      if (recording_.tallies[id].runs == 0) continue;
      if (recording_.tallies[id].moved_bytes > 0) examine_transfer(id);
      if (sites_[id].step->callee != nullptr) examine_body(id);
      if (sites_[id].caller != id) examine_instruction(id);
    }
    examine_tile_operations();
    examine_slots();
    examine_cores(chip_blocks);
    examine_memory();
    std::ranges::stable_sort(advice_, std::greater<>(), &Advice::share);
    return std::move(advice_);
  }

 private:
  // What part of one core's time these cycles, summed over all cores, amount to.
  double share_of(SiteId id, double cycles) const {
    const auto cores = static_cast<double>(report_.working_cores[static_cast<size_t>(sites_.side(id))]);
    return std::min(1.0, ratio(cycles, cores * report_.replay.cycles));
  }

  void add(std::string_view code, LocationId location, double share, Text message, Text help) {
    if (share < kWorthMentioning) return;
    const Module& module = sites_.executable.module();
    const bool is_repeated = std::ranges::any_of(advice_, [&](const Advice& given) {
      const Location& place = module.at(given.location);
      return given.code == code && place.line == module.at(location).line &&
             place.file == module.at(location).file;
    });
    if (!is_repeated) advice_.push_back({std::string(code), cat(message), cat(help), location, share});
  }

  // A pipelined loop has several copies of a call, which share their body.
  Tally all_calls_like(SiteId call) const {
    Tally sum;
    for (SiteId id = 0; id < sites_.size(); ++id) {
      if (sites_[id].step->callee == sites_[call].step->callee) sum.add(recording_.tallies[id]);
    }
    return sum;
  }

  void examine_transfer(SiteId id) {
    const Tally& tally = recording_.tallies[id];
    const double burst = ratio(tally.moved_bytes, tally.bursts);
    if (tally.bursts > tally.commands && burst < part_.burst_bytes) {
      add("short-bursts", sites_.location(id), share_of(id, tally.cycles * (1 - burst / part_.burst_bytes)),
          {"this transfer moves runs of ", about(burst), " bytes, and each costs as much as one of ",
           about(part_.burst_bytes)},
          {"transfer wider rows, or whole rows as one flat run and pick the elements apart in UB"});
    }
    if (tally.declaration < 0 || report_.bottleneck.cause != Cause::Dependencies) return;
    const TileDeclaration& tile = sites_.executable.module().tiles[tally.declaration];
    const int64_t cores = report_.working_cores[static_cast<size_t>(sites_.side(id))];
    if (tile.addresses.size() > 1 || tally.commands < 2 * cores || report_.replay.sites[id].waiting == 0)
      return;
    if (count_alike(id) > 1 && !tile.is_group) return;
    const double latency = part_.path(tally.from, tally.to).latency * static_cast<double>(tally.commands);
    add("single-slot", sites_.location(id), share_of(id, tally.cycles + latency),
        {"`", tile.name, "` has one slot, so this transfer on ", sites_.pipe(id),
         " and the work on the tile take turns"},
        {"declare it with pl.make_tile_group and two slots, and take `.next()` on each trip"});
  }

  // Double buffering by hand has a transfer for each of two bare tiles.
  int64_t count_alike(SiteId id) const {
    const auto& tiles = sites_.executable.module().tiles;
    const Tally& tally = recording_.tallies[id];
    return std::ranges::count_if(recording_.tallies, [&](const Tally& other) {
      return other.declaration >= 0 && other.from == tally.from && other.to == tally.to &&
             tiles[other.declaration].type == tiles[tally.declaration].type;
    });
  }

  void examine_body(SiteId call) {
    const Code& code = *sites_[call].step->callee;
    const LiveRegisters budget = sites_.budget(code.function);
    Tally sum;
    SiteId fullest = sites_[call].body;
    SiteId most_divergent = fullest;
    double spilling = 0;
    for (SiteId id = sites_[call].body; id < sites_[call].body + code.steps.size(); ++id) {
      const Tally& tally = recording_.tallies[id];
      sum.add(tally);
      spilling += sites_[id].spills * tally.cycles;
      const auto excess = [&](SiteId at) {
        return std::max(sites_[at].live.data - budget.data, sites_[at].live.masks - budget.masks);
      };
      if (sites_[id].spills > 0 && (sites_[fullest].spills == 0 || excess(id) > excess(fullest)))
        fullest = id;
      if (tally.divergent_branches > recording_.tallies[most_divergent].divergent_branches)
        most_divergent = id;
    }
    const bool by_masks = sites_[fullest].live.data <= budget.data;
    add("register-spill", sites_.location(fullest), share_of(call, spilling),
        {by_masks ? sites_[fullest].live.masks : sites_[fullest].live.data, by_masks ? " mask" : "",
         " registers are live here, and `", code.function.name, "` has ",
         by_masks ? budget.masks : budget.data},
        {code.lanes > 1
             ? "declare a lower max_threads, or keep fewer values at once, in 32 bits where they fit"
             : "unroll less, or split the function so that fewer values are kept at once"});

    const double idle = 1 - ratio(sum.active_lanes, sum.lanes);
    const Tally& branch = recording_.tallies[most_divergent];
    if (branch.divergent_branches > 0 && idle > 0.2) {
      add("divergence", sites_.location(most_divergent), share_of(call, sum.cycles * idle),
          {"warps part here ", percent(ratio(branch.divergent_branches, branch.branches)),
           " of the time, and ", percent(idle), " of the lanes of `", code.function.name, "` stand idle"},
          {"give neighbouring threads the same path, for instance by branching on `thread // 32`"});
    } else if (sum.lanes > 0 && idle > 0.5) {
      add("idle-lanes", sites_.location(call), share_of(call, sum.cycles * idle),
          {percent(idle), " of the lanes of `", code.function.name, "` are switched off"},
          {code.lanes > 1 ? "launch a multiple of 32 threads" : "pack several short rows into one register"});
    }
    if (code.lanes == 1) examine_register_call(call, sum);
  }

  void examine_register_call(SiteId call, const Tally& body) {
    const Tally tally = all_calls_like(call);
    const std::string& name = sites_[call].step->callee->function.name;
    const int64_t instructions = body.register_instructions / tally.runs;
    if (static_cast<double>(instructions) < part_.vf_window) {
      if (tally.runs < 4 * report_.working_cores[static_cast<size_t>(Side::Vector)]) return;
      add("short-calls", sites_.location(call), share_of(call, tally.cycles),
          {"each call of `", name, "` runs ", instructions, " instructions, and calling costs ",
           about(part_.vf_call_cycles), " cycles"},
          {"move the loop round the call into the function"});
    } else if (tally.port_cycles < 0.5 * body.cycles && body.bank_conflicts == 0) {
      add("dependent-chain", sites_.location(call), share_of(call, body.cycles - tally.port_cycles),
          {"the instructions of `", name, "` wait for each other: its busiest ports work ",
           percent(ratio(tally.port_cycles, body.cycles)), " of the time"},
          {"interleave independent work, such as two accumulators or two rows in one loop"});
    }
  }

  void examine_instruction(SiteId id) {
    const Tally& tally = recording_.tallies[id];
    const Timing& timing = *sites_[id].timing;
    const LocationId location = sites_.location(id);
    const double conflicts = ratio(tally.bank_conflicts, tally.runs);
    if (conflicts > 1) {
      const double lost = static_cast<double>(tally.bank_conflicts) * part_.bank_conflict_cycles;
      add("bank-conflict", location, share_of(id, lost),
          {"each access here takes ", about(conflicts + 1), " turns at UB's banks, where one could do"},
          {"pad the stride to an odd number of elements, or for block accesses of 32-byte blocks"});
    }
    const double lines = ratio(tally.warp_gm_lines, tally.warp_gm_accesses);
    const double needed = std::max(1.0, ratio(std::max(tally.gm_read_bytes, tally.gm_write_bytes),
                                              tally.warp_gm_accesses * kCacheLineBytes));
    if (lines > 2 * needed) {
      add("uncoalesced", location, share_of(id, tally.cycles),
          {"each warp touches ", about(lines), " lines of GM here, where ", about(needed),
           " could hold its data"},
          {"let neighbouring threads use neighbouring elements, or stage the data through a tile"});
    }
    if (tally.atomic_collisions > 2 * tally.runs) {
      add("atomic-contention", location, share_of(id, tally.cycles),
          {about(ratio(tally.atomic_collisions, tally.runs)),
           " threads of each warp queue behind another here"},
          {"reduce within the warp first, or give threads separate bins and add those up at the end"});
    }
    if (timing.unit != Unit::Dispatch && timing.unit != Unit::Fence) return;
    const bool is_in_loop = tally.runs > 2 * all_calls_like(sites_[id].caller).runs;
    if (!is_in_loop || sites_[id].code->lanes > 1) return;
    const double held = static_cast<double>(tally.runs) * timing.interval;
    if (timing.unit == Unit::Dispatch) {
      add("mask-in-loop", location, share_of(id, held),
          {"a mask is rebuilt on every trip, which holds the loop up for ", about(timing.interval),
           " cycles"},
          {"run the full registers under one mask made before the loop, and the tail after it"});
    } else {
      add("barrier-in-loop", location, share_of(id, 2 * held),
          {"this barrier empties the vector unit's pipeline on every trip"},
          {"keep the value in a register, or split the loop in two with one barrier between"});
    }
  }

  void examine_tile_operations() {
    Tally sum;
    int64_t operations = 0;
    int64_t transferred = 0;
    std::optional<SiteId> costliest;
    for (SiteId id = 0; id < sites_.size(); ++id) {
      const Tally& tally = recording_.tallies[id];
      if (tally.moved_bytes > 0) transferred += tally.ub_read_bytes + tally.ub_write_bytes;
      if (sites_.pipe(id) != PipeType::V || tally.commands == 0 || sites_[id].step->callee != nullptr)
        continue;
      sum.add(tally);
      ++operations;
      if (!costliest || tally.cycles > recording_.tallies[*costliest].cycles) costliest = id;
    }
    const double trips = ratio(sum.ub_read_bytes + sum.ub_write_bytes, transferred);
    if (report_.bottleneck.cause != Cause::VectorPipe || operations < 3 || trips < 2) return;
    add("ub-round-trips", sites_.location(*costliest), share_of(*costliest, sum.cycles * (1 - 1 / trips) / 2),
        {operations, " Tile operations pass their results through UB: ", about(trips),
         " times the bytes that are loaded and stored"},
        {"fuse them into one vector function, which keeps the values in registers"});
  }

  // Such a group leaves slots unused only because this launch gives it too few trips.
  bool rotates_in_a_loop(const TileDeclaration& tile) const {
    static const OpDef& kNext = required_op("group.next");
    const auto declaration = &tile - sites_.executable.module().tiles.data();
    for (SiteId id = 0; id < sites_.size(); ++id) {
      const Instr* instr = sites_[id].step->instr;
      if (instr == nullptr || instr->op != &kNext || instr->args[0]->declaration != declaration) continue;
      const std::vector<Step>& steps = sites_[id].code->steps;
      const auto pc = static_cast<uint32_t>(sites_[id].step - steps.data());
      const auto comes_back = [&](const Step& later) {
        return (later.kind == StepKind::ForNext || later.kind == StepKind::Repeat) && later.target <= pc;
      };
      if (std::any_of(steps.begin() + pc, steps.end(), comes_back)) return true;
    }
    return false;
  }

  void examine_slots() {
    for (const Buffer& buffer : report_.buffers) {
      for (const Slot& slot : buffer.slots) {
        const auto uses_of = [&](const auto& belongs) {
          int64_t uses = 0;
          for (const Slot& other : buffer.slots) uses = std::max(uses, belongs(other) ? other.uses : 0);
          return uses;
        };
        // A view with a declaration of its own counts as a use of the bytes.
        if (uses_of([&](const Slot& other) { return other.address == slot.address; }) > 0) continue;
        const int64_t cores = report_.working_cores[static_cast<size_t>(slot.tile->side)];
        if (uses_of([&](const Slot& other) { return other.tile == slot.tile; }) <= 3 * cores) continue;
        if (rotates_in_a_loop(*slot.tile)) continue;
        add("unused-slot", slot.tile->location,
            report_.bottleneck.cause == Cause::Dependencies ? 0.5 : kWorthMentioning,
            {"slot ", slot.index, " of `", slot.tile->name,
             "` is never used, so nothing overlaps through it"},
            {"call `.next()` inside the loop, so that each trip takes another slot"});
      }
    }
  }

  void examine_cores(int64_t chip_blocks) {
    const Cause cause = report_.bottleneck.cause;
    if (cause == Cause::Launch || cause == Cause::Gm || cause == Cause::L2) return;
    const double running = running_cycles(recording_, report_);
    const double weight = ratio(running, report_.replay.cycles);
    const LocationId kernel = sites_[0].code->function.location;
    add("idle-cores", kernel, weight * (1 - ratio(recording_.blocks, chip_blocks)),
        {"the launch has ", recording_.blocks, " of the ", chip_blocks,
         " blocks that the chip can run at once"},
        {"raise block_dim, and share the work out by pl.get_block_idx()"});

    const size_t per_block = recording_.cores_per_block();
    double total = 0;
    for (size_t first = 0; first < report_.replay.cores.size(); first += per_block) {
      const auto block = std::span(report_.replay.cores).subspan(first, per_block);
      total += std::ranges::max(block, {}, &CoreTimes::end).end - part_.launch_cycles;
    }
    const double idle =
        1 - ratio(total, running * static_cast<double>(std::min(recording_.blocks, chip_blocks)));
    if (idle < 0.15) return;
    add("imbalance", kernel, weight * idle,
        {"on average a block is done after ", percent(1 - idle), " of the time that the last one takes"},
        {"cut the work into smaller tiles, or into a number of them that the blocks divide"});
  }

  void examine_memory() {
    const Replay& replay = report_.replay;
    if (report_.bottleneck.cause != Cause::Gm ||
        replay.missed_bytes > part_.l2_mib * kKiB * kKiB * part_.l2_sure_fraction)
      return;
    add("cold-l2", LocationId::Unknown, kWorthMentioning,
        {"the data would fit in L2, but was not there when the launch began"},
        {"for the time after a warm-up, launch the kernel twice and read the second estimate"});
  }

  const Recording& recording_;
  const Sites& sites_;
  const Part& part_;
  const Report& report_;
  std::vector<Advice> advice_;
};

}  // namespace

Bottleneck find_bottleneck(const Recording& recording, const Report& report) {
  const Replay& replay = report.replay;
  const Part& part = recording.sites.part;
  const double running = running_cycles(recording, report);
  if (running < part.launch_cycles)
    return {Cause::Launch, "launch",
            cat({"launching takes ", percent(ratio(part.launch_cycles, replay.cycles)), " of the time"})};
  if (const double load = ratio(replay.memory_cycles, running); load >= kSaturated) {
    const double missed = std::min(1.0, ratio(replay.missed_bytes, replay.l2_bytes));
    const bool is_gm = missed * part.l2_gb_per_s > (1 - missed) * part.gm_read_gb_per_s;
    const char* name = is_gm ? "GM" : "L2";
    return {is_gm ? Cause::Gm : Cause::L2, name,
            cat({"the bandwidth of ", name, ": memory is busy ", percent(load), " of the time, and ",
                 percent(1 - missed), " of the bytes are found in L2"})};
  }
  const PipeLoad busiest = busiest_pipe(recording, report);
  const double load = ratio(busiest.times.busy, running);
  const std::string pipe = cat({"pipe ", busiest.pipe, " of the busiest ", busiest.side, " core works "});
  const std::string share = cat({percent(load), " of the time after start-up"});
  if (load >= kSaturated)
    return {busiest.pipe == PipeType::V ? Cause::VectorPipe : Cause::OtherPipe, to_string(busiest.pipe),
            pipe + share};
  return {Cause::Dependencies, "dependencies",
          cat({"the pipes wait for each other: ", pipe, "most, and only ", share})};
}

std::vector<Advice> advise(const Recording& recording, const Report& report, int64_t chip_blocks) {
  return Adviser(recording, report).run(chip_blocks);
}

}  // namespace pypto::profile
