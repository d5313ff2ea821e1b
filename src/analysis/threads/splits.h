// Index set splitting. Where consecutive numbers are divided by the width of a row, a warp usually lies in
// one row and sometimes in two. The code that uses the result runs once for each, so that the quotient is
// uniform and the remainder affine.
#pragma once

#include "analysis/threads/structure.h"

namespace pypto {

class DivergenceAnalysis;

class Splits {
 public:
  Splits() = default;
  // `analysis` was made without any.
  Splits(const Function& body, const Structure& structure, const DivergenceAnalysis& analysis);

  using Range = std::span<Instr* const>;

  bool empty() const { return ranges_.empty(); }
  // The instructions that run for each quotient of this division, which is the first of them. Or none.
  Range starting_at(const Instr& instr) const {
    return ranges_.contains(&instr) ? ranges_.at(&instr) : Range();
  }
  // The innermost range that holds the instruction. Or none.
  Range around(const Instr& instr) const { return around_.contains(&instr) ? around_.at(&instr) : Range(); }
  // For a division like one that starts a range around it, or that does so itself: that one. Else null.
  const Instr* leader_of(const Instr& instr) const {
    return leaders_.contains(&instr) ? leaders_.at(&instr) : nullptr;
  }

 private:
  friend class SplitFinder;

  std::unordered_map<const Instr*, Range> ranges_;
  std::unordered_map<const Instr*, Range> around_;
  std::unordered_map<const Instr*, const Instr*> leaders_;
};

}  // namespace pypto
