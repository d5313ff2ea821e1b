// What a launch's commands cost after changes to them, or to the functions that they call.
#pragma once

#include "profile/advice/change.h"
#include "profile/advice/data_flow.h"

namespace pypto::profile {

// What a change multiplies the costs of a function's calls by.
struct Factors {
  double cycles = 1;  // beyond the set-up
  double missing = 1;
  double l2 = 1;
  double gm = 1;
  double atomics = 1;
};

class Recoster {
 public:
  explicit Recoster(const Recording& recording) : recording_(recording), sites_(recording.sites) {}

  void apply(Changes changes, std::span<Command> commands);
  // Of a SIMT launch whose main loop is shared among `blocks`; nothing if it has no such loop.
  std::optional<Factors> with_blocks(SiteId call, int64_t blocks) const;
  // How often a warp goes round that loop, if its threads share the trips; else 0.
  int64_t trips_of_threads(SiteId call) const;

 private:
  Factors factors_of(SiteId call, Changes changes);
  Factors of_registers(SiteId call, Changes changes) const;
  Factors of_threads(SiteId call, Changes changes) const;
  void lengthen_bursts(Command& command) const;
  void enlarge(const Change& change, std::span<Command> commands) const;
  void fuse(std::span<Command> run) const;

  const Recording& recording_;
  const Sites& sites_;
  std::map<std::pair<SiteId, std::vector<const Change*>>, Factors> known_;
};

void scale(Command& command, const Factors& factors);
// A pipelined or unrolled loop has several copies of a call, which share their body.
Tally all_calls_like(const Recording& recording, SiteId call);
// The 64 elements of a register's gather cannot all lie in different sub-banks.
inline int least_conflicts(const Site& site) {
  return site.code->lanes == 1 && site.step->instr->op->has(Trait::Indexed) ? 1 : 0;
}
// The lines of GM that the accesses of a warp's step would touch if they lay side by side.
int64_t needed_lines(const Tally& tally);

}  // namespace pypto::profile
