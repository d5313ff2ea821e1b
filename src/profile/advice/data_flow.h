// The traces of a launch as one list of commands, and how data passes between them. With that, a change can
// put the order that the data needs in place of the synchronisation that the kernel has.
#pragma once

#include "profile/recorder.h"

namespace pypto::profile {

using CommandId = int32_t;

struct Command : TracedCommand {
  int32_t core = 0;
  int32_t run = 0;   // among those of its site that the core's trace holds,
  int32_t runs = 1;  // which are so many
  float weight = 1;  // the commands of the launch that it stands for

  bool resumes() const { return serial < 0; }  // it is the marker before a later window
  bool shares_pipe(const Command& other) const { return core == other.core && pipe == other.pipe; }
};

struct Edge {
  CommandId command;
  CommandId awaited;
  bool carries_data = false;  // a read after a write
  bool in_gm = false;
};

// One filling of a slot, up to its last use.
struct Filling {
  int32_t previous = -1;           // of the same slot
  std::vector<CommandId> writers;  // the first on each pipe, before anything reads it
  std::vector<CommandId> users;    // the last on each pipe
};

// The slots of a group or a tile, with those of all declarations that lie over them.
struct Rotation {
  const TileDeclaration* tile = nullptr;
  int64_t slot_bytes = 0;
  int64_t slots = 0;
  int64_t used_slots = 0;
  uint32_t pipes = 0;                          // a bit for each pipe of each side that uses it
  bool is_hand_off = false;                    // between Cube and Vector cores
  bool is_protected = true;                    // no filling began before the one before it was used up
  SiteId writer = kNoSite;                     // the first that refills it
  std::vector<SiteId> guards;                  // whose waits keep a filling from coming too early
  std::vector<std::vector<int32_t>> fillings;  // in order, for each buffer of each block
};

struct DataFlow {
  explicit DataFlow(const Recording& recording);

  int64_t block_of(CommandId id) const { return commands[id].core / cores_per_block; }
  std::span<const Command> program(size_t core) const {
    return std::span(commands).subspan(firsts[core], firsts[core + 1] - firsts[core]);
  }
  Side side_of(CommandId id) const { return sides[commands[id].core]; }
  bool crosses_sides(const Edge& edge) const { return side_of(edge.command) != side_of(edge.awaited); }
  // Whether the kernel's own synchronisation, or luck, put them in this order.
  bool was_ordered(CommandId later, CommandId earlier) const;

  int64_t cores_per_block;
  bool is_whole = true;
  std::vector<Command> commands;  // core after core, in the order of each program
  std::vector<CommandId> firsts;  // of each core, and then the end
  std::vector<Side> sides;
  std::vector<Edge> waits;        // as the kernel has them, without barriers
  std::vector<Edge> gaps;         // put a window after those that had ended when it began
  std::vector<Edge> dependences;  // within a block, but for those between two fillings
  std::vector<Filling> fillings;
  std::vector<Rotation> rotations;
};

}  // namespace pypto::profile
