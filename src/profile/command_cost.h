// The counts and the time of a transfer, a Tile operation, a matmul or an element access. They follow
// from its pipe, its row in the part's tables and the memory that it touched.
#pragma once

#include "machine/exec.h"
#include "profile/command_log.h"
#include "profile/counters.h"

namespace pypto::profile {

int64_t bytes_touched(const Span& span);
// Counts bytes read and written in GM and UB.
void count_traffic(Tally& tally, const Access& access, int64_t bytes);

class CommandCost {
 public:
  void begin() { count_ = 0; }
  void add(const Exec& x, const Access& access, Tally& tally, std::vector<L2Access>& footprints);
  Cost end(const Exec& x, const Site& site, const Part& part, Tally& tally) const;

 private:
  // All that the command read, or wrote, through one argument in one buffer.
  struct Stream {
    size_t arg;
    bool writes;
    int64_t owner;
    MemorySpace space;
    int64_t start;
    int64_t bytes;
    int64_t rows;
    int64_t runs;     // rows, of which those that follow each other without a gap count as one
    int64_t vectors;  // of 256 bytes that cover the runs
  };

  std::span<const Stream> streams() const { return {streams_.data(), count_}; }
  const Stream* largest(bool writes) const;
  double tile_sweep(const Exec& x, const Site& site, const Part& part, Tally& tally) const;
  Cost transfer(const Exec& x, const Part& part, Tally& tally) const;

  std::array<Stream, 16> streams_;
  size_t count_ = 0;
};

}  // namespace pypto::profile
