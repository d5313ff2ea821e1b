// What the course of a loop depends on.
#pragma once

#include <unordered_map>

#include "ir/module.h"

namespace pypto {

// Backward slices that stay inside one loop.
class LoopSlicer {
 public:
  enum class Dependence : uint8_t { Data, DataAndControl };

  explicit LoopSlicer(const Instr& loop);

  // The roots, and the instructions of the loop that they depend on.
  std::vector<const Instr*> slice(std::vector<const Instr*> roots, Dependence dependence) const;
  // What decides whether an `exit` leaves the loop.
  std::vector<const Instr*> exit_slice() const { return slice(leaving_, Dependence::DataAndControl); }

 private:
  void index(const Instr& construct);

  std::unordered_map<const Instr*, const Instr*> parents_;
  std::unordered_map<const Value*, std::vector<const Instr*>> writers_;
  std::unordered_map<const Instr*, std::vector<const Instr*>> exits_;  // by their target
  std::vector<const Instr*> leaving_;
};

// Whether another thread or core could end the loop: leaving it depends on memory that it reads.
bool may_poll(const Instr& loop);

// Whether it is a loop that its counter does not bound, or that may be waiting before the counter runs out.
bool is_open_ended(const Instr& loop);

// The scalars that the loop defines and that bear on its path or on its effects. If they, the memory and
// the descriptors repeat at a step of the loop, it will never end by itself.
std::vector<const Value*> loop_state(const Instr& loop);

}  // namespace pypto
