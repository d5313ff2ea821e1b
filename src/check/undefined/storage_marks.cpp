#include "check/undefined/storage_marks.h"

#include <utility>

namespace pypto::check {
namespace {

bool is_carried(Tag tag) { return tag > Tag::Empty; }

}  // namespace

void StorageMarks::Page::assign(Run run) {
  auto first = first_after(run.first);
  auto end = std::find_if(first, runs.end(), [&](const Run& other) { return other.first >= run.end; });
  std::array<Run, 3> pieces{};
  size_t count = 0;
  if (first != end && first->first < run.first)
    pieces[count++] = {first->first, run.first, first->tag, first->was_read};
  if (run.tag != Tag::Defined) pieces[count++] = run;
  if (first != end && end[-1].end > run.end)
    pieces[count++] = {run.end, end[-1].end, end[-1].tag, end[-1].was_read};
  runs.insert(runs.erase(first, end), pieces.begin(), pieces.begin() + count);
}

int64_t StorageMarks::Page::undefined_bytes() const {
  int64_t bytes = 0;
  for (const Run& run : runs) bytes += run.end - run.first;
  return bytes;
}

StorageMarks::StorageMarks(const Byte* bytes, int64_t size, Tag all)
    : bytes_(bytes),
      size_(size),
      untouched_(all),
      undefined_bytes_(all != Tag::Defined ? size : 0),
      may_have_garbage_(undefined_bytes_ != 0),
      is_blank_(all == Tag::Empty) {}

size_t StorageMarks::digest_of(int64_t page) const {
  const Range range = range_of(page);
  return std::hash<std::string_view>{}(
      {reinterpret_cast<const char*>(bytes_ + range.first), static_cast<size_t>(range.size())});
}

StorageMarks::Page& StorageMarks::touch(Shard& shard, int64_t index) {
  const auto [entry, is_new] = shard.pages.try_emplace(index);
  Page& page = entry->second;
  if (std::exchange(page.is_touched, true)) return page;
  if (is_new) page.assign({0, static_cast<uint16_t>(range_of(index).size()), untouched_});
  shard.touched.push_back(index);
  shard.undefined_when_touched += page.undefined_bytes();
  // The host has written here without telling, as it does to a NumPy array.
  if (std::ranges::any_of(page.runs, is_carried, &Run::tag) && page.digest != digest_of(index))
    page.runs.clear();
  return page;
}

void StorageMarks::assign(Range range, Tag tag) {
  if (is_blank() && tag != Tag::Empty) is_blank_ = false;
  if (!may_have_garbage() && tag != Tag::Defined) may_have_garbage_ = true;
  for_each_page(range, [&](Page& page, Range part) {
    const auto first = static_cast<uint16_t>(part.first % kPageBytes);
    page.assign({first, static_cast<uint16_t>(first + part.size()), tag});
  });
}

void StorageMarks::settle(const std::function<Tag(Range, Tag, bool)>& retag) {
  std::vector<int64_t> touched;
  for (Shard& shard : shards_) {
    touched.insert(touched.end(), shard.touched.begin(), shard.touched.end());
    shard.touched.clear();
    undefined_bytes_ -= std::exchange(shard.undefined_when_touched, 0);
  }
  std::ranges::sort(touched);
  for (const int64_t index : touched) {
    Page& page = shard_of(index).pages[index];
    const int64_t start = range_of(index).first;
    for (Run& run : page.runs)
      run.tag = retag({start + run.first, start + run.end}, run.tag, std::exchange(run.was_read, false));
    std::erase_if(page.runs, [](const Run& run) { return run.tag == Tag::Defined; });
    undefined_bytes_ += page.undefined_bytes();
    if (std::ranges::any_of(page.runs, is_carried, &Run::tag)) page.digest = digest_of(index);
    page.is_touched = false;
  }
  may_have_garbage_ = undefined_bytes_ != 0;
}

void KnownGarbage::forget_overlapping(const Byte* storage, int64_t size) {
  auto first = entries_.lower_bound(storage);
  if (first != entries_.begin() && std::prev(first)->first + std::prev(first)->second.marks->size() > storage)
    --first;
  entries_.erase(first, entries_.lower_bound(storage + size));
}

void KnownGarbage::allocated(const Byte* storage, int64_t size) {
  const std::lock_guard lock(mutex_);
  forget_overlapping(storage, size);
  if (size > 0) entries_[storage] = {std::make_shared<StorageMarks>(storage, size, Tag::Empty)};
}

void KnownGarbage::written(const Byte* storage, Range range) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(storage);
  if (found == entries_.end() || range.empty()) return;
  StorageMarks& marks = *found->second.marks;
  const Range whole{0, marks.size()};
  if (!found->second.is_borrowed && !range.contains(whole)) {
    marks.assign(range & whole, Tag::Defined);
    marks.settle([](Range, Tag tag, bool) { return tag; });
    if (marks.may_have_garbage()) return;
  }
  entries_.erase(found);
}

void KnownGarbage::forget(const Byte* storage) {
  const std::lock_guard lock(mutex_);
  entries_.erase(storage);
}

std::vector<const Byte*> KnownGarbage::take_new() {
  const std::lock_guard lock(mutex_);
  return std::exchange(new_, {});
}

std::shared_ptr<StorageMarks> KnownGarbage::borrow(const Byte* storage, int64_t size) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(storage);
  const bool is_known = found != entries_.end() && found->second.marks->size() == size;
  if (is_known && !std::exchange(found->second.is_borrowed, true)) return found->second.marks;
  forget_overlapping(storage, size);
  auto marks = std::make_shared<StorageMarks>(storage, size, Tag::Defined);
  if (size > 0 && !is_known) entries_[storage] = {marks, true};
  return marks;
}

void KnownGarbage::give_back(const Byte* storage, const std::shared_ptr<StorageMarks>& marks) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(storage);
  if (found == entries_.end() || found->second.marks != marks) return;
  found->second.is_borrowed = false;
  if (marks->may_have_garbage()) new_.push_back(storage);
  else entries_.erase(found);
}

}  // namespace pypto::check
