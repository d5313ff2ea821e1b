#include "profile/advice/proposals.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "ir/thread_ops.h"
#include "machine/spaces.h"
#include "profile/advice/loops.h"
#include "profile/banks.h"
#include "profile/wording.h"

namespace pypto::profile {
namespace {

using Barrier = TracedCommand::Barrier;

class Proposer {
 public:
  Proposer(const Recording& recording, const Outline& outline, WhatIf& what_if)
      : recording_(recording),
        sites_(recording.sites),
        module_(sites_.executable.module()),
        part_(sites_.part),
        outline_(outline),
        what_if_(what_if),
        flow_(what_if.flow) {}

  std::vector<Change> run() {
    examine_stages();
    for (size_t index = 0; index < flow_.rotations.size(); ++index) examine_slots(index);
    examine_waits();
    examine_neighbours();
    for (SiteId id = 0; id < sites_.size(); ++id) {
      if (recording_.tallies[id].runs == 0) continue;
      if (recording_.tallies[id].moved_bytes > 0) examine_transfer(id);
      if (sites_[id].step->callee != nullptr) examine_body(id);
      if (sites_[id].caller != id) examine_instruction(id);
    }
    examine_launch();
    return std::move(changes_);
  }

 private:
  // The copies of a line in unrolled and pipelined loops are changed together.
  void add(Change change, std::string_view code, LocationId location, Text message, Text help) {
    for (const SiteId site : change.sites)
      change.stake += recording_.tallies[site].cycles + outline_.sites[site].waiting;
    const auto is_at = [&](LocationId a, LocationId b) {
      return module_.at(a).line == module_.at(b).line && module_.at(a).file == module_.at(b).file;
    };
    for (Change& known : changes_) {
      if (known.cure != change.cure || known.subject != change.subject || known.code != code ||
          !is_at(known.location, location))
        continue;
      if (known.cure == Cure::NoWait &&
          !is_at(module_.at(known.location).caller, module_.at(location).caller))
        continue;
      for (const SiteId site : change.sites) {
        if (!known.has(site)) known.sites.push_back(site);
      }
      known.stake += change.stake;
      return;
    }
    change.code = code;
    change.message = cat(message);
    change.help = cat(help);
    change.location = location;
    changes_.push_back(std::move(change));
  }

  std::string name_of(const TileDeclaration& tile) const {
    if (!tile.name.empty()) return cat({"`", tile.name, "`"});
    return cat(
        {"the ", buffer_name(tile.type.space), " tile of line ", module_.at(place_of(module_, tile)).line});
  }

  void examine_stages() {
    const Stages& stages = what_if_.stages;
    const auto lacks_slots = [](const Rotation& rotation) {
      return rotation.is_hand_off && rotation.used_slots == 1;
    };
    if (stages.first_consumer == kNoSite || stages.are_skewed) return;
    if (stages.last == 0 && std::ranges::none_of(flow_.rotations, lacks_slots)) return;
    Change change{.cure = Cure::Overlap, .count = 1, .stake = std::numeric_limits<double>::infinity()};
    // A stage that needs the trip before to be through cannot run early.
    const std::optional<double> saving = what_if_.try_out(change);
    if (!saving) return;
    const Change later{.cure = Cure::Overlap, .count = 2, .stake = change.stake};
    if (stages.last > 0 && what_if_.try_out(later).value_or(0) > 1.1 * std::max(*saving, 0.0)) change = later;
    add(change, "serial-stages", sites_.location(stages.first_consumer),
        {"the Cube core and the Vector cores take turns: each waits while the other side works"},
        {"overlap the stages with pl.pipeline and `preload=", change.count,
         "`, or by hand: give each hand-off two slots",
         stages.last == 0    ? ""
         : change.count == 1 ? ", and run each side's later stage one trip late"
                             : ", and run each side's later stage two trips late"});
  }

