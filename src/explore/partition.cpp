#include "explore/partition.h"

#include <algorithm>

#include "support/bytes.h"

namespace pypto::explore {
namespace {

constexpr int kAttempts = 7;
constexpr int kManyCounts = 5;
constexpr int64_t kFew = 8;
constexpr int64_t kFarGap = 64;

enum ResidueClass : uint8_t { kNoRest, kOneOver, kOneShort, kFewOver, kOtherRest, kResidueClasses };
enum GapClass : uint8_t { kBelow, kJustBelow, kEqual, kJustAbove, kAbove, kGapClasses };
enum ParameterClass : uint8_t { kLowest, kHighest, kLowerHalf, kUpperHalf, kParameterClasses };

const Domain& domain_of(const Formulas& formulas, Formula parameter) {
  return formulas.domains()[formulas[parameter].offset];
}

int residue_class(int64_t value, int64_t modulus) {
  if (modulus <= 1) return kOtherRest;
  const int64_t rest = floor_remainder(value, modulus);
  if (rest <= 1) return static_cast<int>(rest);
  if (rest == modulus - 1) return kOneShort;
  return rest < kFew && modulus >= 4 * kFew ? kFewOver : kOtherRest;
}

int parameter_class(const Domain& domain, int64_t value) {
  const int64_t index = domain.index_of(value);
  if (domain.count <= kMostClasses) return static_cast<int>(index);
  if (index == 0) return kLowest;
  if (index == domain.count - 1) return kHighest;
  return index < domain.count / 2 ? kLowerHalf : kUpperHalf;
}

int64_t parameter_in(const Domain& domain, int wanted, Random& random) {
  if (domain.count <= kMostClasses) return domain.at(wanted);
  if (wanted <= kHighest) return domain.at(wanted == kLowest ? 0 : domain.count - 1);
  return domain.at(random.below(domain.count / 2) + (wanted == kUpperHalf ? domain.count / 2 : 0));
}

int64_t residue_in(int64_t value, int64_t modulus, int wanted, int attempt, Random& random) {
  if (modulus <= 1) return value;
  int64_t rest = wanted;
  if (wanted == kOneShort) rest = modulus - 1;
  else if (wanted == kFewOver) rest = 2 + random.small_below(kFew - 2);
  else if (wanted == kOtherRest) rest = random.below(modulus);
  const int64_t wholes = floor_quotient(value, modulus) + nudge(attempt);
  return far_add(far_mul(wholes, modulus), rest);
}

// A value of the partition's formula that lies in the class.
int64_t target_in(const Partition& partition, const Formulas& formulas, int wanted, const Point& point,
                  int attempt, Random& random) {
  switch (partition.kind) {
    case Partition::Kind::Residue:
      return residue_in(formulas.evaluate(partition.value, point),
                        formulas.evaluate(partition.modulus, point), wanted, attempt, random);
    case Partition::Kind::Count:
      return wanted + (wanted == kManyCounts ? random.small_below(kManyCounts) : 0);
    case Partition::Kind::Gap: {
      const int64_t gap = wanted - kEqual;
      return gap + gap / 2 * random.small_below(kFarGap);
    }
    default: return parameter_in(domain_of(formulas, partition.value), wanted, random);
  }
}

}  // namespace

int Partition::class_count(const Formulas& formulas) const {
  switch (kind) {
    case Kind::Residue: return kResidueClasses;
    case Kind::Count: return kManyCounts + 1;
    case Kind::Gap: return kGapClasses;
    default: {
      const int64_t count = domain_of(formulas, value).count;
      return count <= kMostClasses ? static_cast<int>(count) : kParameterClasses;
    }
  }
}

int Partition::classify(const Formulas& formulas, const Point& point) const {
  return classify(formulas, formulas.evaluate(value, point),
                  kind == Kind::Residue ? formulas.evaluate(modulus, point) : 0);
}

int Partition::classify(const Formulas& formulas, int64_t number, int64_t divisor) const {
  switch (kind) {
    case Kind::Residue: return residue_class(number, divisor);
    case Kind::Count: return static_cast<int>(std::clamp<int64_t>(number, 0, kManyCounts));
    case Kind::Gap: return static_cast<int>(std::clamp<int64_t>(number + kEqual, kBelow, kAbove));
    default: return parameter_class(domain_of(formulas, value), number);
  }
}

bool Partition::aim(const Formulas& formulas, int wanted, Point& point, Random& random) const {
  if (classify(formulas, point) == wanted) return true;
  thread_local Point moved;  // which saves an allocation
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    moved = point;
    formulas.solve(value, target_in(*this, formulas, wanted, point, attempt, random), moved, attempt, random);
    if (classify(formulas, moved) != wanted) continue;
    point = moved;
    return true;
  }
  return false;
}

}  // namespace pypto::explore
