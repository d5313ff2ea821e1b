#include "check/undefined/flow_memo.h"

namespace pypto::check {
namespace {

// Commands that never repeat must not make memory grow.
constexpr size_t kMostBytes = 16 * kKiB * kKiB;

}  // namespace

void FlowKey::clear() {
  text_.clear();
  chunks_.clear();
  is_complete_ = true;
}

void FlowKey::add_marks(BufferMarks& marks, Range range, bool is_read) {
  if (range.empty()) return;
  for (int64_t index = BufferMarks::first_chunk(range); index <= BufferMarks::last_chunk(range); ++index) {
    const bool counts =
        marks.pattern(index) != nullptr && (is_read || !range.contains(BufferMarks::range_of(index)));
    if (counts) is_complete_ = marks.share(index, patterns_) && is_complete_;
    const Pattern* const pattern = counts ? marks.pattern(index) : nullptr;
    if (pattern != nullptr)
      add(std::array{reinterpret_cast<uintptr_t>(pattern),
                     static_cast<uintptr_t>(index) << 32 | chunks_.size()});
    if (pattern != nullptr || !is_read) chunks_.push_back({&marks, index});
  }
}

bool FlowKey::record(FlowEffect& effect) const {
  for (const auto [marks, index] : chunks_) {
    if (!marks->share(index, patterns_)) return false;
    effect.patterns.push_back(marks->pattern(index));
  }
  return true;
}

void FlowKey::apply(const FlowEffect& effect) const {
  for (size_t i = 0; i < chunks_.size(); ++i) chunks_[i].marks->set(chunks_[i].index, effect.patterns[i]);
}

FlowMemo::Lookup FlowMemo::find(const FlowKey& key, bool waits_for_repeat) {
  if (!key.is_complete()) return {};
  {
    const std::shared_lock lock(mutex_);
    if (const auto found = entries_.find(key.text()); found != entries_.end()) {
      const Entry& entry = found->second;
      return {entry.effect ? &*entry.effect : nullptr, !entry.is_recorded};
    }
    if (bytes_ > kMostBytes) return {};
  }
  const std::lock_guard lock(mutex_);
  entries_.try_emplace(key.text());
  bytes_ += sizeof(Entry) + key.text().size();
  return {nullptr, !waits_for_repeat};
}

void FlowMemo::add(const FlowKey& key, std::optional<FlowEffect> effect) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[key.text()];
  if (entry.is_recorded) return;
  entry = {std::move(effect), true};
  if (!entry.effect) return;
  bytes_ += entry.effect->patterns.size() * sizeof(void*);
  for (const std::vector<Spot>& spots : entry.effect->stored) bytes_ += spots.size() * sizeof(Spot);
}

}  // namespace pypto::check
