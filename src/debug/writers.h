// Who last wrote each byte of a buffer or of an argument's storage.
#pragma once

#include <map>

#include "machine/exec.h"

namespace pypto::debug {

// The counter of a loop round a write.
struct Trip {
  const Value* counter;
  std::vector<int64_t> values;  // one, or one for each lane of a warp
};

struct Write {
  LocationId location;
  Side side;
  int64_t core;
  PipeType pipe;
  int warp;  // -1 outside SIMT functions
  std::vector<Trip> trips;
};

struct Writer {
  std::shared_ptr<const Write> write;
  int lane = 0;
};

class Writers {
 public:
  void record(const Access& access, const std::shared_ptr<const Write>& write);
  Writer find(int64_t address) const;  // its `write` is null if there was none

 private:
  // Of a warp's write, a run covers neighbouring lanes that wrote neighbouring elements.
  struct Run {
    int64_t end = 0;
    std::shared_ptr<const Write> write;
    int64_t origin = 0;  // where lane 0 would have written
    int64_t lane_bytes = 0;
  };

  void split_at(int64_t address);
  void put(int64_t start, Run run);

  std::map<int64_t, Run> runs_;  // by their starts
};

}  // namespace pypto::debug
