// Integer expressions over the explored parameters, which can be evaluated at a point and solved for one.
#pragma once

#include <array>
#include <map>
#include <span>

#include "explore/domain.h"

namespace pypto::explore {

enum class Formula : uint32_t {};

// Formulas that agree on a sample of the domains are one and the same.
class Formulas {
 public:
  // Ordered by their number of operands.
  enum class Kind : uint8_t { Constant, Parameter, Affine, Sum, Product, Quotient, Remainder };
  struct Node {
    Kind kind = Kind::Constant;
    Formula left{};
    Formula right{};
    int64_t scale = 1;
    int64_t offset = 0;  // also a constant's value, and a parameter's number
  };

  explicit Formulas(Domains domains);
  Formulas(const Formulas&) = delete;
  Formulas& operator=(const Formulas&) = delete;

  Formula constant(int64_t value) { return add({.offset = value}); }
  Formula parameter(int64_t number) { return add({.kind = Kind::Parameter, .offset = number}); }
  Formula affine(Formula value, int64_t scale, int64_t offset);
  Formula sum(Formula left, Formula right) { return add({Kind::Sum, left, right}); }
  Formula product(Formula left, Formula right) { return add({Kind::Product, left, right}); }
  Formula quotient(Formula left, Formula right) { return add({Kind::Quotient, left, right}); }
  Formula remainder(Formula left, Formula right) { return add({Kind::Remainder, left, right}); }
  Formula ceiling(Formula left, Formula right) { return affine(quotient(affine(left, 1, -1), right), 1, 1); }

  const Node& operator[](Formula formula) const { return nodes_[static_cast<size_t>(formula)]; }
  bool is_constant(Formula formula) const { return (*this)[formula].kind == Kind::Constant; }
  const Domains& domains() const { return domains_; }

  int64_t evaluate(Formula formula, const Point& point) const;
  // Moves the point so that the formula gives `target`, or near it. Where there are many ways, `attempt` 0
  // changes least.
  void solve(Formula formula, int64_t target, Point& point, int attempt, Random& random) const;
  // The product of the divisors in it: by how much a parameter must grow to change it by a whole step.
  int64_t granularity(Formula formula, const Point& point) const;

 private:
  using Samples = std::array<int64_t, 24>;

  Formula add(const Node& node);
  void solve_product(Formula moved, Formula other, int64_t target, Point& point, int attempt,
                     Random& random) const;

  Domains domains_;
  std::vector<Point> samples_;
  std::vector<Node> nodes_;
  std::map<Samples, Formula> by_samples_;
  std::vector<const Samples*> sampled_;  // by formula
};

// The values of formulas at many points. A part that several formulas share is evaluated once.
class Table {
 public:
  Table(const Formulas& formulas, std::vector<const Point*> points)
      : formulas_(formulas), points_(std::move(points)) {}

  const std::vector<const Point*>& points() const { return points_; }
  // By point. It lasts as long as the table.
  std::span<const int64_t> column(Formula formula);

 private:
  const Formulas& formulas_;
  std::vector<const Point*> points_;
  std::vector<std::vector<int64_t>> columns_;  // by formula; empty until it is asked for
};

// 0, 1, -1, 2, -2, ...
constexpr int64_t nudge(int attempt) { return attempt % 2 == 1 ? (attempt + 1) / 2 : -attempt / 2; }

// As in Python, but 0 for a divisor that is not positive.
constexpr int64_t floor_quotient(int64_t value, int64_t divisor) {
  return divisor <= 0 ? 0 : value / divisor - (value % divisor < 0 ? 1 : 0);
}
constexpr int64_t floor_remainder(int64_t value, int64_t divisor) {
  return divisor <= 0 ? 0 : value % divisor + (value % divisor < 0 ? divisor : 0);
}

}  // namespace pypto::explore
