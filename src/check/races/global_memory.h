// The shadow of GM, which all blocks share.
#pragma once

#include <atomic>

#include "check/races/shadow.h"
#include "machine/exec.h"

namespace pypto {
class Launch;
}

namespace pypto::check {

// The storage of one argument, or of several that overlap.
struct Storage {
  size_t number = 0;  // of its first argument; unlike its address, the same on every run
  int64_t bytes = 0;
  bool is_written = false;
  Shadow shadow;                          // none if no two accesses can conflict
  std::atomic<bool> is_read{false};       // or updated
  std::atomic<bool> is_read_back{false};  // the kernel reads what it wrote, as from a workspace
  std::atomic<bool> has_garbage{false};
};

class GlobalMemory {
 public:
  // Atomics never race with each other, but `judges_barriers` needs to know which ones a barrier separates.
  GlobalMemory(Launch& launch, bool judges_barriers);

  // Addresses in a storage's shadow are an argument's own plus `shift`.
  struct View {
    Storage* storage = nullptr;
    int64_t shift = 0;
  };
  const View& view(int64_t argument) const { return views_[argument]; }

  std::string name(int64_t argument) const;  // "tensor `out`"
  std::string elements(int64_t argument, Range in_shadow) const;
  // The argument's own elements, in its shadow; for a Ptr, all that follows it.
  Range extent(int64_t argument) const;

 private:
  Launch& launch_;
  std::vector<std::unique_ptr<Storage>> storages_;
  std::vector<View> views_;
};

}  // namespace pypto::check
