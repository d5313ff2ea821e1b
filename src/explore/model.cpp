#include "explore/model.h"

#include <algorithm>

#include "explore/fitting.h"

namespace pypto::explore {
namespace {

using reach::Relation;
using Kind = Partition::Kind;

constexpr size_t kMostSizes = 8;
constexpr size_t kMostAlternatives = 4;
constexpr int kPasses = 3;
// What the kernel was seen to compute has weight 1, except for tails. The rest are for guesses.
constexpr float kTailWeight = 2;
constexpr float kTileWeight = 0.5F;
constexpr float kUnitWeight = 0.3F;
constexpr float kHunchWeight = 0.15F;

// Of `left`, `right` and `difference`, the low and then the high.
struct Site {
  Relation relation = Relation::Size;
  std::array<Series, 2> left;
  std::array<Series, 2> right;
  std::array<Series, 2> difference;
};

void append(std::array<Series, 2>& to, uint32_t run, reach::Extremes extremes) {
  for (Series& series : to) series.runs.push_back(run);
  to[0].values.push_back(extremes.low);
  to[1].values.push_back(extremes.high);
}

class Learner {
 public:
  Learner(Model& model, const std::vector<Run>& runs)
      : model_(model), formulas_(model.formulas), fitter_(formulas_, points_of(runs)) {
    gather(runs);
    start_from_parameters();
    for (const auto& [id, site] : sites_) learn_size(site);
    guess_from_widths();
    for (size_t pass = 0, offered = 0; pass < kPasses && offered != fitter_.offered(); ++pass) {
      offered = fitter_.offered();
      model_.unexplained.clear();
      for (const auto& [id, site] : sites_) learn(id, site);
    }
    for (const auto [value, period] : fitter_.periodicities) divide(value, formulas_.constant(period), 1);
    std::ranges::stable_sort(model_.partitions, std::greater(), &Partition::weight);
    if (model_.partitions.size() > kMostPartitions)
      model_.partitions.erase(model_.partitions.begin() + kMostPartitions, model_.partitions.end());
  }

 private:
  // A run that failed may have stopped halfway, so it only teaches if no other has.
  void gather(const std::vector<Run>& runs) {
    const bool has_passed = std::ranges::count(runs, Outcome::Passed, &Run::outcome) > 0;
    for (uint32_t number = 0; number < runs.size(); ++number) {
      const reach::Observations& seen = runs[number].seen;
      tile_widths_.insert(seen.tile_widths.begin(), seen.tile_widths.end());
      unit_widths_.insert(seen.unit_widths.begin(), seen.unit_widths.end());
      has_discards_ |= runs[number].outcome == Outcome::Discarded;
      if (runs[number].outcome != (has_passed ? Outcome::Passed : Outcome::Failed)) continue;
      for (const auto& [id, operands] : seen.sites) {
        Site& site = sites_[id];
        site.relation = operands.relation;
        append(site.left, number, operands.left);
        append(site.right, number, operands.right);
        append(site.difference, number, operands.difference);
      }
    }
  }

  void start_from_parameters() {
    for (int64_t number = 0; number < std::ssize(formulas_.domains()); ++number) {
      const Formula parameter = formulas_.parameter(number);
      if (formulas_[parameter].kind != Formulas::Kind::Parameter) continue;
      add(Kind::Parameter, parameter, {}, 1);
      if (!formulas_.domains()[number].is_numeric) continue;
      fitter_.offer(parameter, false);
      parameters_.push_back(parameter);
    }
    std::vector<Formula> products;
    for (const Formula parameter : parameters_) {
      for (size_t i = 0, count = products.size(); i < count && products.size() < kMostPartitions; ++i)
        products.push_back(formulas_.product(products[i], parameter));
      products.push_back(parameter);
      fitter_.offer(formulas_.product(parameter, parameter), true);
      for (const Formula other : parameters_) {
        if (other < parameter)
          compare(formulas_.sum(parameter, formulas_.affine(other, -1, 0)), kHunchWeight);
        if (other != parameter) offer_division(parameter, other);
      }
    }
    for (const Formula product : products) fitter_.offer(product, true);
  }

