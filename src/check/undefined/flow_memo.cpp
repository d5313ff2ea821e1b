#include "check/undefined/flow_memo.h"

namespace pypto::check {
namespace {

// Commands that never repeat must not make memory grow.
constexpr size_t kMostBytes = 16 * kKiB * kKiB;

}  // namespace

void FlowKey::clear() {
  text_.clear();
  runs_.clear();
  is_complete_ = true;
}

void FlowKey::add_marks(BufferMarks& marks, Range range, bool is_read) {
  if (range.empty()) return;
  const int64_t last = BufferMarks::last_chunk(range);
  for (int64_t index = BufferMarks::first_chunk(range), end = 0; index <= last; index = end) {
    end = index + 1;
    const Pattern* pattern = nullptr;
    if (!is_read && range.contains(BufferMarks::range_of(index))) {
      end = range.end >> Pattern::kShift;
    } else {
      is_complete_ = marks.share(index, patterns_) && is_complete_;
      pattern = marks.pattern(index);
      while (is_read && end <= last && marks.pattern(end) == pattern) ++end;
    }
    if (pattern == nullptr && is_read) continue;
    // Neighbours mostly share a pattern, and rows a chunk.
    const bool continues = !runs_.empty() && runs_.back().marks == &marks &&
                           runs_.back().pattern == pattern &&
                           (index == runs_.back().end || index + 1 == runs_.back().end);
    if (continues) runs_.back().end = end;
    else runs_.push_back({&marks, pattern, index, end});
  }
}

void FlowKey::finish() {
  for (const Run& run : runs_) {
    add(reinterpret_cast<uintptr_t>(run.pattern));
    add(std::array{static_cast<int32_t>(run.first), static_cast<int32_t>(run.end)});
  }
}

bool FlowKey::record(FlowEffect& effect) const {
  for (const Run& run : runs_) {
    for (int64_t index = run.first; index < run.end; ++index) {
      if (!run.marks->share(index, patterns_)) return false;
      effect.patterns.push_back(run.marks->pattern(index));
    }
  }
  return true;
}

void FlowKey::apply(const FlowEffect& effect) const {
  const Pattern* const* pattern = effect.patterns.data();
  for (const Run& run : runs_) {
    run.marks->set_all(run.first, {pattern, pattern + (run.end - run.first)});
    pattern += run.end - run.first;
  }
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
