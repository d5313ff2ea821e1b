#include "check/races/clock.h"

#include <algorithm>

namespace pypto::check {
namespace {

void raise_to(uint32_t* times, const uint32_t* others, size_t count) {
  for (size_t i = 0; i < count; ++i) times[i] = std::max(times[i], others[i]);
}

}  // namespace

Clock::Table joined(const Clock::Table& a, const Clock::Table& b) {
  if (!a || a == b) return b;
  if (!b) return a;
  std::vector<uint32_t> both = *a;
  both.resize(std::max(a->size(), b->size()));
  raise_to(both.data(), b->data(), b->size());
  // Reusing a table makes the next join of these clocks a comparison of pointers.
  if (both == *b) return b;
  return both == *a ? a : std::make_shared<const std::vector<uint32_t>>(std::move(both));
}

void Clock::join(const Clock& other) {
  // From a copy, since the compiler vectorises only what cannot overlap.
  const auto others = other.near;
  for (size_t agent = 0; agent < kAgentsPerBlock; ++agent) near[agent] = std::max(near[agent], others[agent]);
  if (other.far && other.far != far) far = joined(far, other.far);
}

Clock::Table Clock::exported(int64_t block) const {
  std::vector<uint32_t> table = far ? *far : std::vector<uint32_t>{};
  table.resize(std::max<size_t>(table.size(), (block + 1) * kAgentsPerBlock));
  raise_to(&table[block * kAgentsPerBlock], near.data(), kAgentsPerBlock);
  return std::make_shared<const std::vector<uint32_t>>(std::move(table));
}

void Clock::import(const Table& table, int64_t block) {
  if (table->size() > block * kAgentsPerBlock)
    raise_to(near.data(), &(*table)[block * kAgentsPerBlock], kAgentsPerBlock);
  far = joined(far, table);
}

}  // namespace pypto::check