  void examine_slots(size_t index) {
    const Rotation& rotation = flow_.rotations[index];
    // More slots than pipes hold nothing that anyone works on.
    if (rotation.writer == kNoSite || !rotation.is_protected ||
        rotation.used_slots >= std::popcount(rotation.pipes))
      return;
    const std::string name = name_of(*rotation.tile);
    const LocationId writer = sites_.location(rotation.writer);
    Change change{Cure::MoreSlots, rotation.guards, index, rotation.used_slots + 1};
    if (rotation.used_slots < rotation.slots) {
      change.count = rotation.slots;
      add(change, "unused-slot", place_of(module_, *rotation.tile),
          {"only ", rotation.used_slots, " of the ", rotation.slots, " slots of ", name,
           rotation.used_slots == 1 ? " is" : " are", " ever used"},
          {"call `.next()` inside the loop, so that each trip takes another slot"});
    } else if (rotation.used_slots > 1) {
      add(change, "few-slots", writer,
          {name, " has ", rotation.slots, " slots, and ", std::popcount(rotation.pipes),
           " pipes work on it in turn"},
          {"give it ", change.count, " slots"});
    } else {
      add(change, "single-slot", writer,
          {name, " has one slot, so the pipes that fill and use it take turns"},
          {"use pl.make_tile_group with two slots, each with its own mutex or events, and take `.next()` on "
           "each trip"});
    }
  }

  // What other blocks wait for may follow a barrier so as to publish everything before it.
  std::vector<bool> published_sites() const {
    std::vector<bool> published(sites_.size());
    for (const Edge& wait : flow_.waits) {
      if (flow_.block_of(wait.command) == flow_.block_of(wait.awaited)) continue;
      const CommandId first = flow_.firsts[flow_.commands[wait.awaited].core];
      for (CommandId id = wait.awaited; id >= first; --id) {
        if (id < wait.awaited && !flow_.commands[id].is_marker) break;
        published[flow_.commands[id].site] = true;
      }
    }
    return published;
  }

  void examine_waits() {
    std::vector<bool> is_done = published_sites();
    const auto propose_once = [&](const Command& command, std::string_view code, Text message, Text help) {
      if (is_done[command.site] || outline_.sites[command.site].waiting == 0) return;
      is_done[command.site] = true;
      const LocationId location = sites_.location(command.site);
      const LocationId caller = module_.at(location).caller;
      const std::string from =
          caller == LocationId::Unknown ? "" : cat({" (called from line ", module_.at(caller).line, ")"});
      add({Cure::NoWait, {command.site}}, code, location, {cat(message), from}, help);
    };
    for (const Command& command : flow_.commands) {
      if (command.barrier == Barrier::None) continue;
      propose_once(command, "barrier",
                   {"this barrier also holds up commands that need nothing from those before it"},
                   {"remove it, and order only the commands that share data, by mutexes or flags"});
    }
    for (const Edge& wait : flow_.waits) {
      const Command& command = flow_.commands[wait.command];
      if (!command.is_marker || flow_.block_of(wait.command) != flow_.block_of(wait.awaited)) continue;
      propose_once(command, "broad-wait",
                   {"this wait holds pipe ", command.pipe, " up for longer than the data needs"},
                   {"signal as soon as the tile is ready or free, and wait only on the pipe that uses it "
                    "next, just before it does"});
    }
  }

  // Commands that follow each other on pipe V, and could be one call.
  void examine_neighbours() {
    std::vector<int64_t> repeats(sites_.size());
    std::vector<bool> is_fusable(sites_.size());
    for (size_t id = 1; id < flow_.commands.size(); ++id) {
      const Command& before = flow_.commands[id - 1];
      const Command& command = flow_.commands[id];
      if (!before.shares_pipe(command)) continue;
      repeats[command.site] += before.site == command.site ? 1 : 0;
      if (sites_[before.site].fused != nullptr && sites_[command.site].fused != nullptr &&
          before.site < command.site)
        is_fusable[before.site] = is_fusable[command.site] = true;
    }
    Change fusion{Cure::Fuse};
    for (SiteId id = 0; id < sites_.size(); ++id) {
      if (is_fusable[id]) fusion.sites.push_back(id);
      if (repeats[id] > 0) examine_repeated_call(id);
    }
    if (fusion.sites.empty()) return;
    add(fusion, "ub-round-trips", sites_.location(fusion.sites.front()),
        {fusion.sites.size(), " element-wise Tile operations pass their results through UB"},
        {"fuse those that follow each other into one vector function, which keeps the values in registers"});
  }

