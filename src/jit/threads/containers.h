// The tensors and tiles that a body takes, as generated code finds them in its windows.
#pragma once

#include "jit/threads/warp.h"

namespace pypto::jit {

// The arguments of a load, a store or an atomic.
enum AccessArg : uint8_t { kContainer, kOffset, kValue };

constexpr int64_t kCacheLine = 64;

// An atomic addition or subtraction that plain code can do where nobody else adds.
bool is_sum(const Instr& instr);

struct Container {
  // In elements. The others follow from the first, and are computed once because LLVM hoists nothing for us.
  struct Limit {
    Operand count;
    Operand narrow_count;  // as an i32
    Operand warp_starts;   // where a run of one for each lane may begin
  };

  Operand start;
  Limit readable;
  Limit writable;
  bool is_private = false;  // no other thread of the host touches it
  std::optional<Operand> streaming_mask;
};

class Containers {
 public:
  // Emits the code that fetches the windows, so it is made at the function's entry.
  explicit Containers(Warp& warp);

  const Container& of(const Instr& access) const { return containers_.at(access.args[kContainer]); }
  const std::vector<size_t>& private_sums() const { return private_sums_; }

 private:
  bool can_sum_privately(const Value& parameter) const;
  bool is_only_output(const Value& parameter) const;

  Warp& warp_;
  Emitter& e_;
  std::unordered_map<const Value*, Container> containers_;
  std::vector<size_t> private_sums_;
};

}  // namespace pypto::jit
