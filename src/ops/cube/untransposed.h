// The move from L1 to L0B usually transposes each box, and a product of 16-bit numbers would only turn it
// back. So such boxes are copied as they are. Nothing else touches L0B, and no listener sees this.
#pragma once

#include <bitset>

#include "machine/spaces.h"
#include "ops/cube/strips.h"

namespace pypto::cube {

class UntransposedBoxes {
 public:
  static UntransposedBoxes& of(const Exec& x);

  // Before `strips` of the Right tile `arg` are written. Returns whether their boxes are to stay
  // untransposed, which they may if the move `transposes`.
  bool before_writing(const Exec& x, size_t arg, const Strips& strips, bool transposes);
  // Before they are read. Returns whether all are untransposed; otherwise none is any more.
  bool before_reading(const Exec& x, size_t arg, const Strips& strips);

 private:
  using Boxes = std::bitset<info(MemorySpace::Right).bytes / kBoxBytes>;

  static Boxes touched(const Exec& x, size_t arg, const Strips& strips);
  void transpose(const Exec& x, const Boxes& wanted);

  Boxes boxes_;
};

}  // namespace pypto::cube