  Tally sum_of_body(SiteId call) const {
    Tally sum;
    for (const SiteId id : body_sites(call)) sum.add(recording_.tallies[id]);
    return sum;
  }

  std::vector<SiteId> body_sites(SiteId call) const {
    std::vector<SiteId> sites(sites_.body(call).size());
    std::iota(sites.begin(), sites.end(), sites_[call].body);
    return sites;
  }

  int64_t instructions_of(SiteId call) const {
    return sum_of_body(call).register_instructions / all_calls_like(recording_, call).runs;
  }

  void examine_repeated_call(SiteId call) {
    const Code* code = sites_[call].step->callee;
    if (code == nullptr || code->lanes > 1 || static_cast<double>(instructions_of(call)) >= part_.vf_window)
      return;
    add({Cure::MergeCalls, {call}}, "short-calls", sites_.location(call),
        {"each call of `", code->function.name, "` runs ", instructions_of(call),
         " instructions, and calling costs ", about(part_.vf_call_cycles), " cycles"},
        {"move the loop round the call into the function"});
  }

  void examine_transfer(SiteId id) {
    const Tally& tally = recording_.tallies[id];
    const double burst = ratio(tally.moved_bytes, tally.bursts);
    if (tally.bursts <= tally.commands || burst >= part_.burst_bytes) return;
    add({Cure::LongBursts, {id}}, "short-bursts", sites_.location(id),
        {"this transfer moves runs of ", about(burst), " bytes, and each costs as much as one of ",
         about(part_.burst_bytes)},
        {"transfer wider rows, or whole rows as one flat run and pick the elements apart in UB"});
  }

  void examine_body(SiteId call) {
    const Code& code = *sites_[call].step->callee;
    const Tally sum = sum_of_body(call);
    examine_registers(call);
    examine_lanes(call, sum);
    if (code.lanes > 1) examine_threads(call);
    if (code.lanes > 1 || static_cast<double>(instructions_of(call)) < part_.vf_window) return;
    double working = all_calls_like(recording_, call).port_cycles;
    for (const SiteId id : body_sites(call))
      working -=
          sites_[id].starts_counted_loop ? real(recording_.tallies[id].runs) * part_.vf_loop_cycles : 0;
    const double ports = ratio(working, sum.cycles);
    if (ports >= 0.6 || sum.bank_conflicts > 0) return;
    add({Cure::Interleave, body_sites(call)}, "dependent-chain", sites_.location(call),
        {"the instructions of `", code.function.name, "` wait for each other: its busiest ports work ",
         percent(ports), " of the time"},
        {"interleave two independent pieces of work, such as two accumulators or two rows in one loop"});
  }

  void examine_registers(SiteId call) {
    const Code& code = *sites_[call].step->callee;
    const LiveRegisters budget = sites_.budget(code.function);
    std::vector<SiteId> spilling = body_sites(call);
    std::erase_if(spilling, [&](SiteId id) { return sites_[id].spills == 0; });
    if (spilling.empty()) return;
    const SiteId fullest = std::ranges::max(spilling, {}, [&](SiteId id) {
      return std::max(sites_[id].live.data - budget.data, sites_[id].live.masks - budget.masks);
    });
    const LiveRegisters live = sites_[fullest].live;
    const bool by_masks = live.data <= budget.data;
    add({Cure::NoSpills, spilling}, "register-spill", sites_.location(fullest),
        {by_masks ? live.masks : live.data, by_masks ? " mask" : "", " registers are live here, and `",
         code.function.name, "` has ", by_masks ? budget.masks : budget.data},
        {code.lanes > 1
             ? "declare a lower max_threads, or keep fewer values at once, in 32 bits where they fit"
             : "unroll less, or split the function so that fewer values are kept at once"});
  }

