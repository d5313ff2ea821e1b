#include "explore/formulas.h"

#include <algorithm>

#include "support/bytes.h"

namespace pypto::explore {
namespace {

constexpr int64_t kMostTrialDivisions = 64;

// `left` and `right` give the values of its operands. Each is called only if the node has that operand.
inline int64_t apply(const Formulas::Node& node, const Point& point, const auto& left, const auto& right) {
  using Kind = Formulas::Kind;
  switch (node.kind) {
    case Kind::Constant: return node.offset;
    case Kind::Parameter: return point[node.offset];
    case Kind::Affine: return far_add(far_mul(left(), node.scale), node.offset);
    case Kind::Sum: return far_add(left(), right());
    case Kind::Product: return far_mul(left(), right());
    case Kind::Quotient: return floor_quotient(left(), right());
    default: return floor_remainder(left(), right());
  }
}

}  // namespace

Formulas::Formulas(Domains domains) : domains_(std::move(domains)), samples_(2) {
  for (const Domain& domain : domains_) {
    samples_[0].push_back(domain.at(0));
    samples_[1].push_back(domain.at(domain.count - 1));
  }
  Random random(0);
  while (samples_.size() < std::tuple_size_v<Samples>) samples_.push_back(draw(domains_, random));
}

Formula Formulas::add(const Node& node) {
  Samples values;
  for (size_t i = 0; i < values.size(); ++i) {
    const auto at = [&](Formula operand) { return (*sampled_[static_cast<size_t>(operand)])[i]; };
    values[i] = apply(node, samples_[i], [&] { return at(node.left); }, [&] { return at(node.right); });
  }
  const auto [known, is_new] = by_samples_.try_emplace(values, static_cast<Formula>(nodes_.size()));
  if (is_new) {
    const bool varies = std::ranges::count(values, values[0]) < std::ssize(values);
    nodes_.push_back(varies ? node : Node{.offset = values[0]});
    sampled_.push_back(&known->first);
  }
  return known->second;
}

Formula Formulas::affine(Formula value, int64_t scale, int64_t offset) {
  const Node inner = (*this)[value];
  if (inner.kind != Kind::Affine) return add({Kind::Affine, value, {}, scale, offset});
  return affine(inner.left, far_mul(scale, inner.scale), far_add(far_mul(scale, inner.offset), offset));
}

int64_t Formulas::evaluate(Formula formula, const Point& point) const {
  const Node& node = (*this)[formula];
  return apply(
      node, point, [&] { return evaluate(node.left, point); }, [&] { return evaluate(node.right, point); });
}

void Formulas::solve(Formula formula, int64_t target, Point& point, int attempt, Random& random) const {
  const Node& node = (*this)[formula];
  if (node.kind == Kind::Constant) return;
  if (node.kind == Kind::Parameter) {
    point[node.offset] = domains_[node.offset].snap(target);
    return;
  }
  if (node.kind == Kind::Affine)
    return solve(node.left, far_add(target, -node.offset) / node.scale, point, attempt, random);
  if (node.kind == Kind::Sum || node.kind == Kind::Product) {
    const auto [moved, other] =
        random.one_in(2) ? std::pair(node.left, node.right) : std::pair(node.right, node.left);
    if (node.kind == Kind::Product) return solve_product(moved, other, target, point, attempt, random);
    return solve(moved, far_add(target, -evaluate(other, point)), point, attempt, random);
  }
  const int64_t value = evaluate(node.left, point);
  const int64_t divisor = evaluate(node.right, point);
  const bool is_quotient = node.kind == Kind::Quotient;
  const int64_t wholes = is_quotient ? target : floor_quotient(value, divisor) + nudge(attempt);
  const int64_t rest = is_quotient ? floor_remainder(value + nudge(attempt), divisor) : target;
  solve(node.left, far_add(far_mul(wholes, divisor), rest), point, attempt, random);
}

void Formulas::solve_product(Formula moved, Formula other, int64_t target, Point& point, int attempt,
                             Random& random) const {
  int64_t factor = evaluate(other, point);
  if (attempt > 0 && (factor == 0 || target % factor != 0)) {
    factor = 1 + random.below(kMostTrialDivisions);
    while (target % factor != 0) --factor;
    solve(other, factor, point, attempt, random);
  }
  if (factor != 0) solve(moved, target / factor, point, attempt, random);
}

int64_t Formulas::granularity(Formula formula, const Point& point) const {
  const Node& node = (*this)[formula];
  if (node.kind == Kind::Constant || node.kind == Kind::Parameter) return 1;
  const int64_t left = granularity(node.left, point);
  if (node.kind == Kind::Quotient) return far_mul(left, evaluate(node.right, point));
  return node.kind == Kind::Sum || node.kind == Kind::Product ? std::max(left, granularity(node.right, point))
                                                              : left;
}

std::span<const int64_t> Table::column(Formula formula) {
  const auto number = static_cast<size_t>(formula);
  if (number >= columns_.size()) columns_.resize(2 * number + 1);
  if (!columns_[number].empty()) return columns_[number];
  const Formulas::Node node = formulas_[formula];
  std::span<const int64_t> left;
  std::span<const int64_t> right;
  if (node.kind >= Formulas::Kind::Affine) left = column(node.left);
  if (node.kind > Formulas::Kind::Affine) right = column(node.right);
  std::vector<int64_t>& values = columns_[number];
  values.resize(points_.size());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = apply(node, *points_[i], [&] { return left[i]; }, [&] { return right[i]; });
  return values;
}

}  // namespace pypto::explore
