// What one element depends on, through all the launches before it.
#pragma once

#include <set>

#include "recording/history/slice.h"

namespace pypto::recording {

// An element of GM or of a block's buffer, as a launch leaves it.
struct Target {
  int launch;
  Home home;
  int64_t address;  // in bits
  DType dtype;
  double value = 0;  // if it lies in a buffer
};

struct Input {
  int launch;
  int64_t argument;
  std::vector<Range> bits;
};

// Those of its elements in the argument, end to end.
std::vector<int64_t> indices_of(const Input& input, const View& argument);

struct History {
  std::set<int> lines() const;
  // The argument whose element that is, if the launch took it from the host.
  const Input* input_at(int launch, int64_t address) const;

  std::vector<Event> events;
  std::vector<Input> inputs;
  double value = 0;
};

History trace_history(Replayer& replayer, const Target& target, int64_t limit);

}  // namespace pypto::recording
