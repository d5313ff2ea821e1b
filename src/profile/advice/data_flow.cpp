#include "profile/advice/data_flow.h"

#include <algorithm>
#include <deque>
#include <set>

namespace pypto::profile {
namespace {

// Earlier accesses to GM than so many have ended anyway.
constexpr size_t kRememberedAccesses = 32;

// Bytes of a buffer that one slot takes, or several that overlap.
struct Region {
  int64_t end = 0;
  size_t rotation = 0;
};
using Regions = std::map<std::pair<MemorySpace, int64_t>, Region>;

Regions::iterator region_at(Regions& regions, MemorySpace space, int64_t address) {
  auto found = regions.upper_bound({space, address});
  if (found == regions.begin() || (--found)->first.first != space || address >= found->second.end)
    return regions.end();
  return found;
}

Regions merged_slots(const Module& module) {
  Regions slots;
  for (const TileDeclaration& tile : module.tiles) {
    for (const int64_t address : tile.addresses) {
      int64_t& end = slots[{tile.type.space, address}].end;
      end = std::max(end, address + tile.packed_size());
    }
  }
  Regions regions;
  for (const auto& [place, slot] : slots) {
    const auto found = region_at(regions, place.first, place.second);
    if (found != regions.end()) found->second.end = std::max(found->second.end, slot.end);
    else regions.emplace(place, Region{slot.end, regions.size()});
  }
  return regions;
}

std::vector<Rotation> find_rotations(const Module& module, Regions& regions) {
  const auto rotation_at = [&](const TileDeclaration& tile, int64_t address) {
    const auto found = region_at(regions, tile.type.space, address);
    return found != regions.end() ? found->second.rotation : SIZE_MAX;
  };
  for (const TileDeclaration& tile : module.tiles) {
    for (const int64_t address : tile.addresses) {
      const size_t from = rotation_at(tile, address);
      const size_t to = rotation_at(tile, tile.addresses.front());
      for (auto& [place, region] : regions) region.rotation = region.rotation == from ? to : region.rotation;
    }
  }
  std::vector<Rotation> rotations(regions.size());
  for (const auto& [place, region] : regions) {
    ++rotations[region.rotation].slots;
    rotations[region.rotation].slot_bytes = region.end - place.second;
  }
  for (const TileDeclaration& tile : module.tiles) {
    const size_t index = tile.addresses.empty() ? SIZE_MAX : rotation_at(tile, tile.addresses.front());
    if (index != SIZE_MAX && rotations[index].tile == nullptr) rotations[index].tile = &tile;
  }
  return rotations;
}

bool overlap(const TracedUse& a, const TracedUse& b) {
  if (a.start >= b.end() || b.start >= a.end()) return false;
  if (a.pitch != b.pitch || a.pitch == 0) return true;
  const int64_t shift = ((b.start - a.start) % a.pitch + a.pitch) % a.pitch;
  return shift < a.bytes || shift + b.bytes > a.pitch;
}

// Follows the uses of one block, in the order in which they happened.
class BlockFlow {
 public:
  BlockFlow(DataFlow& flow, Regions& regions) : flow_(flow), regions_(regions) {}

  void add(const TracedUse& use) {
    if (use.space == MemorySpace::DDR) return add_in_gm(use);
    const auto region = region_at(regions_, use.space, use.start);
    if (region == regions_.end()) return;
    Slot& slot = slots_[{&region->second, use.owner}];
    Rotation& rotation = flow_.rotations[region->second.rotation];
    const Command& command = flow_.commands[use.command];
    rotation.pipes |= 1U << (static_cast<size_t>(flow_.side_of(use.command)) * kPipeCount +
                             static_cast<size_t>(command.pipe));
    const auto is_elsewhere = [&](CommandId other) { return !flow_.commands[other].shares_pipe(command); };
    if (slot.filling < 0 || (use.use == Use::Writes && std::ranges::any_of(slot.readers, is_elsewhere)))
      refill(slot, rotation, use.owner);
    follow(slot, rotation, use);
  }

 private:
  struct Slot {
    int32_t filling = -1;
    bool was_read = false;
    std::vector<CommandId> writers;  // the last on each pipe
    std::vector<CommandId> readers;  // likewise, since those
  };
  struct Turns {
    size_t list = 0;
    int64_t slots = 0;
  };

