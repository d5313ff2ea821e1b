// The cures that could order one pair of works. Each is balanced by its form or in the traced launch.
#pragma once

#include "check/cures/ordering.h"
#include "check/cures/outline.h"

namespace pypto::check {

// A traced launch, laid over the source.
struct Run {
  Run(Trace& trace, Outline& outline, std::vector<GapUse>& uses);

  const Position& position(WorkId id) const { return positions[id.core][id.index]; }
  // The events at which the core passed the gap.
  std::span<const uint32_t> passes(uint32_t core, uint32_t gap) const;
  // Whether each wait of the cure has its set, and no flag is set twice.
  bool balances(const Cure& cure) const;

  const Trace& trace;
  const Positions positions;
  std::vector<Dependence> dependences;

 private:
  bool alternates(uint32_t core, const Cure& cure) const;

  std::vector<std::map<uint32_t, std::vector<uint32_t>>> passes_;
};

// Simpler cures come first.
struct Candidates {
  std::vector<Cure> plain;
  // Flags whose set and wait stand apart in other ways, for where the plain ones keep too much from
  // overlapping.
  std::vector<Cure> overlapped;
};
// `alike` are the dependences between the same two lines as `seed`.
Candidates candidates_for(const Run& run, Outline& outline, const Dependence& seed,
                          std::span<const Dependence> alike);

}  // namespace pypto::check
