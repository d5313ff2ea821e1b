// The tensors and tiles that a body takes, as generated code finds them in its windows.
#pragma once

#include "interp/native_threads.h"
#include "jit/threads/warp.h"
#include "ops/simt/instructions.h"

namespace pypto::jit {

// The arguments of a load, a store or an atomic.
enum AccessArg : uint8_t { kContainer, kOffset, kValue, kCompare };

constexpr int64_t kCacheLine = 64;

// An atomic addition or subtraction of integers, of which the order does not matter.
bool is_integer_sum(const Instr& instr);

struct Container {
  // In elements. The others follow from the first, and are computed once because LLVM hoists nothing for us.
  struct Limit {
    Operand count;
    Operand narrow_count;  // as an i32
    Operand warp_starts;   // where a run of one for each lane may begin
  };
  enum class Atomics : uint8_t {
    Inline,  // no other thread of the host touches it
    Logged,
    Locked,  // at once, by `update_shared`
  };

  Operand start;
  Limit readable;
  Limit writable;
  Atomics atomics = Atomics::Locked;
  std::optional<Operand> streaming_mask;
};

class Containers {
 public:
  // Emits the code that fetches the windows, so it is made at the function's entry.
  Containers(Warp& warp, NativeThreads& details);

  const Container& of(const Instr& access) const { return containers_.at(access.args[kContainer]); }

 private:
  std::unordered_map<const Value*, Container> containers_;
};

}  // namespace pypto::jit