  void note(std::vector<CommandId>& commands, CommandId id, bool replaces = true) const {
    const auto known = std::ranges::find_if(
        commands, [&](CommandId other) { return flow_.commands[other].shares_pipe(flow_.commands[id]); });
    if (known == commands.end()) commands.push_back(id);
    else if (replaces) *known = id;
  }

  void depend(const Edge& edge) {
    const bool shares_pipe = flow_.commands[edge.command].shares_pipe(flow_.commands[edge.awaited]);
    if (edge.command != edge.awaited && (shares_pipe || flow_.was_ordered(edge.command, edge.awaited)))
      flow_.dependences.push_back(edge);
  }

  void refill(Slot& slot, Rotation& rotation, uint16_t owner) {
    const auto [turns, is_new] = turns_.try_emplace({&rotation, owner}, Turns{rotation.fillings.size()});
    if (is_new) rotation.fillings.emplace_back();
    if (slot.filling < 0) rotation.used_slots = std::max(rotation.used_slots, ++turns->second.slots);
    flow_.fillings.push_back({slot.filling});
    slot.filling = static_cast<int32_t>(flow_.fillings.size() - 1);
    slot.was_read = false;
    slot.writers.clear();
    slot.readers.clear();
    rotation.fillings[turns->second.list].push_back(slot.filling);
  }

  void follow(Slot& slot, Rotation& rotation, const TracedUse& use) {
    Filling& filling = flow_.fillings[slot.filling];
    const CommandId id = use.command;
    note(filling.users, id);
    for (const CommandId writer : slot.writers) {
      const Edge edge{id, writer, use.use != Use::Writes};
      if (edge.carries_data || flow_.commands[writer].core == flow_.commands[id].core) depend(edge);
      rotation.is_hand_off |= edge.carries_data && flow_.crosses_sides(edge);
    }
    if (use.use != Use::Reads) {
      for (const CommandId reader : slot.readers) depend({id, reader});
      if (!slot.readers.empty()) slot.writers.clear();
      if (!slot.was_read) note(filling.writers, id, false);
      slot.readers.clear();
      note(slot.writers, id);
    }
    if (use.use == Use::Writes) return;
    slot.was_read = true;
    note(slot.readers, id);
  }

  void add_in_gm(const TracedUse& use) {
    auto& [reads, writes] = accesses_[use.owner];
    for (const TracedUse& earlier : writes) {
      if (overlap(use, earlier)) depend({use.command, earlier.command, use.use != Use::Writes, true});
    }
    if (use.use != Use::Reads) {
      for (const TracedUse& earlier : reads) {
        if (overlap(use, earlier)) depend({use.command, earlier.command, false, true});
      }
    }
    std::deque<TracedUse>& alike = use.use == Use::Reads ? reads : writes;
    alike.push_back(use);
    if (alike.size() > kRememberedAccesses) alike.pop_front();
  }

