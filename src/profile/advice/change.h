// Something that a kernel's author could do, in the terms of the model.
#pragma once

#include "profile/sites.h"

namespace pypto::profile {

enum class Cure : uint8_t {
  // These change the order of commands.
  MoreSlots,  // for the rotation `subject`, `count` in all
  NoWait,     // the sites wait only for what their data needs
  Overlap,    // each side runs each later stage `count` trips after the one before
  // These change the steps of a VF or SIMT function.
  NoConflicts,
  NoInstruction,
  NoSpills,
  Interleave,
  FullLanes,
  Coalesce,
  AtomicsInUb,
  AtomicsByWarp,
  MoreThreads,  // `count` times as many share the main loop
  // These change what commands cost.
  MergeCalls,
  LongBursts,
  Fuse,
  // These change the launch, and are tried alone.
  MoreBlocks,   // `count` in all
  LargerTiles,  // `count` times as large, in the shared loops `sites`
  Balance,
  WarmL2,
};

constexpr bool changes_order(Cure cure) { return cure <= Cure::Overlap; }
constexpr bool changes_body(Cure cure) { return cure >= Cure::NoConflicts && cure <= Cure::MoreThreads; }
constexpr bool changes_launch(Cure cure) { return cure >= Cure::MoreBlocks; }

struct Change {
  Cure cure;
  std::vector<SiteId> sites;
  size_t subject = 0;
  int64_t count = 0;

  std::string code;
  std::string message;
  std::string help;
  LocationId location{};
  double stake = 0;  // cycles of all cores that it bears on, to choose among too many

  bool has(SiteId site) const { return std::ranges::find(sites, site) != sites.end(); }
};

using Changes = std::span<const Change* const>;

}  // namespace pypto::profile
