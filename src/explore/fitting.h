// Finds the formula behind a number that the runs have shown, whether the kernel or the host computed it.
#pragma once

#include <optional>

#include "explore/formulas.h"

namespace pypto::explore {

// The value that something had in each run that reached it.
struct Series {
  std::vector<uint32_t> runs;
  std::vector<int64_t> values;

  bool operator<(const Series& other) const {
    return std::tie(values, runs) < std::tie(other.values, other.runs);  // most series share their runs
  }
};

// The series is `value` plus a constant, or its negative, modulo `period`.
struct Periodicity {
  Formula value;
  int64_t period;
};

class Fitter {
 public:
  Fitter(Formulas& formulas, std::vector<const Point*> runs)
      : formulas_(formulas), runs_(formulas, std::move(runs)) {}

  // Later fits may be built from it: in any way, or if it is only a `guess`, as a multiple plus a constant.
  void offer(Formula formula, bool is_guess);
  size_t offered() const { return bases_.size() + guesses_.size(); }

  // It holds exactly, in every run.
  std::optional<Formula> fit(const Series& series);

  std::vector<Periodicity> periodicities;  // that fits have come upon

 private:
  struct Basis {
    Formula formula;
    std::span<const int64_t> values;  // by run
  };
  // What has been tried for a series.
  struct Progress {
    std::optional<Formula> formula;
    size_t bases = 0;
    size_t guesses = 0;
  };

  std::optional<Formula> fit_anew(const Series& series, const Progress& tried);
  std::optional<Formula> fit_any_line(const Series& series, const Progress& tried);
  std::optional<Formula> fit_line(const Series& series, const Basis& basis);
  std::optional<Formula> fit_plane(const Series& series, const Basis& first, const Basis& second);
  std::optional<Formula> fit_product(const Series& series);
  std::optional<Formula> fit_sawtooth(const Series& series, const Basis& basis, int64_t slope);

  Formulas& formulas_;
  Table runs_;
  std::vector<Basis> bases_;
  std::vector<Basis> guesses_;
  std::map<Series, Progress> progress_;
};

}  // namespace pypto::explore