  void offer_division(Formula value, Formula divisor) {
    fitter_.offer(formulas_.ceiling(value, divisor), true);
    fitter_.offer(formulas_.quotient(value, divisor), true);
    if (!formulas_.is_constant(divisor)) fitter_.offer(formulas_.remainder(value, divisor), true);
  }

  void learn_size(const Site& site) {
    if (site.relation == Relation::Blocks) {
      for (const Formula blocks : alternatives(site.left[1])) blocks_.insert(blocks);
      blocks_.insert(formulas_.constant(std::ranges::max(site.left[1].values)));
    }
    if (site.relation != Relation::Size) return;
    const std::optional<Formula> size = fitter_.fit(site.left[1]);
    if (!size || formulas_.is_constant(*size) || sizes_.size() == kMostSizes) return;
    fitter_.offer(*size, false);
    sizes_.insert(*size);
  }

  // The host may have divided by any width, and the hardware does.
  void guess_from_widths() {
    if (has_discards_) unit_widths_.insert({2, 4, 8, 16, 32, 64, 128});
    std::set<Formula> lengths = sizes_;
    lengths.insert(parameters_.begin(), parameters_.end());
    for (const Formula length : lengths) {
      if (blocks_.contains(length)) continue;
      const float share = sizes_.contains(length) ? 1 : kTileWeight;
      for (const Formula blocks : blocks_) add(Kind::Residue, length, blocks, kHunchWeight);
      for (const int64_t width : unit_widths_)
        add(Kind::Residue, length, formulas_.constant(width), share * kUnitWeight);
      for (const int64_t width : tile_widths_) guess_from_tile(length, width, share);
    }
  }

  void guess_from_tile(Formula length, int64_t width, float share) {
    if (width <= 1) return;
    const Formula tile = formulas_.constant(width);
    divide(length, tile, share * kTileWeight);
    for (const Formula blocks : blocks_) {
      if (blocks != formulas_.constant(1))
        divide(formulas_.ceiling(length, tile), blocks, share * kHunchWeight);
    }
  }

  // A tail that fills one register or warp exactly, or nearly.
  void guess_from_tail(Formula length, Formula tile) {
    const int64_t unit = unit_widths_.empty() ? 0 : *unit_widths_.rbegin();
    if (unit > 1 && unit < formulas_[tile].offset)
      add(Kind::Residue, formulas_.affine(length, 1, -unit), tile, kTileWeight);
  }

  // Its formula, or else its few values, as when a dtype decides a width.
  std::vector<Formula> alternatives(const Series& series) {
    if (const auto formula = fitter_.fit(series)) return {*formula};
    const std::set values(series.values.begin(), series.values.end());
    std::vector<Formula> constants;
    if (values.size() > kMostAlternatives || series.values.size() < 2 * values.size()) return constants;
    for (const int64_t value : values) constants.push_back(formulas_.constant(value));
    return constants;
  }

  void learn(uint64_t id, const Site& site) {
    site_ = id;
    if (site.relation == Relation::Comparison) learn_comparison(site);
    else if (site.relation == Relation::Division || site.relation == Relation::Loop) learn_division(site);
    else explain(site.left[1]);
    site_.reset();
  }

  std::optional<Formula> explain(const Series& series) {
    const std::optional<Formula> formula = fitter_.fit(series);
    if (!formula) return formula;
    const Formulas::Node node = formulas_[*formula];
    const bool is_shifted = node.kind == Formulas::Kind::Affine && std::abs(node.scale) == 1;
    fitter_.offer(is_shifted ? node.left : *formula, false);
    return formula;
  }

  void learn_comparison(const Site& site) {
    bool is_explained = false;
    for (size_t end = 0; end < 2; ++end) {
      const std::optional<Formula> left = explain(site.left[end]);
      const std::optional<Formula> right = explain(site.right[1 - end]);
      std::optional<Formula> difference = fitter_.fit(site.difference[end]);
      if (!difference && left && right) difference = formulas_.sum(*left, formulas_.affine(*right, -1, 0));
      if (difference) compare(*difference, 1);
      is_explained |= difference && !formulas_.is_constant(*difference);
    }
    if (!is_explained) model_.unexplained.push_back(*site_);
  }