  DataFlow& flow_;
  Regions& regions_;
  std::map<std::pair<const Region*, uint16_t>, Slot> slots_;
  std::map<std::pair<const Rotation*, uint16_t>, Turns> turns_;
  std::map<uint16_t, std::array<std::deque<TracedUse>, 2>> accesses_;
};

// A command of one pipe may end outside a window, and later ones of others inside. So this keeps the longest
// stretch of the program that lies wholly within.
std::vector<TracedCommand> unbroken_stretch(std::span<const TracedCommand> window) {
  std::vector<TracedCommand> sorted(window.begin(), window.end());
  std::ranges::sort(sorted, {}, &TracedCommand::serial);
  std::span<const TracedCommand> longest;
  for (size_t first = 0, end = 1; first < sorted.size(); ++end) {
    if (end < sorted.size() && sorted[end].serial == sorted[end - 1].serial + 1) continue;
    if (end - first > longest.size()) longest = std::span(sorted).subspan(first, end - first);
    first = end;
  }
  return {longest.begin(), longest.end()};
}

// A later window begins with a marker on pipe S, at the program's last site, which holds it back.
void gather_commands(DataFlow& flow, const Sites& sites, const CoreTrace& trace) {
  const auto core = static_cast<int32_t>(flow.sides.size());
  flow.firsts.push_back(static_cast<CommandId>(flow.commands.size()));
  flow.sides.push_back(trace.side);
  for (std::span<const TracedCommand> rest = trace.commands; !rest.empty();) {
    const uint8_t window = rest.front().window;
    const auto size = std::ranges::upper_bound(rest, window, {}, &TracedCommand::window) - rest.begin();
    if (window > 0) {
      const Code& program = *sites.executable.program(trace.side);
      const auto last = static_cast<SiteId>(sites.first(program) + program.steps.size() - 1);
      flow.commands.push_back({{.site = last, .is_marker = true, .window = window, .serial = -1}, core});
    }
    for (const TracedCommand& command : unbroken_stretch(rest.first(size)))
      flow.commands.push_back({command, core});
    rest = rest.subspan(size);
  }
}

void weigh(std::span<Command> program, const CoreTrace& trace, size_t sites, double waves) {
  std::vector<int32_t> runs(sites);
  for (Command& command : program) command.run = runs[command.site]++;
  for (Command& command : program) {
    command.runs = runs[command.site];
    const int64_t all = trace.runs.empty() ? 0 : trace.runs[command.site];
    command.weight = static_cast<float>(waves * std::max(real(all) / command.runs, 1.0));
  }
}

// Finds a command by its core and its serial.
class CommandIndex {
 public:
  explicit CommandIndex(const DataFlow& flow) : stretches_(flow.sides.size()) {
    for (CommandId id = 0; id < std::ssize(flow.commands); ++id) {
      const Command& command = flow.commands[id];
      std::vector<Stretch>& own = stretches_[command.core];
      if (command.resumes()) continue;
      if (own.empty() || own.back().first + own.back().count != id) own.push_back({id, command.serial});
      ++own.back().count;
    }
  }

  CommandId find(int64_t core, int32_t serial) const {
    if (core >= std::ssize(stretches_)) return -1;
    for (const Stretch& stretch : stretches_[core]) {
      if (serial >= stretch.serial && serial - stretch.serial < stretch.count)
        return stretch.first + serial - stretch.serial;
    }
    return -1;
  }

 private:
  struct Stretch {
    CommandId first;
    int32_t serial;
    int32_t count = 0;
  };

  std::vector<std::vector<Stretch>> stretches_;
};

void bridge_gaps(DataFlow& flow, int64_t first_core) {
  std::map<std::tuple<uint8_t, int32_t, PipeType>, CommandId> lasts;
  std::vector<std::pair<CommandId, float>> resumptions;  // and when their first work began
  for (CommandId id = flow.firsts[first_core]; id < flow.firsts[first_core + flow.cores_per_block]; ++id) {
    const Command& command = flow.commands[id];
    if (command.resumes()) resumptions.emplace_back(id, 0);
    if (command.is_marker) continue;
    lasts[{command.window, command.core, command.pipe}] = id;
    if (command.window > 0 && resumptions.back().second == 0) resumptions.back().second = command.start;
  }
  for (const auto& [id, start] : resumptions) {
    for (const auto& [key, last] : lasts) {
      const Command& earlier = flow.commands[last];
      if (earlier.window < flow.commands[id].window && (start == 0 || earlier.end <= start))
        flow.gaps.push_back({id, last});
    }
  }
}

void follow_block(DataFlow& flow, Regions& regions, const CommandIndex& index,
                  std::span<const CoreTrace> traces, int64_t first) {
  std::vector<TracedUse> uses;
  for (int64_t core = first; core < first + flow.cores_per_block; ++core) {
    for (const TracedWait& wait : traces[core].waits) {
      const Edge edge{index.find(core, wait.command), index.find(wait.core, wait.awaited)};
      if (edge.command >= 0 && edge.awaited >= 0) flow.waits.push_back(edge);
    }
    for (TracedUse use : traces[core].uses) {
      use.command = index.find(core, use.command);
      if (use.command >= 0) uses.push_back(use);
    }
  }
  std::ranges::stable_sort(uses, {}, [&](const TracedUse& use) {
    return std::pair(flow.commands[use.command].order, use.use == Use::Writes);
  });
  BlockFlow block(flow, regions);
  for (const TracedUse& use : uses) block.add(use);
}

// For each command that works, the flags and events that its pipe or its program has waited for last.
class LastWaits {
 public:
  explicit LastWaits(const DataFlow& flow)
      : flow_(flow), awaited_(flow.commands.size(), -1), last_(awaited_) {
    for (const Edge& wait : flow.waits) {
      if (flow.commands[wait.command].is_marker && flow.block_of(wait.command) == flow.block_of(wait.awaited))
        awaited_[wait.command] = wait.awaited;
    }
    last_of_program_ = last_;
    for (size_t core = 0; core < flow.sides.size(); ++core) link(flow.firsts[core], flow.firsts[core + 1]);
  }

