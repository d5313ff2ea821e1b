#include "explore/novelty.h"

#include <algorithm>

namespace pypto::explore {
namespace {

// A run covers a class fully only if it reaches the code that the class is about.
constexpr uint8_t kFullVisit = 2;
constexpr std::array kWorth{1.0F, 0.6F, 0.08F, 0.06F, 0.02F, 0.015F, 0.008F, 0.006F, 0.003F, 0.002F, 0.0005F};
constexpr float kWorthOfSingle = 4;
constexpr float kWorthOfTriple = 0.15F;
constexpr size_t kPartitionsInTriples = 11;
constexpr int kGoalsCompared = 3;

// Of the weightiest partitions, with the number of its cell.
template <class Visit>
void for_each_triple(std::span<const uint8_t> classes, const Visit& visit) {
  size_t triple = 0;
  for (size_t i = 2; i < std::min(classes.size(), kPartitionsInTriples); ++i) {
    for (size_t j = 1; j < i; ++j) {
      const size_t pair = classes[i] * kMostClasses + classes[j];
      for (size_t k = 0; k < j; ++k)
        visit(i, (triple++ * kMostClasses * kMostClasses + pair) * kMostClasses + classes[k]);
    }
  }
}

}  // namespace

bool has_reached(const Run& run, const Partition& partition) {
  return partition.sites.empty() ||
         std::ranges::any_of(partition.sites, [&](uint64_t site) { return run.seen.sites.contains(site); });
}

Novelty::Novelty(const Model& model, const std::vector<Run>& runs)
    : model_(model),
      singles_(model.partitions.size() * kMostClasses),
      pairs_(singles_.size() * singles_.size()),
      triples_(kPartitionsInTriples * kPartitionsInTriples * kPartitionsInTriples / 6 * kMostClasses *
               kMostClasses * kMostClasses) {
  const std::vector<Classes> classes = model.classify(points_of(runs));
  for (size_t i = 0; i < runs.size(); ++i) add(runs[i], classes[i]);
}

void Novelty::add(const Run& run, const Classes& padded) {
  const std::span classes(padded.data(), model_.partitions.size());
  const bool is_accepted = run.outcome != Outcome::Discarded;
  if (is_accepted) for_each_triple(classes, [&](size_t /*last*/, size_t triple) { triples_[triple] = true; });
  std::array<uint8_t, kMostPartitions> visits{};
  for (size_t i = 0; i < classes.size(); ++i) {
    Single& single = singles_[cell(i, classes[i])];
    ++(is_accepted ? single.accepted : single.discarded);
    if (!is_accepted) continue;
    visits[i] = has_reached(run, model_.partitions[i]) ? kFullVisit : 1;
    uint8_t* const row = &pairs_[cell(i, classes[i]) * singles_.size()];
    for (size_t j = 0; j <= i; ++j) {
      uint8_t& pair = row[cell(j, classes[j])];
      pair = std::min<size_t>(pair + std::min(visits[i], visits[j]), kWorth.size() - 1);
    }
  }
}

double Novelty::of(const Classes& padded) const {
  const std::span classes(padded.data(), model_.partitions.size());
  // By column, so that no addition waits for the one before it.
  std::array<float, kMostPartitions> sums{};
  std::array<uint16_t, kMostPartitions> cells{};
  for (size_t i = 0; i < classes.size(); ++i) {
    cells[i] = cell(i, classes[i]);
    const uint8_t* const row = &pairs_[cells[i] * singles_.size()];
    const float weight = model_.partitions[i].weight;
    for (size_t j = 0; j < i; ++j) sums[j] += weight * kWorth[row[cells[j]]];
    sums[i] = kWorthOfSingle * kWorth[row[cells[i]]];
  }
  std::array<int, kPartitionsInTriples> new_triples{};
  for_each_triple(classes,
                  [&](size_t last, size_t triple) { new_triples[last] += triples_[triple] ? 0 : 1; });
  for (size_t i = 0; i < new_triples.size(); ++i)
    sums[i] += kWorthOfTriple * static_cast<float>(new_triples[i]);
  double total = 0;
  for (size_t i = 0; i < classes.size(); ++i) total += model_.partitions[i].weight * sums[i];
  return total;
}

double Novelty::acceptance(const Classes& classes) const {
  double least = 1;
  for (size_t i = 0; i < model_.partitions.size(); ++i) {
    const Single& single = singles_[cell(i, classes[i])];
    if (single.discarded == 0) continue;
    least = std::min(least, (single.accepted + 0.5) / (single.accepted + single.discarded + 0.5));
  }
  return least;
}

Novelty::Goal Novelty::draw(Random& random) const {
  Goal best{};
  double best_appeal = -1;
  for (int64_t turn = random.below(kGoalsCompared + 1); turn <= kGoalsCompared; ++turn) {
    const size_t number = random.below(std::ssize(model_.partitions));
    const Partition& partition = model_.partitions[number];
    const auto wanted = static_cast<int>(random.below(partition.class_count(model_.formulas)));
    const Single& single = singles_[cell(number, wanted)];
    const double appeal = partition.weight / (2.0 + single.accepted + single.discarded + single.misses);
    if (appeal <= best_appeal) continue;
    best = {number, wanted};
    best_appeal = appeal;
  }
  return best;
}

}  // namespace pypto::explore
