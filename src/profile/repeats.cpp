#include "profile/repeats.h"

namespace pypto::profile {

void Repeats::make_key(SiteId site, const Exec& call, Key& key) const {
  key.clear();
  const std::optional<std::vector<size_t>>& deciding = sites_.deciding_arguments(site);
  if (!deciding) return;
  const ControlState& control = *call.control;
  key.push_back(site);
  for (const uint64_t word : {control.word, control.mask_high, control.mask_low})
    key.push_back(static_cast<int64_t>(word));
  for (const size_t arg : *deciding) {
    if (call.value(arg).is(Kind::Tile)) {
      const Tile& tile = call.tile(arg);
      key.insert(key.end(), {tile.address, tile.rows, tile.cols});
    } else {
      std::memcpy(&key.emplace_back(), call.cell(arg), width(call.dtype(arg)));
    }
  }
}

std::optional<double> Repeats::repeat(const Key& key) {
  const std::lock_guard lock(mutex_);
  const auto found = known_.find(key);
  if (found == known_.end()) return std::nullopt;
  ++found->second.repeats;
  return found->second.counts.cycles;
}

void Repeats::remember(const Key& key, const CallCounts& counts) {
  const std::lock_guard lock(mutex_);
  if (known_.try_emplace(key, Known{counts}).second) steps_ += counts.steps.size();
}

void Repeats::add_to(std::vector<Tally>& tallies) const {
  for (const auto& [key, known] : known_) {
    const auto call = static_cast<SiteId>(key.front());
    tallies[call].port_cycles += known.counts.port_cycles * static_cast<double>(known.repeats);
    for (size_t pc = 0; pc < known.counts.steps.size(); ++pc)
      tallies[sites_[call].body + pc].add(known.counts.steps[pc], known.repeats);
  }
}

}  // namespace pypto::profile