  void add_guards(CommandId writer, const Filling& previous, std::set<SiteId>& guards) const {
    for (const CommandId last : {last_[writer], last_of_program_[writer]}) {
      for (CommandId wait = last; wait >= 0; wait = last_[wait]) {
        const auto is_awaited = [&](CommandId user) {
          return flow_.commands[user].core == flow_.commands[awaited_[wait]].core;
        };
        if (std::ranges::any_of(previous.users, is_awaited)) guards.insert(flow_.commands[wait].site);
      }
    }
  }

 private:
  // Waits that follow each other on a pipe form a chain, which the next work ends.
  void link(CommandId first, CommandId end) {
    std::array<CommandId, kPipeCount> last{};
    std::array<int, kPipeCount> length{};
    last.fill(-1);
    for (CommandId id = first; id < end; ++id) {
      const auto pipe = static_cast<size_t>(flow_.commands[id].pipe);
      if (awaited_[id] >= 0) {
        if (length[pipe]++ % kLongestChain != 0) last_[id] = last[pipe];
        last[pipe] = id;
      } else if (!flow_.commands[id].is_marker) {
        last_[id] = last[pipe];
        last_of_program_[id] = last[0];
        length[pipe] = length[0] = 0;
      }
    }
  }

  static constexpr int kLongestChain = 8;

  const DataFlow& flow_;
  std::vector<CommandId> awaited_;
  std::vector<CommandId> last_;
  std::vector<CommandId> last_of_program_;
};

void find_guards(const DataFlow& flow, const LastWaits& last_waits, Rotation& rotation) {
  std::set<SiteId> guards;
  for (const std::vector<int32_t>& list : rotation.fillings) {
    for (const int32_t index : list) {
      const Filling& filling = flow.fillings[index];
      if (filling.previous < 0) continue;
      const Filling& previous = flow.fillings[filling.previous];
      for (const CommandId writer : filling.writers) {
        if (rotation.writer == kNoSite) rotation.writer = flow.commands[writer].site;
        guards.insert(flow.commands[writer].site);
        last_waits.add_guards(writer, previous, guards);
        for (const CommandId user : previous.users) rotation.is_protected &= flow.was_ordered(writer, user);
      }
    }
  }
  rotation.guards.assign(guards.begin(), guards.end());
}

}  // namespace

DataFlow::DataFlow(const Recording& recording) : cores_per_block(recording.cores_per_block) {
  const std::span<const CoreTrace> traces = recording.traces;
  is_whole = std::ssize(traces) == recording.blocks * cores_per_block;
  const double waves = real(recording.blocks * cores_per_block) / real(std::ssize(traces));
  for (const CoreTrace& trace : traces) {
    gather_commands(*this, recording.sites, trace);
    weigh(std::span(commands).subspan(firsts.back()), trace, recording.sites.size(), waves);
    is_whole &= trace.runs.empty();
  }
  firsts.push_back(static_cast<CommandId>(commands.size()));

  const Module& module = recording.sites.executable.module();
  Regions regions = merged_slots(module);
  rotations = find_rotations(module, regions);
  const CommandIndex index(*this);
  for (int64_t core = 0; core < std::ssize(traces); core += cores_per_block) {
    follow_block(*this, regions, index, traces, core);
    if (!is_whole) bridge_gaps(*this, core);
  }
  const LastWaits last_waits(*this);
  for (Rotation& rotation : rotations) find_guards(*this, last_waits, rotation);
}

bool DataFlow::was_ordered(CommandId later, CommandId earlier) const {
  return commands[later].pipe == PipeType::S || commands[later].start >= commands[earlier].end;
}

}  // namespace pypto::profile
