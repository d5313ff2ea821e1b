// What all checks of one launch share.
#pragma once

#include <unordered_set>

#include "check/findings.h"
#include "check/options.h"
#include "check/races/global_memory.h"
#include "check/races/signalling.h"

namespace pypto::check {

struct SyncLog;

// The few operations whose meaning for the checker their records cannot express.
struct KnownOps {
  const OpDef* set_flag = &required_op("system.sync_src");
  const OpDef* wait_flag = &required_op("system.sync_dst");
  const OpDef* lock = &required_op("mutex.acquire");
  const OpDef* unlock = &required_op("mutex.release");
  const OpDef* dcci = &required_op("system.dcci");
  const OpDef* fill_index = &required_op("fill_index");
  const OpDef* read_element = &required_op("element.read");
  const OpDef* write_element = &required_op("element.write");
  const OpDef* new_array = &required_op("array.new");
  const OpDef* read_field = &required_op("record.get");
  const OpDef* write_field = &required_op("record.set");
  const OpDef* store_shared = &required_op("ssbuf_store");
  const OpDef* load_shared = &required_op("ssbuf_load");
  const OpDef* mem_bar = &required_op("vf.mem_bar");
  const OpDef* fence = &required_op("simt.threadfence");
  const OpDef* block_fence = &required_op("simt.threadfence_block");
  const OpDef* shuffle = &required_op("simt.shuffle");
  const OpDef* group_sync = &required_op("simt.group_sync");
};

struct Context {
  Context(Launch& launch, Findings& findings, SyncLog& log, const Options& options, bool listens_alone);

  // The slot that the tile is, or is a slice of: its place in `slot_ranges`, and its bytes.
  size_t slot_of(const Tile& tile) const { return first_slots[tile.declaration] + tile.slot; }
  size_t slot_of(const Stamp& stamp) const { return first_slots[stamp.container] + stamp.slot; }
  Range range_of(const Tile& tile) const { return slot_ranges[slot_of(tile)]; }

  const TileDeclaration& tile(const Stamp& stamp) const { return module.tiles[stamp.container]; }
  std::string core_name(const Moment& moment) const;  // "vector core 3"

  Launch& launch;
  const Module& module;
  Findings& findings;
  SyncLog& log;
  const Options options;
  const bool listens_alone;
  const KnownOps ops;
  const std::vector<Range> slot_ranges;  // of one declaration after the other
  // For each declaration.
  const std::vector<uint32_t> first_slots;
  const std::vector<bool> reshaped;                // see `reshaped_tiles`
  const std::unordered_set<const Instr*> tickets;  // see `ticket_atomics`
  const Signalling signalling;
  const bool has_fences;
  const bool has_scalar_atomics;
  const bool is_parallel;
  GlobalMemory gm;
};

}  // namespace pypto::check
