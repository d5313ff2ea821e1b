// The shadow of an on-chip buffer, behind a write-back cache.
//
// A kernel touches the same few boxes again and again. Each keeps its latest writer and readers, so an access
// that is ordered after all that it meets costs the same whatever its rows and pages. The cache never judges:
// any other access goes to the pages, once they have been brought up to date.
#pragma once

#include "check/races/box.h"
#include "check/races/shadow.h"

namespace pypto::check {

class BufferShadow {
 public:
  BufferShadow() = default;
  explicit BufferShadow(MemorySpace space);

  bool exists() const { return pages_.size() != 0; }

  // Takes a read or write, unless it may conflict with an access that the clock has not seen.
  bool absorb(const Box& box, const Stamp& stamp, const Clock& clock);

  // To be looked at only.
  Shadow& pages() {
    if (pending_ != 0) write_back();
    return pages_;
  }
  // To be changed within that range.
  Shadow& pages_for(Range range);
  // The pages now have this writer, and no other stamp, in the box.
  void note_overwritten(const Box& box, const Stamp& stamp);

 private:
  using Set = uint64_t;  // of entries
  static constexpr int kEntries = 64;
  static constexpr int kBuckets = 256;

  struct Record {
    Stamp stamp;
    uint64_t turn = 0;  // 0 once it is in the pages
  };
  struct Entry {
    Box box;
    Set met = 0;  // these two include itself
    Set contained = 0;
    Record writer;
    std::array<Record, 2> readers;
  };

  int find(const Box& box);
  int add(const Box& box);
  void overwrite(int index, const Record& writer);
  void write_back();

  MemorySpace space_ = MemorySpace::Vec;
  Shadow pages_;
  std::vector<Entry> entries_;
  std::array<uint8_t, kBuckets> buckets_{};  // a hash table of entries, from 1
  Set stamped_ = 0;                          // those whose records count
  Set pending_ = 0;
  Set complete_ = 0;      // for these, the records of the entries that they meet say all that the pages do
  uint64_t exposed_ = 0;  // the pages, as `Buffer` counts them, that have been changed past the cache
  uint64_t turn_ = 0;
};

}  // namespace pypto::check
