// The reads or atomics of a page that its layers had no room for.
//
// A later write may be ordered after some readers and not others, so each must be kept until it comes.
#pragma once

#include <vector>

#include "check/races/stamp.h"

namespace pypto::check {

class Displaced {
 public:
  // Ranges lie within one page.
  void add(Range range, const Stamp& stamp);
  void erase(Range range);

  // Calls `visit(stamp, part)`.
  template <class Visit>
  void for_each(Range range, const Visit& visit) const {
    const auto scan = [&](const Bucket& bucket) {
      for (const Entry& entry : bucket.entries) {
        if (const Range part = entry.range & range; !part.empty()) visit(entry.stamp, part);
      }
    };
    scan(wide_);
    for (size_t bucket = bucket_of(range.first); bucket <= bucket_of(range.end - 1); ++bucket)
      scan(narrow_[bucket]);
  }

 private:
  static constexpr int64_t kBucketBytes = 128;
  static constexpr size_t kBuckets = 32;

  struct Entry {
    Range range;
    Stamp stamp;
  };
  struct Bucket {
    void erase(Range range);

    std::vector<Entry> entries;
    size_t distinct = 0;  // how many there were when repeats were last taken out
  };

  static size_t bucket_of(int64_t address) { return address / kBucketBytes % kBuckets; }

  std::array<Bucket, kBuckets> narrow_;
  Bucket wide_;  // for ranges that cross buckets
};

}  // namespace pypto::check
