// Most vector functions, and SIMT functions that work on tiles, touch bytes that depend only on their
// arguments. Once such a call has been followed step by step and found clean, its footprint stands for every
// call with the same arguments, which can then run as machine code.
#pragma once

#include <shared_mutex>

#include "check/analysis.h"
#include "check/races/stamp.h"
#include "machine/exec.h"

namespace pypto::check {

// What one instruction of a call touched through one tile.
struct Visit {
  Stamp stamp;
  std::vector<Range> ranges;
};

struct CallFootprint {
  std::vector<Visit> visits;
  std::vector<Range> read;
  std::vector<Range> written;
  bool may_make_garbage = false;  // as by reading beyond a tile
  bool took_every_way = true;     // at what `CallInputs::steered_by_data` lists
};

// Of one function. Thread-safe.
class CallMemo {
 public:
  explicit CallMemo(CallInputs inputs) : inputs_(std::move(inputs)) {}

  const CallInputs& inputs() const { return inputs_; }

  // The same for two calls only if their deciding arguments are.
  void make_key(std::string& key, const Exec& call) const;

  // Null if there was no such call. The footprint lasts as long as this object.
  const CallFootprint* find(const std::string& key) const;
  bool has_room() const;
  void add(const std::string& key, const CallFootprint& footprint);

 private:
  const CallInputs inputs_;
  mutable std::shared_mutex mutex_;
  std::unordered_map<std::string, CallFootprint> footprints_;
  size_t bytes_ = 0;
};

}  // namespace pypto::check
