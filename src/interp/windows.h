// The memory that the machine code of a SIMT function may touch by itself during one turn.
#pragma once

#include "interp/native_threads.h"

namespace pypto {

class Windows {
 public:
  void open(Exec& call, const NativeThreads& details);
  const Window* data() const { return windows_.data(); }

  // Before a step that the code has left to a call-back.
  void before_step(const Exec& x);
  // Makes all that the code has written visible to other cores.
  void publish();

 private:
  struct PrivateSums {
    Byte* shared;
    int64_t bytes;
    int64_t width;
    int64_t own;  // their place in `sums_`
  };

  void privatise(const Exec& call, size_t arg);
  void flush_sums();

  std::vector<Window> windows_;
  std::vector<PrivateSums> private_;
  AlignedBytes sums_;  // all zeros between turns
};

}  // namespace pypto
