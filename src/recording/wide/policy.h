// Which of a kernel's errors a wide run leaves in, and what it reports about them.
#pragma once

#include <array>
#include <set>
#include <vector>

#include "numeric/dtype.h"

namespace pypto::recording {

// What became of one result.
enum class Loss : uint8_t { Rounded, Overflowed, Saturated, Flushed, None };
constexpr size_t kLossCount = static_cast<size_t>(Loss::None);
constexpr uint8_t bit_of(Loss loss) { return 1U << static_cast<int>(loss); }
constexpr uint8_t kEveryLoss = bit_of(Loss::None) - 1;

struct Policy {
  uint8_t losses_kept(int line) const { return kept.empty() ? 0 : kept[line]; }

  // A result that overflows or saturates is taken as the kernel has it.
  bool keeps_range = false;
  // On these lines, rounding to a whole number is an error, and no part of the formula.
  std::set<int> quantising;
  // Where rounding has changed a comparison or an index, the replay goes the way of the exact numbers.
  bool takes_exact_path = true;
  // Every line's losses are counted, and variances give way to the marks that find double rounding.
  bool surveys = false;
  // Where operands differ from the kernel's, a kept rounding is made anew, and not added as it was.
  bool rounds_anew = false;
  std::vector<uint8_t> kept;  // by line: a bit for each `Loss`
};

struct LineLosses {
  void add(const LineLosses& other);

  std::array<int64_t, kLossCount> counts{};
  int64_t out_of_range = 0;   // exact results; counted in every run
  bool strays = false;        // rounding has changed a condition, a mask or an index that it goes by
  DType dtype = DType::Fp32;  // that it rounds to
  // Of the values that it converts, those that a later conversion rounds to the wrong neighbour.
  int64_t rounded_twice = 0;
  int second_line = -1;
  DType second_dtype = DType::Fp32;
};

}  // namespace pypto::recording
