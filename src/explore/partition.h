// A way to divide the domains into a few classes that a kernel may treat differently.
#pragma once

#include "explore/formulas.h"

namespace pypto::explore {

constexpr int kMostClasses = 8;

struct Partition {
  enum class Kind : uint8_t {
    Residue,    // of `value` by `modulus`: 0, 1, one less than it, a few, or another
    Count,      // 0 or less, 1, 2, 3, 4, or more
    Gap,        // -1, 0, 1, below, or above
    Parameter,  // each value of a small domain; else its ends and its halves
  };

  int class_count(const Formulas& formulas) const;
  int classify(const Formulas& formulas, const Point& point) const;
  // From the values of the two formulas.
  int classify(const Formulas& formulas, int64_t number, int64_t divisor) const;
  // Moves the point into the class. If it cannot, it returns false and the point stays.
  bool aim(const Formulas& formulas, int wanted, Point& point, Random& random) const;

  Kind kind;
  Formula value;
  Formula modulus{};
  float weight = 1;
  // The sites that it was learnt from; none if it is a guess from a width.
  std::vector<uint64_t> sites;
};

}  // namespace pypto::explore
