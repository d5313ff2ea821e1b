// Chooses the next sizes to run: of many candidates that the model's formulas were solved for, the one that
// adds most for its cost. It uses no clock, so the seed and the runs decide everything.
#pragma once

#include <unordered_set>

#include "explore/novelty.h"
#include "explore/supported.h"

namespace pypto::explore {

class Search {
 public:
  Search(Domains domains, uint64_t seed) : domains_(std::move(domains)), random_(seed) {}
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;

  // Nothing once every point has been tried, or all that is left would need too much memory.
  std::optional<Point> next();
  void tell(Run run);

  const Domains& domains() const { return domains_; }
  const std::vector<Run>& runs() const { return runs_; }

 private:
  struct Candidate {
    Point point;
    Classes classes{};
    size_t judged_at = 0;          // the count of runs
    std::optional<double> cost{};  // estimated only once it has come to the top
  };

  void learn();
  Point candidate();
  void draw_candidates();
  double promise(const Candidate& candidate) const;
  std::optional<Point> most_novel();
  std::optional<Point> approach_equality();
  std::optional<Point> first_untried() const;
  bool is_allowed(const Point& point) const;
  double likely_bytes(const Point& point) const;

  Domains domains_;
  Random random_;
  std::vector<Run> runs_;
  std::unordered_set<Point, PointHash> tried_;
  std::map<uint64_t, size_t> visits_;  // by site
  std::vector<size_t> accepted_;       // runs
  std::vector<double> footprints_;     // for each of those its bytes, and the reciprocals of its parameters
  Supported supported_{domains_};
  size_t next_lesson_ = 0;  // the count of runs at which the model is made again
  size_t next_draw_ = 0;    // and at which more candidates are drawn
  std::optional<Model> model_;
  std::optional<Novelty> novelty_;
  std::multimap<double, Candidate, std::greater<>> waiting_;  // by promise for their cost
  std::map<uint64_t, int> approaches_;
};

}  // namespace pypto::explore
