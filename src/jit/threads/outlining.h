// LLVM's time grows faster than a function does, so the parts of a long body become functions of their own.
#pragma once

#include "jit/threads/warp.h"

namespace pypto::jit {

bool is_long(const Function& body);

// The first of these instructions that go together, and whether they get a function.
struct Part {
  std::span<Instr* const> instrs;
  bool is_outlined;
};
Part first_part(const Warp& warp, std::span<Instr* const> instrs);

// What such a function takes and gives, by way of the frame. The mask is as it was afterwards.
class PartInterface {
 public:
  PartInterface(const Warp& warp, std::span<Instr* const> instrs);

  void store_inputs(Warp& caller) const;
  void load_inputs(Warp& callee) const;
  void store_outputs(Warp& callee) const;
  void load_outputs(Warp& caller) const;

 private:
  std::vector<const Value*> inputs_;
  std::vector<const Value*> outputs_;
};

}  // namespace pypto::jit