  void examine_lanes(SiteId call, const Tally& sum) {
    const Code& code = *sites_[call].step->callee;
    const Change change{Cure::FullLanes, body_sites(call)};
    const SiteId parting = std::ranges::max(
        change.sites, {}, [&](SiteId id) { return recording_.tallies[id].divergent_branches; });
    const Tally& branch = recording_.tallies[parting];
    const double idle = 1 - ratio(sum.active_lanes, sum.lanes);
    if (branch.divergent_branches > 0 && idle > 0.2) {
      add(change, "divergence", sites_.location(parting),
          {"warps part here ", percent(ratio(branch.divergent_branches, branch.branches)),
           " of the time, and ", percent(idle), " of the lanes of `", code.function.name, "` stand idle"},
          {sites_[parting].follows_data
               ? "sort or group the data, so that neighbouring threads take the same path"
               : "give neighbouring threads the same path, for instance by branching on `thread // 32`"});
    } else if (sum.lanes > 0 && idle > 0.5) {
      add(change, "idle-lanes", sites_.location(call),
          {percent(idle), " of the lanes of `", code.function.name, "` are switched off"},
          {code.lanes > 1 ? "launch a multiple of 32 threads" : "pack several short rows into one register"});
    }
  }

  void examine_instruction(SiteId id) {
    const Tally& tally = recording_.tallies[id];
    const LocationId location = sites_.location(id);
    const double conflicts = ratio(tally.bank_conflicts, tally.runs);
    if (conflicts >= least_conflicts(sites_[id]) + 0.5 && tally.ub_atomics == 0 && !sites_[id].follows_data) {
      add({Cure::NoConflicts, {id}}, "bank-conflict", location,
          {"each access here takes ", about(conflicts + 1), " turns at UB's banks, where ",
           least_conflicts(sites_[id]) + 1, " could do"},
          {"pad the stride to an odd number of elements, or for block accesses of 32-byte blocks"});
    }
    if (sites_[id].code->lanes > 1) return examine_thread_access(id);
    const Timing& timing = *sites_[id].timing;
    if (tally.runs <= 2 * all_calls_like(recording_, sites_[id].caller).runs) return;
    if (timing.unit == Unit::Dispatch) {
      add({Cure::NoInstruction, {id}}, "mask-in-loop", location,
          {"a mask is worked out on every trip, which holds the loop up for ", about(timing.interval),
           " cycles"},
          {"run the full registers under one mask made before the loop, and the tail after it"});
    } else if (timing.unit == Unit::Fence) {
      add({Cure::NoInstruction, {id}}, "barrier-in-loop", location,
          {"this barrier empties the vector unit's pipeline on every trip"},
          {"keep the value in a register, or split the loop in two with one barrier between"});
    }
  }

  void examine_thread_access(SiteId id) {
    const Tally& tally = recording_.tallies[id];
    const LocationId location = sites_.location(id);
    if (tally.queued_cycles > tally.merged_cycles) {
      add({Cure::AtomicsInUb, {id}}, "atomic-contention", location,
          {"these atomics queue at sectors of GM, ", about(ratio(tally.queued_cycles, tally.merged_cycles)),
           " times as long as one for each block and element would"},
          {"do the atomics on a tile in UB, and after a barrier combine that with GM once for each block",
           sites_[id].is_read ? "; add what that returns to each thread's own result" : ""});
    } else if (tally.atomic_collisions > 2 * tally.runs && tally.ub_atomics > 0 &&
               tally.ub_atomics <= tally.atomic_collisions + 2 * tally.runs) {
      add({Cure::AtomicsByWarp, {id}}, "atomic-contention", location,
          {about(ratio(tally.atomic_collisions, tally.runs)),
           " threads of each warp queue behind another here"},
          {"reduce within the warp first, and let one thread do the atomic"});
    } else if (tally.warp_gm_lines > 2 * needed_lines(tally) && !sites_[id].follows_data) {
      add({Cure::Coalesce, {id}}, "uncoalesced", location,
          {"each warp touches ", about(ratio(tally.warp_gm_lines, tally.warp_gm_accesses)),
           " lines of GM here, where ", about(ratio(needed_lines(tally), tally.warp_gm_accesses)),
           " could hold its data"},
          {"let neighbouring threads use neighbouring elements, or stage the data through a tile"});
    }
  }

