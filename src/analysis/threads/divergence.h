// How each value of a SIMT function varies over the lanes of a warp, and where warps diverge.
//
// Every fact holds for the lanes that are active where the value is made; the others may hold anything.
#pragma once

#include <bit>
#include <unordered_set>

#include "analysis/interval.h"
#include "analysis/threads/splits.h"
#include "support/bytes.h"

namespace pypto {

enum class Form : uint8_t {
  Uniform,  // one scalar
  Affine,   // an INT64 base, plus `stride` for each lane, and never wrapped to its own dtype
  Varying,
};

// A value that grows by `stride` from lane to lane, within each aligned group of so many lanes.
struct Segments {
  static constexpr int kLeastLanes = 8;
  static constexpr int64_t kMaxDenseStride = 4;

  // Whether a few vector loads fetch elements at such offsets.
  bool are_cheap() const {
    return lanes == kWarpSize ? std::abs(stride) <= kMaxDenseStride
                              : lanes > 1 && (stride == 0 || stride == 1);
  }
  bool operator==(const Segments&) const = default;

  int lanes = 1;  // 1: no pattern
  int64_t stride = 0;
};

struct Fact {
  Form form = Form::Uniform;
  int64_t stride = 0;
  int zeros = 0;  // low bits that are 0 in a uniform value or an affine base
  Interval range;
  bool invariant = false;    // the same in every warp and at every time, so computed once
  bool from_memory = false;  // depends on loaded data, so unlikely to be consecutive
  Segments likely{};         // of a varying value: a guess, which code must test

  Segments segments() const { return form == Form::Varying ? likely : Segments{kWarpSize, stride}; }
  bool operator==(const Fact&) const = default;
};

class DivergenceAnalysis {
 public:
  // What the engine that asks does with a warp.
  struct Engine {
    int width = kWarpSize;  // the lanes that it runs at once, which count as a warp here
    // Whether it can compute a lane function once for the whole block.
    bool (*can_hoist)(const Instr&) = [](const Instr&) { return false; };
    // Whether it takes a uniform value from the first lane, even an inactive one. Then only lane functions of
    // uniform values are uniform, and variables that all lanes assign together.
    bool reads_first_lane = false;
  };

  DivergenceAnalysis(const Function& body, const Structure& structure, Engine engine, Splits splits = {});

  int width() const { return engine_.width; }
  Fact fact(const Value& value) const;
  // Of an operand, given the conditions under which the instruction runs.
  Interval range_at(const Instr& instr, size_t arg) const { return operand_ranges_.at(&instr)[arg]; }

  // Whether lanes that enter the construct together may take different ways through it.
  bool diverges(const Instr& construct) const { return divergent_.contains(&construct); }
  // Whether all lanes that have started execute it together.
  bool is_together(const Instr& instr) const;
  // Whether all lanes that could read what it assigns execute it together.
  bool is_convergent(const Instr& assign) const;
  // Of a division: whether the dividend counts lanes, and the divisor is uniform.
  bool divides_consecutive(const Instr& instr) const;
  // Whether, besides, its active lanes have one quotient.
  bool has_one_quotient(const Instr& instr) const;

  const Splits splits;

 private:
  int width_bits() const { return std::countr_zero(static_cast<unsigned>(width())); }
  void visit(const Region& region);
  void visit_if(const Instr& branch);
  void visit_assign(const Instr& assign);
  void visit_for(const Instr& loop);
  void visit_exit(const Instr& exit);
  void assume(const Value& condition, bool outcome);
  void assume_comparison(const Instr& test, bool outcome);
  void retract_assumptions(size_t kept);
  Interval range_of(const Value& value) const;
  void give_up();
  Fact infer(const Instr& instr) const;
  Fact infer_integer(const Instr& instr, Fact fact) const;
  Fact operand(const Instr& instr, size_t arg) const;
  void learn(const Value& value, Fact fact);
  void mark_divergent(const Instr& construct);

  const Function& body_;
  const Structure& structure_;
  const Engine engine_;
  std::unordered_map<const Value*, Fact> facts_;
  std::unordered_map<const Instr*, std::vector<Interval>> operand_ranges_;
  std::unordered_set<const Instr*> divergent_;
  bool has_divergent_barrier_ = false;  // the other lanes run on, and never meet those again
  // What the conditions round the instruction being visited say, innermost last, and the order of those.
  std::unordered_map<const Value*, std::vector<Interval>> assumed_;
  std::vector<const Value*> assumptions_;
  int round_ = 0;
  bool changed_ = false;
};

// The number that a constant division, remainder, right shift or mask cuts at; 0 for anything else.
int64_t cut_of(ScalarFunction function, const Interval& right);

}  // namespace pypto
