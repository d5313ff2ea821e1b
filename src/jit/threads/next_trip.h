// What a uniform or affine integer will probably be in the next trip of a `for` loop. Only for prefetches.
#pragma once

#include "jit/threads/containers.h"

namespace pypto::jit {

class NextTrip {
 public:
  NextTrip(Warp& warp, const Containers& containers, const Instr& loop)
      : given_up(warp.e.label()), warp_(warp), containers_(containers), loop_(loop) {}

  // Whether it can be worked out, and follows the counter through a load, or through a division of one for
  // all lanes.
  bool jumps(const Value& value) { return course_of(value, 0) == Course::Jumps; }
  // Its base. The code goes to `given_up` instead of loading out of range.
  Operand value_of(const Value& value);

  const Label given_up;

 private:
  enum class Course : uint8_t { Stays, Moves, Jumps, Unknown };  // an operation has the last of its operands'

  Course course_of(const Value& value, int depth);
  Course course_of_result(const Instr& instr, int depth);
  bool is_recomputed(const Value& value) const;
  Operand load(const Instr& instr);

  Warp& warp_;
  const Containers& containers_;
  const Instr& loop_;
  std::unordered_map<const Value*, Course> courses_;
  std::unordered_map<const Value*, Operand> values_;
};

}  // namespace pypto::jit