  void examine_threads(SiteId call) {
    const Function& function = sites_[call].step->callee->function;
    const int64_t threads = block_shape(function).threads();
    const int live =
        std::ranges::max(sites_.body(call), {}, [](const Site& site) { return site.live.data; }).live.data;
    int64_t times = 1;
    const int64_t trips = Recoster(recording_).trips_of_threads(call);
    while (2 * times <= trips && 2 * times * threads <= kMaxThreads &&
           live <= thread_registers(2 * times * threads))
      times *= 2;
    if (times == 1 || threads % kWarpSize != 0) return;
    const Change change = least_that_pays({Cure::MoreThreads, body_sites(call), 0, times});
    add(change, "few-threads", sites_.location(call),
        {"`", function.name, "` has ", threads, " threads in a block, too few to hide each other's waits"},
        {"launch ", change.count * threads, " threads, and stride its loop by that many",
         function.max_threads < change.count * threads ? "; raise max_threads to match" : ""});
  }

  void examine_tile_sizes(LocationId kernel) {
    const Enlargement found = find_enlargement(recording_, flow_);
    const int64_t used = outline_.used_bytes[static_cast<size_t>(MemorySpace::Vec)];
    if (used == 0) return;
    const auto times = static_cast<int64_t>(
        std::bit_floor(static_cast<uint64_t>(std::min(found.most, info(MemorySpace::Vec).usable / used))));
    if (times < 2) return;
    const Change change = least_that_pays({Cure::LargerTiles, found.loops, 0, times});
    add(change, "small-tiles", kernel,
        {"each trip pays for starting its commands, and the tiles take only ",
         percent(ratio(used, info(MemorySpace::Vec).usable)), " of UB"},
        {"make the tiles ", change.count, " times as large, so that one trip does the work of ",
         change.count});
  }

  // Halves its count for as long as that loses little.
  Change least_that_pays(Change change) {
    double best = what_if_.try_out(change).value_or(0);
    for (Change half = change; (half.count /= 2) > 1; change = half) {
      const double saving = what_if_.try_out(half).value_or(0);
      if (best > 0 && saving < 0.95 * best) break;
      best = std::max(best, saving);
    }
    return change;
  }

  void examine_launch() {
    const LocationId kernel = sites_[0].code->function.location;
    const Trips trips = classify_trips(recording_, flow_);
    if (recording_.blocks < outline_.chip_blocks && trips != Trips::Sequential) {
      add({.cure = Cure::MoreBlocks, .count = outline_.chip_blocks}, "idle-cores", kernel,
          {"the launch has ", recording_.blocks, " of the ", outline_.chip_blocks,
           " blocks that the chip can run at once"},
          {"raise block_dim to ", outline_.chip_blocks, ", and share the work out by pl.get_block_idx()",
           trips == Trips::Reducing ? "; what one trip passes on to the next must then be combined at the end"
                                    : ""});
    }
    if (trips != Trips::Sequential) examine_tile_sizes(kernel);
    if (outline_.mean_end < 0.85 && recording_.blocks <= outline_.chip_blocks) {
      add({Cure::Balance}, "imbalance", kernel,
          {"on average a block is done after ", percent(outline_.mean_end),
           " of the time that the last one takes"},
          {"cut the work into smaller tiles, or into a number of them that the blocks divide"});
    }
    if (outline_.is_cold) {
      add({Cure::WarmL2}, "cold-l2", LocationId::Unknown,
          {"the data would fit in L2, but was not there when the launch began"},
          {"for the time after a warm-up, launch the kernel twice and read the second estimate"});
    }
  }

  const Recording& recording_;
  const Sites& sites_;
  const Module& module_;
  const Part& part_;
  const Outline& outline_;
  WhatIf& what_if_;
  const DataFlow& flow_;
  std::vector<Change> changes_;
};

}  // namespace

std::vector<Change> propose(const Recording& recording, const Outline& outline, WhatIf& what_if) {
  return Proposer(recording, outline, what_if).run();
}

}  // namespace pypto::profile