  void learn_division(const Site& site) {
    const std::optional<Formula> high = explain(site.left[1]);
    const std::optional<Formula> low = explain(site.left[0]);
    for (const Formula divisor : alternatives(site.right[1])) {
      if (high) divide(*high, divisor, 1);
      if (high && site.relation == Relation::Loop) add(Kind::Count, formulas_.ceiling(*high, divisor), {}, 1);
      if (!low || low == high) continue;
      // A core with no work, or a loop in a tail.
      if (site.relation == Relation::Loop)
        add(Kind::Count, formulas_.ceiling(*low, divisor), {}, kTileWeight);
      else divide(*low, divisor, kTileWeight);
    }
  }

  void compare(Formula difference, float weight) {
    const Formulas::Node node = formulas_[difference];
    if (node.kind == Formulas::Kind::Affine) {
      const int64_t offset =
          floor_quotient(node.scale > 0 ? node.offset : -node.offset, std::abs(node.scale));
      difference = formulas_.affine(node.left, 1, offset);
      // That a tail is whole is a class of its residues already.
      const Formulas::Node inner = formulas_[node.left];
      if (inner.kind == Formulas::Kind::Remainder && formulas_.is_constant(inner.right) &&
          1 - offset >= formulas_[inner.right].offset)
        weight = std::min(weight, kHunchWeight);
    }
    add(Kind::Gap, difference, {}, weight);
  }

  void divide(Formula value, Formula divisor, float weight) {
    if (formulas_.is_constant(value) && formulas_.is_constant(divisor)) return;
    offer_division(value, divisor);
    // What rounds a division up is no part of the size.
    const Formulas::Node node = formulas_[value];
    const Formula unrounded = formulas_.affine(formulas_.sum(value, formulas_.affine(divisor, -1, 0)), 1, 1);
    if (node.kind == Formulas::Kind::Affine && unrounded < value && !formulas_.is_constant(unrounded))
      value = unrounded;
    const bool is_tail = weight == 1 && formulas_.is_constant(divisor);
    add(Kind::Residue, value, divisor, is_tail ? kTailWeight : weight);
    if (is_tail) guess_from_tail(value, divisor);
    add(Kind::Count, formulas_.ceiling(value, divisor), {}, weight * kTileWeight);
  }

  void add(Kind kind, Formula value, Formula modulus, float weight) {
    if (formulas_.is_constant(kind == Kind::Residue ? formulas_.remainder(value, modulus) : value)) return;
    std::vector<Partition>& all = model_.partitions;
    auto known = std::ranges::find_if(all, [&](const Partition& other) {
      return other.kind == kind && other.value == value && other.modulus == modulus;
    });
    if (known == all.end()) known = all.insert(all.end(), {kind, value, modulus, weight});
    known->weight = std::max(known->weight, weight);
    if (site_ && std::ranges::count(known->sites, *site_) == 0) known->sites.push_back(*site_);
  }

  Model& model_;
  Formulas& formulas_;
  Fitter fitter_;
  std::map<uint64_t, Site> sites_;
  std::optional<uint64_t> site_;  // the one that is being learnt from
  std::set<int64_t> tile_widths_;
  std::set<int64_t> unit_widths_;
  bool has_discards_ = false;
  std::vector<Formula> parameters_;  // the numeric ones
  std::set<Formula> sizes_;          // of arguments
  std::set<Formula> blocks_;
};

}  // namespace

std::vector<const Point*> points_of(const std::vector<Run>& runs) {
  std::vector<const Point*> points;
  points.reserve(runs.size());
  for (const Run& run : runs) points.push_back(&run.point);
  return points;
}

Model::Model(const Domains& domains, const std::vector<Run>& runs) : formulas(domains) {
  Learner{*this, runs};
}

Classes Model::classify(const Point& point) const {
  Classes classes{};
  for (size_t i = 0; i < partitions.size(); ++i) classes[i] = partitions[i].classify(formulas, point);
  return classes;
}

std::vector<Classes> Model::classify(std::vector<const Point*> points) const {
  std::vector<Classes> classes(points.size());
  Table table(formulas, std::move(points));
  for (size_t i = 0; i < partitions.size(); ++i) {
    const std::span values = table.column(partitions[i].value);
    const std::span moduli = table.column(partitions[i].modulus);
    for (size_t at = 0; at < classes.size(); ++at)
      classes[at][i] = partitions[i].classify(formulas, values[at], moduli[at]);
  }
  return classes;
}

}  // namespace pypto::explore
