#include "check/races/buffer_shadow.h"

#include <algorithm>
#include <utility>

#include "machine/buffer.h"

namespace pypto::check {
namespace {

constexpr uint64_t bit(int index) { return uint64_t{1} << index; }

// Of one pipe, the latest read stands for the earlier ones.
void add_reader(Visitors& readers, size_t layer, Range range, const Stamp& stamp) {
  if (layer == readers.layers.size()) return readers.displace(range, stamp);
  while (!range.empty()) {
    Range part = range;
    const Stamp& kept = readers.layers[layer].leading(part);
    if (kept.empty() || kept.agent == stamp.agent) readers.layers[layer].assign(part, stamp);
    else add_reader(readers, layer + 1, part, stamp);
    range.first = part.end;
  }
}

void add_to_page(Page& page, Range range, const Stamp& stamp) {
  if (!stamp.writes()) return add_reader(page.visitors(Touch::Read), 0, range, stamp);
  page.writer.assign(range, stamp);
  if (page.readers) page.readers->erase(range);
  if (page.atomics) page.atomics->erase(range);
}

}  // namespace

BufferShadow::BufferShadow(MemorySpace space) : space_(space), pages_(info(space).bytes) {}

// -1 if there is no room for it.
inline int BufferShadow::find(const Box& box) {
  const uint64_t hash = (box.first + (box.bytes << 20) + (box.rows << 40)) * uint64_t{0x9E3779B97F4A7C15};
  for (size_t bucket = hash >> 56;; bucket = (bucket + 1) % kBuckets) {
    if (buckets_[bucket] == 0) {
      if (entries_.size() == kEntries) return -1;
      buckets_[bucket] = static_cast<uint8_t>(add(box) + 1);
    }
    if (entries_[buckets_[bucket] - 1].box == box) return buckets_[bucket] - 1;
  }
}

int BufferShadow::add(const Box& box) {
  const auto index = static_cast<int>(entries_.size());
  Entry& entry = entries_.emplace_back(Entry{box, bit(index), bit(index)});
  bool is_complete = (Buffer::pages(space_, box.first, box.hull().end) & exposed_) == 0;
  for (int number = 0; number < index; ++number) {
    Entry& other = entries_[number];
    if (!box.may_meet(other.box)) continue;
    entry.met |= bit(number);
    other.met |= bit(index);
    if (box.surely_contains(other.box)) entry.contained |= bit(number);
    if (!other.box.surely_contains(box)) continue;
    other.contained |= bit(index);
    is_complete |= (complete_ & bit(number)) != 0;
  }
  if (is_complete) complete_ |= bit(index);
  return index;
}

inline void BufferShadow::overwrite(int index, const Record& writer) {
  Entry& entry = entries_[index];
  stamped_ = (stamped_ & ~entry.contained) | bit(index);
  pending_ &= ~entry.contained;
  entry.writer = writer;
  entry.readers = {};
}

bool BufferShadow::absorb(const Box& box, const Stamp& stamp, const Clock& clock) {
  const int index = find(box);
  if (index < 0 || (complete_ & bit(index)) == 0) return false;
  const auto is_ordered = [&](const Record& earlier) {
    const Stamp& by = earlier.stamp;
    return by.time <= clock.near[by.agent] || (by.time == stamp.time && by.agent == stamp.agent);
  };
  Entry& entry = entries_[index];
  for (Set left = entry.met & stamped_; left != 0; left &= left - 1) {
    const Entry& other = entries_[std::countr_zero(left)];
    if (!is_ordered(other.writer)) return false;
    if (stamp.writes() && !(is_ordered(other.readers[0]) && is_ordered(other.readers[1]))) return false;
  }
  if (stamp.writes()) {
    overwrite(index, {stamp, ++turn_});
  } else {
    if ((stamped_ & bit(index)) == 0) entry = {entry.box, entry.met, entry.contained};
    const auto gives_way = [&](const Record& kept) {
      return kept.stamp.agent == stamp.agent || is_ordered(kept);
    };
    Record& place = entry.readers[gives_way(entry.readers[0]) ? 0 : 1];
    if (!gives_way(place)) return false;
    place = {stamp, ++turn_};
    stamped_ |= bit(index);
  }
  pending_ |= bit(index);
  return true;
}

Shadow& BufferShadow::pages_for(Range range) {
  exposed_ |= Buffer::pages(space_, range.first, range.end);
  for (Set left = complete_; left != 0; left &= left - 1) {
    const int index = std::countr_zero(left);
    if (!(entries_[index].box.hull() & range).empty()) complete_ &= ~bit(index);
  }
  return pages();
}

void BufferShadow::note_overwritten(const Box& box, const Stamp& stamp) {
  const int index = find(box);
  if (index < 0) return;
  overwrite(index, {stamp});
  complete_ |= entries_[index].contained;
}

void BufferShadow::write_back() {
  thread_local std::vector<std::pair<Record*, const Box*>> records;
  records.clear();
  for (Set left = std::exchange(pending_, 0); left != 0; left &= left - 1) {
    Entry& entry = entries_[std::countr_zero(left)];
    if (entry.writer.turn != 0) records.emplace_back(&entry.writer, &entry.box);
    for (Record& reader : entry.readers) {
      if (reader.turn != 0) records.emplace_back(&reader, &entry.box);
    }
  }
  std::ranges::sort(records, {}, [](const auto& one) { return one.first->turn; });
  for (const auto& [record, box] : records) {
    const Stamp& stamp = record->stamp;
    for (int64_t row = 0; row < box->rows; ++row)
      pages_.for_each_page(box->row(row), [&](Page& page, Range part) { add_to_page(page, part, stamp); });
    record->turn = 0;
  }
}

}  // namespace pypto::check
